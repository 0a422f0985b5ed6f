// The names of the systems that bubblewrap sandboxes are made from.

/** The default, where it is built. */
export const STANDARD_SYSTEM = 'standard';
/** The host's own programs, read-only. */
export const HOST_SYSTEM = 'host';

/** A name, or one build of it as `<name>@<build>`. */
export const SYSTEM_ID = /^[a-z0-9][a-z0-9._-]{0,62}(@[0-9a-f]{12})?$/;

export function systemName(id: string): string {
  return id.replace(/@.*/, '');
}
