// Files on their way in. The server hashes each object, and a tree may name only what came before it in the same
// archive. So no hash reaches anything that is already stored, and no tree holds itself.

import * as z from 'zod';
import { attributes, pathBytes as nameBytes } from '../../hands/checkpoint/from-records.js';
import type { ObjectWriter } from '../../hands/checkpoint/objects.js';
import { linkIdentity } from '../../hands/checkpoint/to-records.js';
import { isIndex, type Tree, type TreeEntry } from '../../hands/checkpoint/trees.js';
import { CHECKPOINT_FOLDERS, SYSTEM_CHANGES } from '../../runner/protocol.js';
import { CHUNK_BYTES } from '../../runner/records.js';
import { read } from '../../wire/archive-values.js';
import { invalid } from '../../wire/errors.js';
import { list } from '../../wire/parse.js';

const MAX_PATH = 4095;
const MAX_INDEX_DEPTH = 16;
const MAX_LISTED = 1_000_000;
/** What a file or a chunk counts for beside its content, so that empty ones are bounded too. */
const OVERHEAD = 256;

/** These folders of a system have mounts within them, so no sandbox can remove one, and no restore can. */
const FIXED_IN_SYSTEM = ['home', 'opt', 'var'];

const hash = z.string().nullable();
const name = nameBytes.max(255).regex(/^(?!\.\.?$)[^/]+$/, 'Must be the name of a file');

const tree: z.ZodType<Tree> = list(
  z.tuple([
    name,
    z.discriminatedUnion('type', [
      z.strictObject({
        type: z.literal('folder'),
        ...attributes,
        tree: hash,
        replaces: z.literal(true).optional(),
      }),
      z.strictObject({ type: z.literal('hidden'), ...attributes }),
      z.strictObject({ type: z.literal('symlink'), ...attributes, target: nameBytes }),
      z
        .strictObject({
          type: z.literal('file'),
          ...attributes,
          size: z.int().min(0),
          chunks: list(hash, 1, MAX_LISTED),
          link: z.string().max(64).optional(),
        })
        .refine(({ size, chunks }) => size <= chunks.length * CHUNK_BYTES, 'Has too few chunks for its size'),
    ]),
  ]),
  1,
  MAX_LISTED,
).refine(
  (entries) => entries.every(([each], index) => each > (entries[index - 1]?.[0] ?? '')),
  'Names must be in order, each once',
);

const index = z.strictObject({ parts: list(z.tuple([name, z.string()]), 2, MAX_LISTED) });

/** What it takes to restore. A few small trees that repeat each other can stand for any amount. */
interface Extent {
  bytes: number;
  longestPath: number;
}

/** A page of a listing: the names that it begins and ends with, and how many indexes lie over its deepest entry. */
interface KnownPage extends Extent {
  isRoot: boolean;
  /** A name in it that it could not remove or replace as the top of a system. */
  displaces?: string;
  /** The same, for the system that it has as a checkpoint's root. */
  displacesInSystem?: string;
  first: string;
  last: string;
  depth: number;
}

const NO_PAGE: KnownPage = { bytes: 0, longestPath: 0, isRoot: false, first: '', last: '', depth: 0 };

export class IncomingFiles {
  private readonly chunks = new Map<string, number>();
  private readonly trees = new Map<string, KnownPage>();
  private readonly linked = new Set<string>();
  private linkedBytes = 0;

  constructor(
    private readonly writer: ObjectWriter,
    private readonly maxBytes: { disk: number; archive: number },
  ) {}

  async addChunk(bytes: Buffer): Promise<void> {
    if (bytes.length > CHUNK_BYTES) throw invalid('A chunk may hold at most 1 MB.');
    this.chunks.set(await this.writer.add(bytes), bytes.length);
  }

