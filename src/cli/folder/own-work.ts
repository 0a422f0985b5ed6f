// What a person wrote and has not committed may exist nowhere else. No change takes that from them unasked.

import { hash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import envPaths from 'env-paths';
import { asText } from './git.js';
import type { LastCommits } from './last-commits.js';
import { isSame, merge, type Version } from './versions.js';

/** Nothing here is ever removed. */
const COPIES = join(envPaths('cuttle', { suffix: '' }).log, 'replaced');

interface Replacement {
  /** The file as the person last gave it to the agent. */
  own: Version;
  /** The file as it is now. */
  ours: Version;
  /** Unset if it is to be deleted. */
  next: Version | undefined;
}

export type Loss =
  /** The file is deleted, or their changes are put back as last committed. `rescued` keeps them, with the rest of `next`. */
  | { type: 'discarded'; rescued: Version }
  /** Lines of theirs are changed, as in any edit. */
  | { type: 'rewritten' };

/** What a replacement would do to the person's uncommitted work, if anything. */
export async function lossIn(
  commits: LastCommits,
  path: string,
  { own, ours, next }: Replacement,
): Promise<Loss | undefined> {
  const committed = await commits.versionAt(path, ours);
  if (committed?.content.equals(ours.content)) return undefined;
  const [inOwn, inOurs, inCommit, inNext] = [linesOf(own), linesOf(ours), linesOf(committed), linesOf(next)];
  const losesLines = [...inOwn].some(
    ([line, times]) =>
      Math.min(times, inOurs.get(line) ?? 0) > Math.max(inCommit.get(line) ?? 0, inNext.get(line) ?? 0),
  );
  // Otherwise it may be the agent's own work that goes.
  if (!losesLines && !isSame(own, ours)) return undefined;
  if (!next || committed?.content.equals(next.content)) return { type: 'discarded', rescued: ours };
  const both = committed && (await merge(committed, ours, next));
  if (both && !both.hasMarkers && !both.version.content.equals(next.content))
    return { type: 'discarded', rescued: both.version };
  return losesLines ? { type: 'rewritten' } : undefined;
}

/** Gives the place of the copy, which is outside the folder. */
export function keepCopy(path: string, { content }: Version): string {
  const folder = join(COPIES, hash('sha256', content).slice(0, 16));
  const copy = join(folder, asText(posix.basename(path)));
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeFileSync(copy, content, { flush: true });
  return copy;
}

/** How often it has each line. */
function linesOf(version: Version | undefined): Map<string, number> {
  const times = new Map<string, number>();
  for (const line of version?.content.toString('latin1').match(/[^\r\n]+/g) ?? [])
    times.set(line, (times.get(line) ?? 0) + 1);
  return times;
}
