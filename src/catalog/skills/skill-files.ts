// The files of one skill, as they come in. Nothing here is ever written to the server's disk under its name.

import { ApiError, invalid, quote } from '../../wire/errors.js';

export const MAX_SKILL_BYTES = 30 * 2 ** 20;
export const TOO_LARGE = 'files: A skill may hold at most 30 MB, unpacked.';
export const MAX_SKILL_FILES = 5000;
const MAX_PATH_BYTES = 1024;
const MAX_NAME_BYTES = 255;

/** What macOS and Windows leave in a folder. */
const LITTER = /^(__MACOSX|\.DS_Store|\._.*|Thumbs\.db|desktop\.ini)$/i;

export interface SkillFile {
  path: string;
  bytes: Buffer;
  executable: boolean;
}

/** Counts an upload's files and bytes as they come, and refuses it at the first that is too many. */
export class SkillSizeLimit {
  private files = 0;
  private bytes = 0;

  add(size: number): void {
    this.bytes += size;
    if (this.bytes > MAX_SKILL_BYTES) throw new ApiError(413, TOO_LARGE);
    if (++this.files > MAX_SKILL_FILES)
      throw invalid(`files: A skill may hold at most ${MAX_SKILL_FILES.toLocaleString('en')} files.`);
  }
}

/** A name in an upload as a plain relative path. Nothing for litter. */
export function pathOf(name: string): string | undefined {
  const segments = name.split(/[\\/]/).filter((segment) => segment !== '' && segment !== '.');
  if (/^([\\/]|[a-z]:[\\/])/i.test(name) || segments.includes('..'))
    throw invalid(`files: ${quote(name)} leads out of the skill. Name each file like "my-skill/SKILL.md".`);
  if (segments.length === 0 || /\p{Cc}/u.test(name))
    throw invalid(`files: ${quote(name)} is not the name of a file.`);
  const path = segments.join('/');
  if (
    Buffer.byteLength(path) > MAX_PATH_BYTES ||
    segments.some((segment) => Buffer.byteLength(segment) > MAX_NAME_BYTES)
  ) {
    throw invalid(
      `files: ${quote(name)} is too long. A path may have ${MAX_PATH_BYTES} bytes, and each name in it ${MAX_NAME_BYTES}.`,
    );
  }
  return segments.some((segment) => LITTER.test(segment)) ? undefined : path;
}
