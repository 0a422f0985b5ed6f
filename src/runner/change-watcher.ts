// Says what may have changed since the last scan, or that it cannot be sure.
//
// The kernel reports a write under the name that the writer used, and says nothing to the folders of the file's other
// names. So a name that came and went could have been a hard link to any file. Where the kernel also reports the inode,
// that settles it. Where it does not, such a name ends the watcher, and so does a new folder.
//
// A new folder is watched as soon as it is heard of, and then walked. A link that was made there, written and removed
// before the watch began leaves no report. So every file that such a link could lead to is compared, which is all in the
// same saved folder: a hard link cannot leave its mount.

import * as fs from 'node:fs';
import { unlessGone } from './entries.js';
import { ARRIVALS, IN, Inotify } from './inotify.js';
import { heldFiles } from './jobs.js';
import type { Listing } from './listing.js';
import { hasMachine } from './machine.js';
import { areSavedFoldersSealed, READ_ONLY, UNDER_PROC, WRITABLE_MOUNTS } from './mount-points.js';
import { inSandbox, isInSystem, onDisk, recordPathOf, recordPathOfAgents, rootOf, toWrite } from './paths.js';
import { SAVED_FOLDERS, SYSTEM_CHANGES } from './protocol.js';
import type { Suspects } from './scan.js';

/** ext4, XFS, Btrfs, F2FS, ZFS and tmpfs. Others, such as network mounts, can change without this kernel's knowing. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0xf2f52010, 0x2fc12fc1, 0x01021994];
/** All sandboxes, and the programs in them, draw on the watches of one user of the host. */
const SHARE_OF_WATCHES = 1 / 4;
/** To remember more would cost more than a walk. */
const MAX_SUSPECTS = 50_000;
const O_TMPFILE = 0o20000000 | fs.constants.O_DIRECTORY;

export class ChangeWatcher {
  private readonly inotify: Inotify;
  private suspects = noSuspects();
  /** The names that have been given to a file that no scan has seen under them. Kept only where inodes are not reported. */
  private arrivals = new Set<string>();
  private arrivalsInScan = new Set<string>();
  private isSure = true;
  /** Whether no folder has been made since a scan during which nothing ran. One that moves then takes its watches along. */
  private isAllWatched = true;
  /** Before Linux 6.5, a write through an overlay is not reported in its upper folder. The system is then walked. */
  private seesSystem = true;

  private constructor(
    private readonly knowsInodes: boolean,
    maxWatches: number,
  ) {
    const onInode = knowsInodes ? (inode: number) => this.suspectInodes([inode]) : undefined;
    this.inotify = new Inotify({ onPath: (kind, path) => this.note(kind, path), onInode }, maxWatches);
  }

  /** Nothing may write from the start of the walk that made `top` until this resolves. Gives nothing if it cannot watch. */
  static async start(top: Listing): Promise<ChangeWatcher | undefined> {
    const folders = [...top.folders()].map(inSandbox);
    for (const knowsInodes of [true, false]) {
      let watcher: ChangeWatcher | undefined;
      try {
        const maxWatches = allowedWatches();
        if (folders.length > maxWatches || !heldPaths()) return undefined;
        watcher = new ChangeWatcher(knowsInodes, maxWatches);
        await watcher.probe();
        if ((await watcher.inotify.watch(folders)).length === folders.length) return watcher;
      } catch {
        // The kernel may lack fanotify, or refuse it.
      }
      watcher?.close();
    }
    return undefined;
  }

  /** All that a scan must look at. Once this has given nothing, the watcher is of no more use. */
  async beginScan(): Promise<Suspects | undefined> {
    // Asked first, so that a file is either still held, or its closing is among the events.
    const held = heldPaths();
    const suspects = await this.takeSuspects();
    this.arrivalsInScan = new Set();
    await this.follow([...suspects.folders]);
    if (!held || !this.isSure) return undefined;
    for (const path of held) suspects.paths.add(path);
    if (!this.seesSystem) suspects.roots.add(SYSTEM_CHANGES);
    return suspects;
  }

  /** The scan has seen the earlier arrivals, unless one went before it got there. */
  async endScan(wasStill: boolean): Promise<void> {
    this.isAllWatched ||= wasStill;
    if (this.arrivals.size > 0) await this.inotify.catchUp().catch(() => this.close());
    this.arrivals = new Set(this.arrivalsInScan);
  }

  /** Has the next scan look at every name of these files. */
  suspectInodes(inodes: Iterable<number>): void {
    for (const inode of inodes) this.suspects.inodes.add(inode);
  }

  close(): void {
    this.isSure = false;
    this.inotify.close();
  }

