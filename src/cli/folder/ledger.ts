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

const stored = z.object({ kind: z.enum(['file', 'executable', 'link']), hash: z.hex() }).optional();
const index = z.object({
  files: z.array(z.tuple([z.string(), z.object({ original: stored, applied: stored })])),
  onceIgnored: z.array(z.string()),
});

type Stored = z.output<typeof stored>;

/** A file as the session began with it, and as the agent had it at the last apply. */
export interface Applied {
  original: Version | undefined;
  applied: Version | undefined;
}

export class Ledger {
  readonly onceIgnored: Set<string>;
  private readonly files: Map<string, Record<keyof Applied, Stored>>;
  /** On Linux this is the user's folder for state. */
  private readonly home = join(envPaths('cuttle', { suffix: '' }).log, 'applied');
  private readonly folder: string;

  /** `start` names the point that the changes are told from, which a session shares with its forks. */
  constructor(root: string, start: string) {
    this.folder = join(this.home, hash('sha256', `${root}\0${start}`));
    const path = join(this.folder, INDEX);
    const known = fs.existsSync(path) ? index.parse(JSON.parse(fs.readFileSync(path, 'utf8'))) : undefined;
    this.files = new Map(known?.files.map(([name, { original, applied }]) => [name, { original, applied }]));
    this.onceIgnored = new Set(known?.onceIgnored);
  }

  get paths(): string[] {
    return [...this.files.keys()];
  }

  get(path: string): Applied | undefined {
    const read = (version: Stored): Version | undefined =>
      version && { kind: version.kind, content: fs.readFileSync(join(this.folder, version.hash)) };
    const entry = this.files.get(path);
    return entry && { original: read(entry.original), applied: read(entry.applied) };
  }

  set(path: string, { original, applied }: Applied): void {
    this.files.set(path, { original: this.store(original), applied: this.store(applied) });
  }

  /** Also removes what no entry names, and ledgers that have lain unused. */
  save(): void {
    const { home, folder } = this;
    writeWhole(
      join(folder, INDEX),
      JSON.stringify({ files: [...this.files], onceIgnored: [...this.onceIgnored] }),
    );
    const named = new Set(
      [...this.files.values()].flatMap(({ original, applied }) => [original?.hash, applied?.hash]),
    );
    for (const name of fs.readdirSync(folder))
      if (name !== INDEX && !named.has(name)) fs.rmSync(join(folder, name));
    for (const other of fs.readdirSync(home).map((name) => join(home, name)))
      if (fs.statSync(other).mtimeMs < Date.now() - KEPT_MS)
        fs.rmSync(other, { recursive: true, force: true });
  }

  private store(version: Version | undefined): Stored {
    if (!version) return undefined;
    const name = hash('sha256', version.content);
    if (!fs.existsSync(join(this.folder, name))) writeWhole(join(this.folder, name), version.content);
    return { kind: version.kind, hash: name };
  }
}

function writeWhole(path: string, content: string | Buffer): void {
  fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  fs.writeFileSync(`${path}.part`, content);
  fs.renameSync(`${path}.part`, path);
}
