import { ChangeWatcher } from './change-watcher.js';
import { type Conditions, Scan, type ScanIndex } from './scan.js';

/** With fewer files and folders, a walk costs about what it does to start watching. */
const WATCHED_FROM = 2000;
/** What keeps folders from being watched seldom passes quickly. */
const WALKS_BETWEEN_TRIES = 8;

/** Scans only the paths that a watcher names. Where there is no watcher, or any doubt, it walks through everything. */
export class Scanner {
  /** The watcher knows what has happened since that index was made. */
  private watched: { watcher: ChangeWatcher; index: ScanIndex } | undefined;
  private walksUntilTry = 0;

  /** `isStill` says whether nothing can have written since this was called. */
  async scan(before: ScanIndex, conditions: Conditions, isStill: () => boolean): Promise<Scan> {
    const partial = await this.scanSuspects(before, conditions, isStill);
    if (partial) return partial;

    const scan = await Scan.ofEverything(before, conditions);
    const { index, isTooDeep } = scan;
    if (index.top.count < WATCHED_FROM || isTooDeep || !isStill() || this.walksUntilTry-- > 0) return scan;
    const watcher = await ChangeWatcher.start(index.top);
    if (!watcher) this.walksUntilTry = WALKS_BETWEEN_TRIES;
    else if (isStill()) this.keep(watcher, index);
    else watcher.close();
    return scan;
  }

  private async scanSuspects(
    before: ScanIndex,
    conditions: Conditions,
    isStill: () => boolean,
  ): Promise<Scan | undefined> {
    if (!this.watched) return undefined;
    const { watcher, index } = this.watched;
    this.watched = undefined;
    let scan: Scan | undefined;
    try {
      const suspects = index === before ? await watcher.beginScan() : undefined;
      if (!suspects) return undefined;
      scan = await Scan.ofSuspects(suspects, before, conditions);
      if (!scan) return undefined;
      // A file may have gained or lost a name between the looks at two of its others.
      if (!isStill()) watcher.suspectInodes(scan.linked);
      await watcher.endScan(isStill());
      return scan;
    } finally {
      if (scan) this.keep(watcher, scan.index);
      else watcher.close();
    }
  }

  private keep(watcher: ChangeWatcher, index: ScanIndex): void {
    this.watched?.watcher.close();
    this.watched = { watcher, index };
  }
}
