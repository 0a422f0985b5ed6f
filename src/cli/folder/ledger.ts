// What has been applied to a folder so far. The next apply starts from that, so it brings only what is new, and can
// take back what the agent has taken back. It is kept outside the folder. Without it, a merge starts from the copy.

import { hash } from 'node:crypto';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import envPaths from 'env-paths';
import * as z from 'zod';
import type { Version } from './versions.js';

const KEPT_MS = 90 * 86_400_000;
const INDEX = 'ledger.json';
/** On Linux this is in the user's folder for state. */
const HOME = join(envPaths('cuttle', { suffix: '' }).log, 'applied');

const stored = z.object({ kind: z.enum(['file', 'executable', 'link']), hash: z.hex() }).optional();
const index = z.object({
  files: z.array(z.tuple([z.string(), z.object({ original: stored, applied: stored, own: stored })])),
  onceIgnored: z.array(z.string()),
});

const mirrorState = z.object({
  /** The event up to which the session's changes have come to the folder. */
  point: z.string().optional(),
  /** Paths to compare next time, even if they are as they were at that event. */
  unsettled: z.array(z.string()),
  /** What `lstat` said of each file when the session was last given it. */
  stamps: z.array(z.tuple([z.string(), z.string()])),
});

export type MirrorState = z.output<typeof mirrorState>;
type Stored = z.output<typeof stored>;

/** A file as the session began with it, and as the agent had it at the last apply. */
export interface Applied {
  original: Version | undefined;
  applied: Version | undefined;
  /** The original with the edits that the person has sent since, and as far as can be, without the agent's. */
  own: Version | undefined;
}

export class Ledger {
  readonly onceIgnored: Set<string>;
  private readonly files: Map<string, Record<keyof Applied, Stored>>;
  private readonly folder: string;

  /** `start` names the point that the changes are told from, which a session shares with its forks. */
  constructor(root: string, start: string) {
    this.folder = join(HOME, hash('sha256', `${root}\0${start}`));
    const path = join(this.folder, INDEX);
    const known = fs.existsSync(path) ? index.parse(JSON.parse(fs.readFileSync(path, 'utf8'))) : undefined;
    this.files = new Map(
      known?.files.map(([name, { original, applied, own }]) => [name, { original, applied, own }]),
    );
    this.onceIgnored = new Set(known?.onceIgnored);
  }

  get paths(): string[] {
    return [...this.files.keys()];
  }

  get(path: string): Applied | undefined {
    const read = (version: Stored): Version | undefined =>
      version && { kind: version.kind, content: fs.readFileSync(join(this.folder, version.hash)) };
    const entry = this.files.get(path);
    return entry && { original: read(entry.original), applied: read(entry.applied), own: read(entry.own) };
  }

  set(path: string, { original, applied, own }: Applied): void {
    this.files.set(path, {
      original: this.store(original),
      applied: this.store(applied),
      own: this.store(own),
    });
  }

  /** Also removes what no entry names, and ledgers that have lain unused. */
  save(): void {
    const { folder } = this;
    writeWhole(
      join(folder, INDEX),
      JSON.stringify({ files: [...this.files], onceIgnored: [...this.onceIgnored] }),
    );
    const named = new Set(
      [...this.files.values()].flatMap((entry) => Object.values(entry).map((each) => each?.hash)),
    );
    for (const name of fs.readdirSync(folder))
      if (name !== INDEX && !named.has(name)) fs.rmSync(join(folder, name));
    removeUnused();
  }

  private store(version: Version | undefined): Stored {
    if (!version) return undefined;
    const name = hash('sha256', version.content);
    if (!fs.existsSync(join(this.folder, name))) writeWhole(join(this.folder, name), version.content);
    return { kind: version.kind, hash: name };
  }
}

/** Notes which folder was copied at `start`. Work can go on without that note. */
export function noteOrigin(root: string, start: string): void {
  try {
    writeWhole(originFile(start), root);
    removeUnused();
  } catch {
    // The home folder may be read-only.
  }
}

/** The folder that was copied at `start`, if it is on this machine. */
export function originOf(start: string): string | undefined {
  const root = fs.existsSync(originFile(start)) && fs.readFileSync(originFile(start), 'utf8');
  return root && fs.existsSync(root) ? fs.realpathSync.native(root) : undefined;
}

export function readMirrorState(root: string, sessionId: string): MirrorState | undefined {
  const path = mirrorFile(root, sessionId);
  return fs.existsSync(path) ? mirrorState.parse(JSON.parse(fs.readFileSync(path, 'utf8'))) : undefined;
}

export function saveMirrorState(root: string, sessionId: string, state: MirrorState): void {
  writeWhole(mirrorFile(root, sessionId), JSON.stringify(state));
}

function mirrorFile(root: string, sessionId: string): string {
  return join(HOME, `${hash('sha256', `${root}\0${sessionId}`)}.mirror`);
}

function originFile(start: string): string {
  return join(HOME, `${hash('sha256', start)}.origin`);
}

function removeUnused(): void {
  for (const path of fs.readdirSync(HOME).map((name) => join(HOME, name))) {
    const stats = fs.statSync(path, { throwIfNoEntry: false });
    if (stats && stats.mtimeMs < Date.now() - KEPT_MS) fs.rmSync(path, { recursive: true, force: true });
  }
}

function writeWhole(path: string, content: string | Buffer): void {
  fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  fs.writeFileSync(`${path}.part`, content);
  fs.renameSync(`${path}.part`, path);
}
