import * as z from 'zod';
import { pace } from '../../base/time-slices.js';
import { CHECKPOINT_FOLDERS } from '../../runner/protocol.js';
import { CHUNK_BYTES, decodeRecords, type FileRecord } from '../../runner/records.js';
import type { ObjectStore, ObjectWriter } from './objects.js';
import { OUTPUTS_PATH } from './outputs.js';
import { TreeEditor } from './tree-editor.js';
import { findPath, type TreeEntry } from './trees.js';

export const pathBytes = z.string().regex(/^[^\0\u0100-\uffff]{1,4095}$/);

const path = pathBytes.refine((value) => {
  const names = value.split('/');
  return (
    CHECKPOINT_FOLDERS.includes(names[0] ?? '') &&
    names.every((name) => !/^\.{0,2}$/.test(name) && name.length <= 255)
  );
});
/** The saved folders themselves can only be folders. */
const innerPath = path.refine((value) => value.includes('/'));
const id = z.int().min(0).max(65_535);
export const attributes = {
  mode: z.int().min(0).max(0o7777),
  mtime: z.number().min(-8e15).max(8e15),
  owner: z.tuple([id, id]).optional(),
};

const record: z.ZodType<FileRecord> = z.discriminatedUnion('type', [
  z.object({ type: z.literal('folder'), path, replaces: z.literal(true).optional(), ...attributes }),
  z.object({ type: z.literal('hidden'), path: innerPath, ...attributes }),
  z.object({ type: z.literal('symlink'), path: innerPath, target: pathBytes, ...attributes }),
  z.object({
    type: z.literal('file'),
    path: innerPath,
    size: z.int().min(0),
    link: z.string().max(64).optional(),
    sameAs: innerPath.optional(),
    kept: z.literal(true).optional(),
    ...attributes,
  }),
  z.object({
    type: z.literal('usage'),
    bytes: z.number(),
    tooDeep: z.boolean(),
    atRest: z.boolean(),
  }),
  z.object({ type: z.literal('removed'), path: innerPath }),
  z.object({ type: z.literal('more'), kept: z.literal(true).optional() }),
  z.object({ type: z.enum(['reset', 'end']) }),
]);

function readRecord(json: string): FileRecord {
  try {
    return record.parse(JSON.parse(json));
  } catch {
    throw new Error('The sandbox sent a record that describes no file.');
  }
}

type File = Extract<TreeEntry, { type: 'file' }>;

function chunkOf(entry: TreeEntry | undefined, index: number): string {
  const chunk = entry?.type === 'file' && entry.chunks[index];
  if (!chunk)
    throw new Error('The sandbox left out a piece of a file that its last checkpoint does not have.');
  return chunk;
}

interface Target {
  store: ObjectStore;
  writer: ObjectWriter;
  base: string | null;
  maxBytes: number;
}

export interface AppliedScan {
  root: string | null;
  /** Whether the scan held any change. */
  changed: boolean;
  changedOutputs: boolean;
  tooDeep: boolean;
  atRest: boolean;
}

/** Stores what a scan found, and gives the root of the result. */
export async function applyRecords(
  { store, writer, base, maxBytes }: Target,
  stream: AsyncIterable<Buffer>,
): Promise<AppliedScan> {
  let editor = new TreeEditor(store, writer, base);
  let file: File | undefined;
  /** The last file's path, and what the base has there once that is needed. */
  let earlier: { path: string; entry?: TreeEntry } = { path: '' };
  const linked = new Map<string, File>();
  const outcome = { changed: false, changedOutputs: false, tooDeep: false, atRest: false };
  let received = 0;

  for await (const [header, body] of decodeRecords(stream, readRecord)) {
    await pace();
    const isKept = 'kept' in header;
    // A record costs something even when it is empty, so the stream cannot go on for ever.
    received += (isKept ? CHUNK_BYTES : body.length) + 256;
    // A checkpoint over the limit could never be restored into a sandbox that lasts.
    // A scan may go over the files twice.
    if (Math.max(received / 2, header.type === 'usage' ? header.bytes : 0) > maxBytes)
      throw new Error("The files are larger than a sandbox's disk limit");
    if (header.type !== 'more') file = undefined;
    if (header.type === 'usage') Object.assign(outcome, { tooDeep: header.tooDeep, atRest: header.atRest });
    else outcome.changed = true;
    if (header.type === 'reset' || ('path' in header && header.path.startsWith(OUTPUTS_PATH)))
      outcome.changedOutputs = true;

    if (header.type === 'reset') {
      editor = new TreeEditor(store, writer, null);
    } else if (header.type === 'removed') {
      editor.set(header.path, undefined);
    } else if (header.type === 'file') {
      const { path, sameAs, kept, ...described } = header;
      earlier = { path };
      const twin = linked.get(sameAs ?? '');
      file = twin ? undefined : { ...described, chunks: [] };
      if (file?.link) linked.set(path, file);
      editor.set(path, twin ?? file);
    } else if ('mode' in header) {
      const { path, ...described } = header;
      editor.set(path, described.type === 'folder' ? { ...described, tree: null } : described);
    }
    if (file && isKept) {
      earlier.entry ??= await findPath(store, base, earlier.path);
      file.chunks.push(chunkOf(earlier.entry, file.chunks.length));
    } else {
      file?.chunks.push(body.length > 0 ? await writer.add(body) : null);
    }
  }
  return { ...outcome, root: await editor.save() };
}
