import { posix } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { pace } from '../../base/time-slices.js';
import type { KeeperStep } from '../../runner/keeper.js';
import { DamagedError, lossesOf } from '../../store/damage.js';
import { messageOf } from '../../wire/errors.js';
import type { SessionError } from '../../wire/events.js';
import type { Keeper, Sandbox } from '../sandbox/provider.js';
import { type Mount, type MountPoint, pointOf, pointsFor, type StoredMount } from './mount.js';

/** The keeper holds this beside the mounts, for a server that takes the sandbox over. */
interface Ledger {
  points: MountPoint[];
  /** The content at each path. It is null while that is being changed. */
  contents: Record<string, string | null>;
}

const LEDGER = '/ledger.json';
const PIECE_BYTES = 512 * 1024;
const BARE: Ledger = { points: pointsFor([]), contents: {} };

/** What one sandbox has mounted. The keeper is called on only when something has to change. */
export class SandboxMounts {
  /** Rises whenever what is mounted changes. */
  revision = 0;
  private ledger: Ledger | undefined;

  /** `isNew` says that nothing has been mounted in it. */
  constructor(
    private readonly sandbox: Sandbox,
    isNew = false,
  ) {
    if (isNew || !sandbox.keeper) this.ledger = BARE;
  }

  async points(): Promise<MountPoint[]> {
    return (await this.recall()).points;
  }

  /** Whether it was started with all the mount points that these need. */
  async fits(mounts: Mount[]): Promise<boolean> {
    const has = new Map((await this.points()).map(({ path, writable }) => [path, writable]));
    return pointsFor(mounts).every(({ path, writable }) => has.get(path) === writable);
  }

  /**
   * Leaves it with just these, apart from any that it has no mount point for. A new sandbox is told its `points`.
   * Those that are damaged are left out, and reported once.
   */
  async update(mounts: Mount[], signal: AbortSignal, points?: MountPoint[]): Promise<SessionError[]> {
    const before = await this.recall();
    const after: Ledger = { points: points ?? before.points, contents: {} };
    const readOnly = new Set(after.points.filter(({ writable }) => !writable).map(({ path }) => path));
    const stored = mounts.filter(
      (mount): mount is StoredMount => 'read' in mount && readOnly.has(pointOf(mount.path)),
    );
    for (const { path, contentId } of stored) after.contents[path] = contentId;

    const gone = Object.keys(before.contents).filter((path) => !(path in after.contents));
    const due = stored.filter(({ path, contentId }) => before.contents[path] !== contentId);
    if (gone.length + due.length === 0 && after.points.length === before.points.length) return [];
    const lost: string[] = [];
    const unsure = [...gone, ...due.map(({ path }) => path)].map((path) => [path, null]);
    await this.withKeeper(async (keeper) => {
      await this.note(keeper, { ...after, contents: { ...after.contents, ...Object.fromEntries(unsure) } });
      for (const path of gone) await keeper.take({ type: 'remove', point: pointOf(path), path });
      for (const mount of due) if (!(await put(keeper, mount, signal))) lost.push(JSON.stringify(mount.path));
      await this.note(keeper, after);
    });
    return lossesOf(lost);
  }

  private async recall(): Promise<Ledger> {
    this.ledger ??= await this.withKeeper(async (keeper): Promise<Ledger> => {
      const text = await keeper.take({ type: 'read', path: LEDGER });
      return text ? JSON.parse(text) : BARE;
    });
    return this.ledger;
  }

  private async note(keeper: Keeper, ledger: Ledger): Promise<void> {
    this.ledger = undefined;
    this.revision += 1;
    for await (const step of stepsToWrite('/', LEDGER, [Buffer.from(JSON.stringify(ledger))]))
      await keeper.take(step);
    this.ledger = ledger;
  }

  private async withKeeper<Result>(use: (keeper: Keeper) => Promise<Result>): Promise<Result> {
    if (!this.sandbox.keeper) throw new Error("This server's sandbox provider cannot mount files.");
    const keeper = await this.sandbox.keeper();
    return use(keeper).finally(() => keeper.close());
  }
}

/** Says whether its bytes were sound. If not, nothing of it is left. */
async function put(keeper: Keeper, mount: StoredMount, signal: AbortSignal): Promise<boolean> {
  try {
    for await (const step of stepsToMount(mount)) {
      await pace();
      signal.throwIfAborted();
      await keeper.take(step);
    }
    return true;
  } catch (error) {
    if (!(error instanceof DamagedError))
      throw new Error(`${mount.path} could not be mounted: ${messageOf(error)}`);
    await keeper.take({ type: 'remove', point: pointOf(mount.path), path: mount.path });
    return false;
  }
}

async function* stepsToMount({ path, form, read }: StoredMount): AsyncGenerator<KeeperStep> {
  const point = pointOf(path);
  if (form === 'file') return yield* stepsToWrite(point, path, read());
  yield { type: 'remove', point, path };
  const archive = (await import('tar-stream')).default.extract();
  // A failure reaches the loop, since it destroys the archive.
  pipeline(Readable.from(read(), { objectMode: false }), archive, () => {});
  for await (const entry of archive) {
    const { name, type, mode = 0 } = entry.header;
    const inner = posix.join(path, name);
    if (!`${inner}/`.startsWith(`${path}/`)) throw new Error(`${name} is outside ${path}.`);
    if (type === 'file')
      yield* stepsToWrite(point, inner, Readable.from(entry), mode & 0o111 ? 0o755 : 0o644);
    else entry.resume();
    if (type === 'directory') yield { type: 'folder', path: inner };
  }
}

/** It is the mount that forbids writing, and not the mode. So a copy of the file can be written. */
async function* stepsToWrite(
  point: string,
  path: string,
  chunks: AsyncIterable<Buffer> | Buffer[],
  mode = 0o644,
): AsyncGenerator<KeeperStep> {
  const file = { type: 'write', point, path, mode } as const;
  let data: Buffer = Buffer.alloc(0);
  let offset = 0;
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length; start += PIECE_BYTES) {
      if (data.length > 0) yield { ...file, offset, data, isLast: false };
      offset += data.length;
      data = chunk.subarray(start, start + PIECE_BYTES);
    }
  }
  yield { ...file, offset, data, isLast: true };
}
