// A private vault is its owner's alone to use, and so is any session or deployment that holds it.

import type { Actor } from './actors.js';
import { ApiError, quote } from './errors.js';
import { isOpenTo } from './owners.js';
import type { Vault } from './vaults.js';

/** Whose a thing is, and the vault that makes it so. */
export interface Privacy {
  owner: Actor;
  vault_id: string;
  /** As it was at the time. */
  vault_name: string;
}

export function privacyOf({ id, display_name, owner }: Vault): Privacy | undefined {
  return owner && { owner, vault_id: id, vault_name: display_name };
}

/** `deed` is what only the owner can do, such as "attach it". */
export function requireOwner(actor: Actor | undefined, privacy: Privacy | undefined, deed: string): void {
  if (privacy && !isOpenTo(actor, privacy.owner))
    throw privateRefusal(privacy, `so nobody else can ${deed}.`).because('vault private');
}

/** `consequence` ends the sentence that names the vault and its owner. */
export function privateRefusal({ owner, vault_id, vault_name }: Privacy, consequence: string): ApiError {
  const message = `The vault ${quote(vault_name)} (${vault_id}) is private to ${quote(owner.name)} (${owner.id}), ${consequence}`;
  return new ApiError(403, message, 'private_vault', { owner, vault_id });
}