  private note(kind: number, whole: string): void {
    const path = recordPathOf(whole);
    const { paths, folders, inodes, roots } = this.suspects;
    if (
      path === undefined ||
      Math.max(paths.size, inodes.size) > MAX_SUSPECTS ||
      this.mayHideLink(kind, path)
    ) {
      this.close();
      return;
    }
    paths.add(path);
    if (!(kind & ARRIVALS)) return;
    if (!this.knowsInodes) for (const names of [this.arrivals, this.arrivalsInScan]) names.add(path);
    if (!(kind & IN.ISDIR)) return;
    folders.add(path);
    // An overlay makes some folders elsewhere, and moves them in.
    if (kind & IN.CREATE || isInSystem(path)) this.isAllWatched = false;
    if (!this.isAllWatched) roots.add(rootOf(path));
    void this.follow([path]);
  }

  private mayHideLink(kind: number, path: string): boolean {
    if (this.knowsInodes) return false;
    if (kind & IN.ISDIR && kind & ARRIVALS) return true;
    return (kind & (IN.DELETE | IN.MOVED_TO)) !== 0 && this.arrivals.has(path);
  }

  /** Watches folders and all within them, under the paths that they have. Each is watched before it is listed. */
  private async follow(folders: string[]): Promise<void> {
    const given = new Set(folders);
    try {
      for (let level = folders; level.length > 0; ) {
        const watched = await this.inotify.watch(level.map(inSandbox));
        level = watched
          .flatMap((whole) => recordPathOf(whole) ?? [])
          .flatMap(foldersIn)
          .filter((path) => !given.has(path) && !READ_ONLY.has(path));
      }
    } catch {
      this.close();
    }
  }

  /** Throws unless a write in each saved folder is reported. The files leave no trace where a scan looks. */
  private async probe(): Promise<void> {
    for (const folder of await this.inotify.watch(Object.values(SAVED_FOLDERS)))
      if (!(await this.hearsOf(fs.openSync(folder, O_TMPFILE | fs.constants.O_WRONLY, 0o600)))) this.close();
    if (hasMachine && this.isSure) {
      await this.inotify.watch([inSandbox(UNDER_PROC)]);
      this.seesSystem = await this.hearsOf(fs.openSync(toWrite(`${UNDER_PROC}/probe`), 'w'));
    }
    if (!this.isSure) throw new Error('Writes are not reported.');
  }

  /** Whether each kind of change to an open file is reported. It closes the file. */
  private async hearsOf(descriptor: number): Promise<boolean> {
    const inode = fs.fstatSync(descriptor).ino >>> 0;
    const changes = [
      () => fs.writeSync(descriptor, 'probe'),
      () => fs.fchmodSync(descriptor, 0o400),
      () => fs.closeSync(descriptor),
    ];
    let isHeard = true;
    await this.takeSuspects();
    for (const change of changes) {
      change();
      const { paths, inodes } = await this.takeSuspects();
      isHeard &&= paths.size > 0 && (!this.knowsInodes || inodes.has(inode));
    }
    return isHeard;
  }

  private async takeSuspects(): Promise<Suspects> {
    await this.inotify.catchUp().catch(() => this.close());
    const { suspects } = this;
    this.suspects = noSuspects();
    return suspects;
  }
}

function noSuspects(): Suspects {
  return { paths: new Set(), folders: new Set(), inodes: new Set(), roots: new Set() };
}

function allowedWatches(): number {
  const isLocal = (path: string): boolean => LOCAL_FILE_SYSTEMS.includes(fs.statfsSync(path).type);
  if (!WRITABLE_MOUNTS.every(isLocal) || !areSavedFoldersSealed()) return 0;
  return Number(fs.readFileSync('/proc/sys/fs/inotify/max_user_watches', 'utf8')) * SHARE_OF_WATCHES;
}

function foldersIn(path: string): string[] {
  const entries = unlessGone(() => fs.readdirSync(onDisk(path), { encoding: 'latin1', withFileTypes: true }));
  return (entries ?? []).filter((entry) => entry.isDirectory()).map(({ name }) => `${path}/${name}`);
}

/** What processes have open or mapped, and so can change with no event. Gives nothing if some of it cannot be named. */
function heldPaths(): string[] | undefined {
  const held = heldFiles()?.flatMap(({ path, isMisnamed }) => {
    const saved = recordPathOfAgents(path);
    return saved === undefined ? [] : [{ saved, isMisnamed }];
  });
  return held?.some(({ isMisnamed }) => isMisnamed) ? undefined : held?.map(({ saved }) => saved);
}
