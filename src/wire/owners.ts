// The console loads this, so it imports only types.

import type { Actor } from './actors.js';

/** A thing with no owner is open to everyone. */
export function isOpenTo(actor: Actor | undefined, owner: Actor | undefined): boolean {
  return owner === undefined || owner.id === actor?.id;
}
