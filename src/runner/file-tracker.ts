import { deserialize, serialize } from 'node:v8';
import { handoverWith, isResumed, takeInheritedIndex } from './handover.js';
import { mappedInodes, runningJobs } from './jobs.js';
import { Listing, type PackedListing } from './listing.js';
import { decodeRecords, encodeRecords, type Framed } from './records.js';
import { restoreFiles } from './restore.js';
import { NO_FILES, type ScanIndex } from './scan.js';
import { Scanner } from './scanner.js';
import type { WriteGate } from './write-gate.js';

/** Less than either of these is restored into a spare sooner than a new sandbox starts. */
const WORTH_KEEPING = { count: 1000, bytes: 32 * 2 ** 20 };

/** What the next runner needs, to go on from the same folders. */
interface Memory extends Omit<ScanIndex, 'top'> {
  root: string | null;
  top: PackedListing;
  links: Map<number, string>;
}

/** The runner's half of checkpoints. It remembers how the files looked at the last one, which it knows by its root. */
export class FileTracker {
  /** A sandbox that has had nothing restored or saved has no root. */
  private saved: { root: string | null; index: Promise<ScanIndex> };
  private readonly scanner = new Scanner();
  private links = new Map<number, string>();
  private scanned: ScanIndex | undefined;

  constructor(
    private readonly writers: WriteGate,
    private readonly saveNotes: () => void,
  ) {
    this.saved = { root: null, index: isResumed ? Promise.resolve(NO_FILES) : this.adopt() };
  }

  /** What has changed since `base`; or everything, if that is not the checkpoint that this runner remembers. */
  scan(base: string | null, allowed: string[]): AsyncIterable<Buffer> {
    return encodeRecords(this.changesSince(base, allowed));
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
    const { links, fingerprints } = await restoreFiles(decodeRecords(stream, JSON.parse));
    this.links = links;
    this.saved = { root, index: this.adopt(fingerprints) };
    await this.saved.index;
  }

  /** Empty, if the files are not worth keeping. */
  async handover(): Promise<Buffer> {
    const { root } = this.saved;
    const { top, ...index } = await this.saved.index;
    if (top.count < WORTH_KEEPING.count && top.bytes < WORTH_KEEPING.bytes) return Buffer.alloc(0);
    return handoverWith(serialize({ ...index, root, top: top.pack(), links: this.links } satisfies Memory));
  }

  /** No call may change a file before the first index is taken. */
  async ready(): Promise<void> {
    await this.saved.index;
  }

  /**
   * The result is the files as they were at one moment. Most is sent while the sandbox works on. If anything may have
   * written meanwhile, all is then paused, and what has changed since is sent too.
   */
  private async *changesSince(base: string | null, allowed: string[]): AsyncGenerator<Framed> {
    this.recall();
    const { writers, links, scanner, saved } = this;
    const known = saved.root === base;
    if (!known) yield [{ type: 'reset' }];
    const before = known ? await saved.index : NO_FILES;
    const stored = (allowed.includes('kept') ? before : NO_FILES).fingerprints;
    this.saveNotes();
    // Asked first, so that the scan sees all that a job wrote before it ended.
    const isStill = this.stillness();
    const atRest = isStill();
    const mapped = atRest ? undefined : mappedInodes();
    let scan = await scanner.scan(before, { atRest, isRough: !atRest, mapped }, isStill);
    yield* scan.records(links, stored);

    if (!scan.foundChanges) {
      // The server does not confirm a scan that is empty.
      if (known) saved.index = Promise.resolve(scan.index);
    } else if (!isStill()) {
      const pause = await writers.pause();
      try {
        this.saveNotes();
        scan = await scanner.scan(scan.index, { mapped: mappedInodes() }, () => true);
        for await (const record of scan.records(links, stored)) {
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

  /** No command waits for this. The first scan compares every file with that index, so it finds all that happened meanwhile. */
  private recall(): void {
    const inherited = takeInheritedIndex();
    if (!inherited) return;
    const { root, top, links, ...index }: Memory = deserialize(inherited);
    this.links = links;
    this.saved = { root, index: Promise.resolve({ ...index, top: Listing.unpack(top) }) };
  }

  private async adopt(fingerprints = NO_FILES.fingerprints): Promise<ScanIndex> {
    return (await this.scanner.scan({ ...NO_FILES, fingerprints }, {}, this.stillness())).adopt();
  }

  /** Gives a test of whether nothing runs now, and no call has begun to write since. */
  private stillness(): () => boolean {
    const { writers } = this;
    const { turns } = writers;
    const atRest = writers.isIdle && runningJobs().length === 0;
    return () => atRest && writers.turns === turns;
  }
}
