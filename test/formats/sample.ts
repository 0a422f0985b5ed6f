// What the saved samples hold. None of it may change.

export const MASTER_KEY = Buffer.alloc(32, 'sample').toString('base64');
export const WORDS = 'déjà vu 🦑';
export const LIMIT = { amount: '100000', currency: 'USD' };
export const SKILL = '---\nname: notes\ndescription: Keeps notes.\n---\nKeep them short.\n';
