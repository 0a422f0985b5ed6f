import { mappedInodes, runningJobs } from './jobs.js';
import { decodeRecords, encodeRecords, type Framed } from './records.js';
import { restoreFiles } from './restore.js';
import { Scan, type ScanIndex } from './scan.js';
import type { WriteGate } from './write-gate.js';

/** The runner's half of checkpoints. It remembers how the files looked at the last one, which it knows by its root. */
export class FileTracker {
  /** A sandbox that has had nothing restored or saved has no root. */
  private saved: { root: string | null; index: Promise<ScanIndex> } = {
    root: null,
    index: new Scan().adopt(),
  };
  private links = new Map<number, string>();
  private scanned: ScanIndex | undefined;

  constructor(
    private readonly writers: WriteGate,
    private readonly saveNotes: () => void,
  ) {}

  /** What has changed since `base`; or everything, if that is not the checkpoint that this runner remembers. */
  scan(base: string | null): AsyncIterable<Buffer> {
    return encodeRecords(this.changesSince(base));
  }

  /** The server has stored the last scan. */
  confirm(root: string | null): void {
    if (this.scanned) this.saved = { root, index: Promise.resolve(this.scanned) };
    this.scanned = undefined;
  }

  /** The sandbox was restored in part, so its files are those of no checkpoint. */
  forget(): void {
    this.saved = { ...this.saved, root: '' };
  }

  async restore(root: string, stream: AsyncIterable<Buffer>): Promise<void> {
    await this.saved.index;
    this.links = await restoreFiles(decodeRecords(stream, JSON.parse));
    this.saved = { root, index: new Scan().adopt() };
    await this.saved.index;
  }

  /** No call may change a file before the first index is taken. */
  async ready(): Promise<void> {
    await this.saved.index;
  }

  /**
   * The result is the files as they were at one moment. Most is sent while the sandbox works on. If anything may have
   * written meanwhile, all is then paused, and what has changed since is sent too.
   */
  private async *changesSince(base: string | null): AsyncGenerator<Framed> {
    const { writers, links } = this;
    const known = this.saved.root === base;
    if (!known) yield [{ type: 'reset' }];
    const before = known ? await this.saved.index : new Map();
    this.saveNotes();
    const { turns } = writers;
    // Asked first, so that the walk sees all that a job wrote before it ended.
    const atRest = writers.isIdle && runningJobs().length === 0;
    let scan = new Scan({ atRest, isRough: !atRest, mapped: atRest ? undefined : mappedInodes() });
    yield* scan.records(before, links);

    if (scan.foundChanges && !(atRest && writers.turns === turns)) {
      const pause = await writers.pause();
      try {
        this.saveNotes();
        const rough = scan.index;
        scan = new Scan({ mapped: mappedInodes() });
        for await (const record of scan.records(rough, links)) {
          pause.extend();
          yield record;
        }
        pause.extend();
      } finally {
        pause.end();
      }
    }
    this.scanned = scan.index;
    yield [{ type: 'end' }];
  }
}
