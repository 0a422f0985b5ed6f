// Brings changes into a local folder. Whoever describes them is not trusted: see guard.ts for where they may go.

import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { posix } from 'node:path';
import { Readable } from 'node:stream';
import { foldersAbove } from '../../base/paths.js';
import { messageOf } from '../../wire/errors.js';
import { asText } from './git.js';
import { type GuardOptions, type Verdict, verdictsOn } from './guard.js';
import { LastCommits } from './last-commits.js';
import type { LocalFolder } from './local-folder.js';
import { keepCopy, lossIn } from './own-work.js';
import { isSame, merge, type Version } from './versions.js';

export const READS_AT_ONCE = 8;

export interface Change {
  /** Relative to the folder, as bytes. */
  path: string;
  isDeletion: boolean;
  /** Set if the person has agreed to it, or the file only moves. Uncommitted work may then go, once it is copied. */
  mayDiscard?: boolean;
  read(): Promise<ChangeVersions>;
}

/** Each is unset where there is no file. */
interface ChangeVersions {
  /** What the change starts from. */
  base?: Version;
  /** What it ends with. */
  theirs?: Version;
  /** What the person last gave the agent. */
  own?: Version;
}

export type Outcome = {
  path: string;
} /** `copy` is where the file is kept as it was, if it lost lines that the person had not committed. */ & (
  | { type: 'unchanged' | 'added' | 'changed' | 'deleted' | 'merged' | 'ignored'; copy?: string }
  /** Both sides are there to choose from. */
  | { type: 'conflict'; why: string }
  | { type: 'not_applied'; why: string }
);

const REFUSALS: Record<Exclude<Verdict, 'allowed' | 'ignored'>, string> = {
  invalid: 'it is no path within the folder',
  reserved: "git's and Cuttle's own files, and hooks, are never written",
};

/** A change that cannot be made does not stop the others. */
export async function* applyChanges(
  folder: LocalFolder,
  changes: Change[],
  options: GuardOptions = {},
): AsyncGenerator<Outcome> {
  const verdicts = await verdictsOn(
    folder,
    changes.map(({ path }) => path),
    options,
  );
  const commits = new LastCommits(folder);
  const prepare = async ({ path, read, mayDiscard }: Change): Promise<() => Promise<Outcome>> => {
    const verdict = verdicts.get(path) ?? 'invalid';
    const sides = verdict === 'allowed' ? read() : undefined;
    await sides?.catch(() => {});
    return async () => {
      if (verdict === 'ignored') return { path, type: 'ignored' };
      if (verdict !== 'allowed') return { path, type: 'not_applied', why: REFUSALS[verdict] };
      try {
        return await applyOne(folder, commits, path, (await sides) ?? {}, mayDiscard);
      } catch (error) {
        return { path, type: 'not_applied', why: messageOf(error) };
      }
    };
  };
  // Deletions make room for a folder where a file was, and the reverse.
  const ordered = changes.toSorted((one, other) => Number(other.isDeletion) - Number(one.isDeletion));
  for await (const apply of Readable.from(ordered).map(prepare, { concurrency: READS_AT_ONCE }))
    yield await apply();
}

async function applyOne(
  folder: LocalFolder,
  commits: LastCommits,
  path: string,
  { base, theirs, own }: ChangeVersions,
  mayDiscard = false,
): Promise<Outcome> {
  if (isSame(base, theirs)) return { path, type: 'unchanged' };
  const file = new LocalFile(folder, path);
  const { version: ours, obstacle } = file;
  const conflict = (why: string): Outcome => {
    const kept = theirs ? `. The agent's is in ${asText(keepBeside(folder, path, theirs))}` : '';
    return { path, type: 'conflict', why: why + kept };
  };
  const write = async (next: Version | undefined, outcome: Outcome): Promise<Outcome> => {
    const loss = own && ours && (await lossIn(commits, path, { own, ours, next }));
    if (loss?.type === 'discarded' && !mayDiscard) {
      if (!isSame(loss.rescued, ours)) file.replace(loss.rescued);
      const why = next
        ? 'the agent discarded changes that you have not committed. Yours are kept'
        : 'the agent deleted it, and you have not committed it as it is. Yours is kept';
      return { path, type: 'conflict', why };
    }
    const copy = loss && keepCopy(path, ours);
    file.replace(next);
    if (!copy) return outcome;
    return 'why' in outcome
      ? { ...outcome, why: `${outcome.why}. Yours is in ${copy}` }
      : { ...outcome, copy };
  };

  if (isSame(ours, theirs)) return { path, type: 'unchanged' };
  if (obstacle !== undefined)
    throw new Error(`${asText(obstacle)} is a link or a file here, and not a folder`);
  if (!ours && file.exists) return conflict('it is not a file here');
  if (isSame(ours, base))
    return write(theirs, { path, type: !theirs ? 'deleted' : ours ? 'changed' : 'added' });
  if (!theirs) return conflict('you changed it and the agent deleted it. Yours is kept');
  if (!ours) return conflict('you deleted it and the agent changed it');

  const both = base ? 'you both changed it' : 'you both added it';
  const merged = await merge(base, ours, theirs);
  if (!merged) return conflict(`${both}, and it cannot be merged`);
  if (isSame(merged.version, ours)) return { path, type: 'unchanged' };
  return write(
    merged.version,
    merged.hasMarkers
      ? { path, type: 'conflict', why: `${both}. Look for <<<<<<< in it` }
      : { path, type: 'merged' },
  );
}

