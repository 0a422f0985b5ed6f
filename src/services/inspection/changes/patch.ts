// Changes in the form that `git diff --binary` prints and `git apply` takes. Strings here are bytes, one to a character.

import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { pace } from '../../../base/time-slices.js';
import type { ObjectStore } from '../../../hands/checkpoint/objects.js';
import { binaryPatch } from './binary-patch.js';
import { type Change, contentKey, contentOf, gitMode, type Leaf, sizeOf } from './change.js';
import { textChange } from './hunks.js';

const NO_BLOB = '0'.repeat(40);

export async function* patchOf(store: ObjectStore, changes: Change[]): AsyncGenerator<Buffer> {
  for (const change of changes)
    for (const step of stepsOf(change))
      for await (const text of filePatch(store, step)) if (text) yield Buffer.from(text, 'latin1');
}

/** Nothing for a binary file. */
export async function countLines(
  store: ObjectStore,
  change: Change,
): Promise<{ added: number; removed: number } | null> {
  const counts = { added: 0, removed: 0 };
  for (const { before, after } of stepsOf(change).filter(changesContent)) {
    const text = await textChange(store, before?.entry, after?.entry);
    if (!text) return null;
    for (const line of text.hunks.flatMap(({ lines }) => lines)) {
      if (line.startsWith('+')) counts.added++;
      if (line.startsWith('-')) counts.removed++;
    }
  }
  return counts;
}

/** A patch turns a file into a link, or back, by deleting the one and adding the other. */
function stepsOf({ path, before, after }: Change): Change[] {
  return before && after && before.entry.type !== after.entry.type
    ? [
        { path, before },
        { path, after },
      ]
    : [{ path, before, after }];
}

function changesContent({ before, after }: Change): boolean {
  return !before || !after || contentKey(before.entry) !== contentKey(after.entry);
}

async function* filePatch(store: ObjectStore, change: Change): AsyncGenerator<string> {
  await pace();
  const { path, before, after } = change;
  const [oldName, newName] = [quoted(`a/${before?.path ?? path}`), quoted(`b/${path}`)];
  const header = `diff --git ${oldName} ${newName}\n${headerLines(change).join('')}`;
  if (!changesContent(change)) return yield header;

  const text = await textChange(store, before?.entry, after?.entry);
  const ids = await Promise.all([
    blobId(store, before?.entry, text?.before),
    blobId(store, after?.entry, text?.after),
  ]);
  const keptMode = before && after && gitMode(before.entry) === gitMode(after.entry) && gitMode(after.entry);
  yield `${header}index ${ids.join('..')}${keptMode ? ` ${keptMode}` : ''}\n`;
  if (!text) return yield* binaryPatch(after ? sizeOf(after.entry) : 0, contentOf(store, after?.entry));
  if (text.hunks.length === 0) return;
  yield `--- ${before ? oldName : '/dev/null'}\n+++ ${after ? newName : '/dev/null'}\n`;
  for (const { oldStart, oldLines, newStart, newLines, lines } of text.hunks)
    yield `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@\n${lines.join('\n')}\n`;
}

function headerLines({ before, after }: Change): string[] {
  const [oldMode, newMode] = [before && gitMode(before.entry), after && gitMode(after.entry)];
  if (!before) return [`new file mode ${newMode}\n`];
  if (!after) return [`deleted file mode ${oldMode}\n`];
  const modes = oldMode === newMode ? [] : [`old mode ${oldMode}\n`, `new mode ${newMode}\n`];
  if (before.path === after.path) return modes;
  return [
    ...modes,
    'similarity index 100%\n',
    `rename from ${quoted(before.path)}\n`,
    `rename to ${quoted(after.path)}\n`,
  ];
}

/** Git's name for the content. It checks a binary patch by this, and finds the base of a three-way merge. */
async function blobId(
  store: ObjectStore,
  entry: Leaf | undefined,
  text: string | undefined,
): Promise<string> {
  if (!entry) return NO_BLOB;
  const hash = createHash('sha1').update(`blob ${sizeOf(entry)}\0`);
  for await (const chunk of text === undefined ? contentOf(store, entry) : [Buffer.from(text, 'latin1')]) {
    hash.update(chunk);
    await pace();
  }
  return hash.digest('hex');
}

/** As a string of C, if it could be misread. UTF-8 stays as it is, for people. */
function quoted(path: string): string {
  const special = isUtf8(Buffer.from(path, 'latin1')) ? /["\\]|[^ -~\x80-\xff]/g : /["\\]|[^ -~]/g;
  const escaped = path.replace(special, (byte) =>
    '"\\'.includes(byte) ? `\\${byte}` : `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`,
  );
  return escaped === path && !path.includes(' ') ? path : `"${escaped}"`;
}
