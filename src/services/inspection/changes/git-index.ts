// Reads the names in a repository's .git/index: https://git-scm.com/docs/index-format

import { pace } from '../../../base/time-slices.js';

const HEADER_BYTES = 12;
/** An entry's times, owner, size and SHA-1, which come before its flags. */
const FIXED_BYTES = 60;
const HAS_MORE_FLAGS = 0x4000;
const MAX_PATH = 4095;

/** The files that it tracks, and the folders on the way to them. Of an index that makes no sense, it gives what it can. */
export async function trackedPaths(index: Buffer): Promise<Set<string>> {
  const paths = new Set<string>();
  if (index.length < HEADER_BYTES || index.toString('latin1', 0, 4) !== 'DIRC') return paths;
  const isCompact = index.readUInt32BE(4) === 4;
  let [start, path] = [HEADER_BYTES, ''];
  for (let left = index.readUInt32BE(8); left > 0 && start + FIXED_BYTES + 2 < index.length; left--) {
    let at = start + FIXED_BYTES + (index.readUInt16BE(start + FIXED_BYTES) & HAS_MORE_FLAGS ? 4 : 2);
    // A compact entry says how much to drop from the end of the path before it.
    let dropped = isCompact ? -1 : path.length;
    for (let more = isCompact; more && at < index.length && dropped < MAX_PATH; at++) {
      dropped = (dropped + 1) * 0x80 + (index.readUInt8(at) & 0x7f);
      more = index.readUInt8(at) >= 0x80;
    }
    const end = index.indexOf(0, at);
    if (end === -1 || dropped > path.length || path.length - dropped + end - at > MAX_PATH) break;
    path = path.slice(0, path.length - dropped) + index.toString('latin1', at, end);
    start = isCompact ? end + 1 : end + 8 - ((end - start) % 8);
    // No more is held than a few times what was read, however deep the paths are.
    if (paths.size > index.length / HEADER_BYTES) break;
    for (
      let cut = path.length;
      cut > 0 && !paths.has(path.slice(0, cut));
      cut = path.lastIndexOf('/', cut - 1)
    )
      paths.add(path.slice(0, cut));
    await pace();
  }
  return paths;
}