/** Under a name that is free, or that has just this already. */
function keepBeside(folder: LocalFolder, path: string, version: Version): string {
  for (let number = 1; ; number++) {
    const name = `${path}.agent${number > 1 ? `-${number}` : ''}`;
    const file = new LocalFile(folder, name);
    if (!file.exists) file.replace(version);
    if (!file.exists || isSame(file.version, version)) return name;
  }
}

/** What is at a path at one moment. Nothing is read or written through a link. */
export class LocalFile {
  readonly obstacle: string | undefined;
  readonly version: Version | undefined;
  private readonly stats: fs.Stats | undefined;

  constructor(
    private readonly folder: LocalFolder,
    private readonly path: string,
  ) {
    this.obstacle = folder.obstacleOn(path);
    this.stats = this.obstacle === undefined ? folder.stat(path) : undefined;
    if (this.stats?.isSymbolicLink())
      this.version = { kind: 'link', content: fs.readlinkSync(folder.at(path), 'buffer') };
    else if (this.stats?.isFile())
      this.version = {
        kind: this.stats.mode & 0o100 ? 'executable' : 'file',
        content: fs.readFileSync(folder.at(path)),
      };
  }

  get exists(): boolean {
    return this.stats !== undefined;
  }

  /** In one step, and only if it is still as it was read. */
  replace(version: Version | undefined): void {
    const { folder, path } = this;
    const parent = posix.dirname(path);
    this.requireUnchanged();
    if (!version) {
      fs.unlinkSync(folder.at(path));
      this.removeEmptyFolders();
      return;
    }
    fs.mkdirSync(folder.at(parent), { recursive: true });
    const part = folder.at(`${parent}/.cuttle-${randomUUID()}`);
    try {
      if (version.kind === 'link') fs.symlinkSync(version.content, part);
      else this.write(part, version);
      this.requireUnchanged();
      fs.renameSync(part, folder.at(path));
    } finally {
      fs.rmSync(part, { force: true });
    }
  }

  /** A file keeps its permissions, but for whether it can be run. */
  private write(part: Buffer, { kind, content }: Version): void {
    const isExecutable = kind === 'executable';
    const own = this.stats?.isFile() ? this.stats.mode & 0o777 : undefined;
    fs.writeFileSync(part, content, { flag: 'wx', flush: true, mode: own ?? (isExecutable ? 0o777 : 0o666) });
    if (own === undefined) return;
    const switched = isExecutable ? own | ((own & 0o444) >> 2) : own & 0o666;
    fs.chmodSync(part, kind === this.version?.kind ? own : switched);
  }

  private requireUnchanged(): void {
    const identity = (stats: fs.Stats | undefined): string =>
      `${stats?.ino} ${stats?.size} ${stats?.ctimeMs}`;
    const { folder, path, stats } = this;
    if (folder.obstacleOn(path) !== undefined || identity(folder.stat(path)) !== identity(stats))
      throw new Error('it changed at that very moment');
  }

  private removeEmptyFolders(): void {
    for (const above of foldersAbove(this.path).reverse()) {
      if (fs.readdirSync(this.folder.at(above)).length > 0) return;
      fs.rmdirSync(this.folder.at(above));
    }
  }
}
