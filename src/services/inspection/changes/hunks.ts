// The lines that differ between two versions of a file. Text is bytes here, one to a character, so any encoding survives.

import type { StructuredPatch, StructuredPatchHunk } from 'diff';
import { pace } from '../../../base/time-slices.js';
import type { ObjectStore } from '../../../hands/checkpoint/objects.js';
import { bytesOf, type Leaf, sizeOf } from './change.js';

/** A larger file counts as binary, which is streamed and never compared. */
const MAX_TEXT = { bytes: 4 * 2 ** 20, lines: 100_000 };
/** If the shortest edit is not found by then, every line is replaced. The search yields the thread at each step. */
const SEARCH_MS = 1000;
const CONTEXT_LINES = 3;

export interface TextChange {
  before: string;
  after: string;
  hunks: StructuredPatchHunk[];
}

/** Nothing if either is binary. A version that is missing counts as empty. */
export async function textChange(
  store: ObjectStore,
  earlier: Leaf | undefined,
  later: Leaf | undefined,
): Promise<TextChange | undefined> {
  if ([earlier, later].some((entry) => entry && sizeOf(entry) > MAX_TEXT.bytes)) return undefined;
  const [before, after] = await Promise.all([textOf(store, earlier), textOf(store, later)]);
  if (before === undefined || after === undefined) return undefined;
  if (before === after) return { before, after, hunks: [] };
  const shortest = before && after ? await shortestEdit(before, after) : undefined;
  return { before, after, hunks: shortest?.hunks ?? [replacement(before, after)] };
}

async function textOf(store: ObjectStore, entry: Leaf | undefined): Promise<string | undefined> {
  const text = (await bytesOf(store, entry)).toString('latin1');
  await pace();
  return text.includes('\0') || text.split('\n', MAX_TEXT.lines + 1).length > MAX_TEXT.lines
    ? undefined
    : text;
}

async function shortestEdit(before: string, after: string): Promise<StructuredPatch | undefined> {
  const { structuredPatch } = await import('diff');
  return new Promise((callback) =>
    structuredPatch('', '', before, after, '', '', { context: CONTEXT_LINES, timeout: SEARCH_MS, callback }),
  );
}

function replacement(before: string, after: string): StructuredPatchHunk {
  const [removed, added] = [signed('-', before), signed('+', after)];
  return {
    oldStart: Math.sign(removed.count),
    oldLines: removed.count,
    newStart: Math.sign(added.count),
    newLines: added.count,
    lines: removed.lines.concat(added.lines),
  };
}

function signed(sign: string, text: string): { count: number; lines: string[] } {
  const lines = text.split('\n').map((line) => sign + line);
  return lines.at(-1) === sign
    ? { count: lines.length - 1, lines: lines.slice(0, -1) }
    : { count: lines.length, lines: lines.concat('\\ No newline at end of file') };
}
