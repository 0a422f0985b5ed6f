// What a runner leaves for the next, when its sandbox's folders are kept: its secrets, and then its index of those folders.
// The provider holds that out of the sandbox's reach, and gives it to the next runner as standard input.

import { randomBytes } from 'node:crypto';
import { fstatSync, readFileSync } from 'node:fs';

const [KEY_BYTES, SECRETS_BYTES] = [16, 22];

let inherited = fstatSync(0).isFile() ? readFileSync(0) : undefined;

/** Whether the saved folders came from an earlier sandbox. They may then hold anything. */
export const isResumed = inherited !== undefined;

const secrets = inherited ? Buffer.from(inherited.subarray(0, SECRETS_BYTES)) : randomBytes(SECRETS_BYTES);
export const FINGERPRINT_KEY = secrets.subarray(0, KEY_BYTES);
/** Names these folders, since an inode's number means nothing in any others. */
export const FOLDERS_ID = secrets.subarray(KEY_BYTES).toString('base64url');

export function handoverWith(index: Buffer): Buffer {
  return Buffer.concat([secrets, index]);
}

/** It is given only once, so that its memory can be freed. */
export function takeInheritedIndex(): Buffer | undefined {
  const index = inherited?.subarray(SECRETS_BYTES);
  inherited = undefined;
  return index;
}