  async addTree(bytes: Buffer): Promise<void> {
    const whole = isIndex(bytes) ? this.readIndex(bytes) : this.readEntries(bytes);
    if (whole.bytes > this.maxBytes.disk)
      throw invalid("The files are larger than a sandbox's disk limit, sandboxes.disk_mb.");
    if (whole.longestPath > MAX_PATH) throw invalid(`A path is over ${MAX_PATH} bytes long.`);
    this.trees.set(await this.writer.add(bytes), whole);
  }

  checkRoot(root: string): void {
    const { isRoot, displacesInSystem } = earlier(this.trees, root);
    if (!isRoot) throw invalid(`A checkpoint may hold only the folders ${CHECKPOINT_FOLDERS.join(', ')}.`);
    if (displacesInSystem !== undefined)
      throw invalid(`A checkpoint may not remove or replace the system's folder /${displacesInSystem}.`);
  }

  private readEntries(bytes: Buffer): KnownPage {
    const whole = { ...NO_PAGE, isRoot: true };
    for (const [each, entry] of read(tree, bytes)) {
      const inner = this.extentOf(entry);
      whole.bytes += OVERHEAD + inner.bytes;
      whole.longestPath = Math.max(whole.longestPath, each.length + inner.longestPath);
      whole.isRoot &&= entry.type === 'folder' && CHECKPOINT_FOLDERS.includes(each);
      if (FIXED_IN_SYSTEM.includes(each) && (entry.type !== 'folder' || entry.replaces))
        whole.displaces = each;
      if (each === SYSTEM_CHANGES) whole.displacesInSystem = this.displacedBy(entry);
      whole.first ||= each;
      whole.last = each;
    }
    return whole;
  }

  private readIndex(bytes: Buffer): KnownPage {
    const whole = { ...NO_PAGE };
    for (const [first, named] of read(index, bytes).parts) {
      const part = earlier(this.trees, named);
      if (first !== part.first || first <= whole.last) throw invalid('Names must be in order, each once.');
      whole.bytes += part.bytes;
      whole.longestPath = Math.max(whole.longestPath, part.longestPath);
      whole.depth = Math.max(whole.depth, part.depth + 1);
      whole.displaces ??= part.displaces;
      whole.first ||= first;
      whole.last = part.last;
    }
    if (whole.depth > MAX_INDEX_DEPTH) throw invalid(`A listing may have at most ${MAX_INDEX_DEPTH} levels.`);
    return whole;
  }

  /** The name is empty if it is the system's own root. */
  private displacedBy(system: TreeEntry): string | undefined {
    if (system.type !== 'folder' || system.replaces) return '';
    return system.tree === null ? undefined : earlier(this.trees, system.tree).displaces;
  }

  private extentOf(entry: TreeEntry): Extent {
    if (entry.type === 'file') return { bytes: this.bytesOf(entry), longestPath: 0 };
    if (entry.type !== 'folder' || entry.tree === null) return { bytes: 0, longestPath: 0 };
    const { bytes, longestPath } = earlier(this.trees, entry.tree);
    return { bytes, longestPath: longestPath + 1 };
  }

  /** Another name for a file takes no room. So files with several are counted once, and for the archive as a whole. */
  private bytesOf(file: Extract<TreeEntry, { type: 'file' }>): number {
    const sizes = file.chunks.map((chunk) => (chunk === null ? 0 : earlier(this.chunks, chunk)));
    const bytes = sizes.reduce((total, size) => total + OVERHEAD + size);
    const identity = linkIdentity(file);
    if (!identity) return bytes;
    if (!this.linked.has(identity)) this.linkedBytes += OVERHEAD + bytes;
    this.linked.add(identity);
    if (this.linkedBytes > this.maxBytes.archive)
      throw invalid('Its linked files are larger than an archive may be.');
    return 0;
  }
}

function earlier<Known>(objects: Map<string, Known>, named: string): Known {
  const known = objects.get(named);
  if (known === undefined) throw invalid('It names content that the archive has not given.');
  return known;
}
