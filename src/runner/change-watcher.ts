// Says which paths may have changed since the last scan, or that it cannot be sure.
//
// The kernel reports a write under the name that the writer used, and says nothing to the folders of the file's other
// names. So a name that came and went unseen could have been a hard link to any file. The rules below follow from that.

import { closeSync, constants, openSync, readFileSync, statfsSync, writeSync } from 'node:fs';
import { type FileEvent, IN, Inotify } from './inotify.js';
import { heldFiles } from './jobs.js';
import type { Listing } from './listing.js';
import { areSavedFoldersSealed } from './mount-points.js';
import { inSandbox, recordPathOf } from './paths.js';
import { SAVED_FOLDERS } from './protocol.js';

/** ext4, XFS, Btrfs, F2FS, ZFS and tmpfs. Others, such as network mounts, can change without this kernel's knowing. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0xf2f52010, 0x2fc12fc1, 0x01021994];
/** All sandboxes, and the programs in them, draw on the watches of one user of the host. */
const SHARE_OF_WATCHES = 1 / 4;
const O_TMPFILE = 0o20000000 | constants.O_DIRECTORY;

export class ChangeWatcher {
  private touched = new Set<string>();
  /** The names that have been given to a file that no scan has seen under them. */
  private arrivals = new Set<string>();
  private arrivalsInScan = new Set<string>();
  private isSure = true;

  private constructor(private readonly inotify: Inotify) {}

  /** Nothing may write from the start of the walk that made `top` until this resolves. Gives nothing if it cannot watch. */
  static async start(top: Listing): Promise<ChangeWatcher | undefined> {
    let inotify: Inotify | undefined;
    try {
      const folders = [...top.folders()].map(inSandbox);
      if (!canWatch(folders.length) || !heldPaths()) return undefined;
      inotify = new Inotify(folders);
      await probe(inotify);
      return new ChangeWatcher(inotify);
    } catch {
      inotify?.close();
      return undefined;
    }
  }

  /** Every path that a scan must look at. Once this has given nothing, the watcher is of no more use. */
  async beginScan(): Promise<string[] | undefined> {
    // Asked first, so that a file is either still held, or its closing is among the events.
    const held = heldPaths();
    await this.catchUp();
    if (!held || !this.isSure) return undefined;
    const { touched } = this;
    this.touched = new Set();
    this.arrivalsInScan = new Set();
    return [...touched, ...held];
  }

  /** The scan has seen the earlier arrivals, unless one went before it got there. */
  async endScan(): Promise<void> {
    if (this.arrivals.size > 0) await this.catchUp();
    this.arrivals = new Set(this.arrivalsInScan);
  }

  close(): void {
    this.inotify.close();
  }

  private async catchUp(): Promise<void> {
    try {
      for (const event of await this.inotify.read()) this.note(event);
    } catch {
      this.isSure = false;
    }
  }

  private note({ kind, path: whole }: FileEvent): void {
    const path = recordPathOf(whole);
    const isArrival = kind & (IN.CREATE | IN.MOVED_TO);
    if (
      path === undefined ||
      kind & (IN.Q_OVERFLOW | IN.UNMOUNT) ||
      // Nothing was watching what happened in a new folder, and a moved one reports under its old path.
      (isArrival && kind & IN.ISDIR) ||
      (kind & (IN.DELETE | IN.MOVED_TO) && this.arrivals.has(path))
    ) {
      this.isSure = false;
      return;
    }
    this.touched.add(path);
    if (isArrival) for (const names of [this.arrivals, this.arrivalsInScan]) names.add(path);
  }
}

function canWatch(folders: number): boolean {
  const watches = Number(readFileSync('/proc/sys/fs/inotify/max_user_watches', 'utf8'));
  return (
    folders <= watches * SHARE_OF_WATCHES &&
    Object.values(SAVED_FOLDERS).every((path) => LOCAL_FILE_SYSTEMS.includes(statfsSync(path).type)) &&
    areSavedFoldersSealed()
  );
}

/** Throws unless a write in each saved folder is reported. The file has no name, so it leaves no trace. */
async function probe(inotify: Inotify): Promise<void> {
  await inotify.read();
  for (const folder of Object.values(SAVED_FOLDERS)) {
    const descriptor = openSync(folder, O_TMPFILE | constants.O_WRONLY, 0o600);
    try {
      writeSync(descriptor, 'probe');
    } finally {
      closeSync(descriptor);
    }
    const kinds = (await inotify.read()).map(({ kind }) => kind);
    if (!kinds.includes(IN.MODIFY) || !kinds.includes(IN.CLOSE_WRITE))
      throw new Error(`Writes in ${folder} are not reported.`);
  }
}

/** What processes have open or mapped, and so can change with no event. Gives nothing if some of it cannot be named. */
function heldPaths(): string[] | undefined {
  const held = heldFiles()?.flatMap(({ path, isMisnamed }) => {
    const saved = recordPathOf(path);
    return saved === undefined ? [] : [{ saved, isMisnamed }];
  });
  return held?.some(({ isMisnamed }) => isMisnamed) ? undefined : held?.map(({ saved }) => saved);
}
