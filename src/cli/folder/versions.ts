// What is at a path, and the three-way merge of that.

import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gitIn, newScratchFolder } from './git.js';

/** A link's content is its target. */
export interface Version {
  kind: 'file' | 'executable' | 'link';
  content: Buffer;
}

const OURS = 'your folder';
const THEIRS = 'the agent';
/** `git merge-file` exits with the number of conflicts, up to this. */
const MOST_CONFLICTS = 127;

/** Nothing is the same as nothing. */
export function isSame(one: Version | undefined, other: Version | undefined): boolean {
  return one && other ? one.kind === other.kind && one.content.equals(other.content) : one === other;
}

/** Gives nothing where there can be no merge, not even one with markers. */
export async function merge(
  base: Version | undefined,
  ours: Version,
  theirs: Version,
): Promise<{ version: Version; hasMarkers: boolean } | undefined> {
  if ([base, ours, theirs].some((each) => each?.kind === 'link')) return undefined;
  const kind = ours.kind === (base?.kind ?? 'file') ? theirs.kind : ours.kind;
  const clean = (content: Buffer) => ({ version: { kind, content }, hasMarkers: false });
  if (base?.content.equals(ours.content)) return clean(theirs.content);
  if (base?.content.equals(theirs.content) || ours.content.equals(theirs.content)) return clean(ours.content);

  const sides = { ours: ours.content, base: base?.content ?? Buffer.alloc(0), theirs: theirs.content };
  // Markers within markers help nobody.
  if (Object.values(sides).some((side) => side.includes(0)) || hasMarkers(ours.content)) return undefined;
  const scratch = newScratchFolder();
  for (const [name, content] of Object.entries(sides)) writeFileSync(join(scratch, name), content);
  const labels = [OURS, 'before', THEIRS].flatMap((label) => ['-L', label]);
  const merged = await gitIn(scratch)(['merge-file', '--stdout', ...labels, ...Object.keys(sides)], {
    accepts: (code) => code <= MOST_CONFLICTS,
  });
  const content = Buffer.from(merged, 'latin1');
  return { version: { kind, content }, hasMarkers: hasMarkers(content) };
}

function hasMarkers(content: Buffer): boolean {
  return new RegExp(`^<{7} ${OURS}\r?$`, 'm').test(content.toString('latin1'));
}
