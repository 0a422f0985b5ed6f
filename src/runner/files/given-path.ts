import { HOME, WORKSPACE } from '../protocol.js';

const HOME_FOLDER = /^(~|~agent|\$HOME|\$\{HOME\})(?=\/|$)/;

/** A path as a model gave it, from the root. Any `..` stays, since its meaning depends on the links before it. */
export function absolutePath(given: string, folder = WORKSPACE): string {
  const path = given.startsWith('file:///') ? pathInUrl(given) : given.replace(HOME_FOLDER, HOME);
  return path.startsWith('/') ? path : `${folder}/${path}`;
}

function pathInUrl(url: string): string {
  return url
    .slice('file://'.length)
    .replace(/(%[\da-f]{2})+/gi, (escapes) => Buffer.from(escapes.replaceAll('%', ''), 'hex').toString());
}
