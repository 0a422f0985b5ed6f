/** Where an agent's outputs are saved, unless the user names a folder. */
export const DEFAULT_OUTPUTS = 'outputs';
