import { eachObject, type ObjectStore } from '../../hands/checkpoint/objects.js';
import { ReachableObjects } from '../../hands/checkpoint/reachable-objects.js';
import { DamagedError, someOf } from '../../store/damage.js';
import type { ArchiveEntry } from './archive.js';
import type { HandEntry } from './incoming-hands.js';

const ADVICE = 'Store the same bytes again, or export the session once its next sandbox has saved the rest.';

/** The objects that some hands' checkpoints hold, each once, and each before any tree that names it. */
export class OutgoingFiles {
  private constructor(
    private readonly store: ObjectStore,
    private readonly reach: ReachableObjects,
    /** With the checkpoints that travel. */
    readonly hands: HandEntry[],
  ) {}

  /** Damage to a hand's latest checkpoint is an error. An earlier one that is hurt stays behind, and its hand says so. */
  static async of(store: ObjectStore, hands: HandEntry[]): Promise<OutgoingFiles> {
    const reachOf = (some: HandEntry[]): Promise<ReachableObjects> =>
      ReachableObjects.of(
        store,
        some.flatMap(({ checkpoints }) => checkpoints),
      );
    const reach = await (await reachOf(hands)).verify();
    if (reach.damaged.size === 0) return new OutgoingFiles(store, reach, hands);
    const sound: HandEntry[] = [];
    for (const hand of hands) {
      const checkpoints: HandEntry['checkpoints'] = [];
      const damaged = new Set<string>();
      for (const checkpoint of hand.checkpoints) {
        const lost = await reach.lostFrom(checkpoint.root);
        if (lost.length === 0) checkpoints.push(checkpoint);
        else if (checkpoint.replaced_at === null)
          throw new DamagedError(`${someOf(lost)} on the hand ${hand.name}`, ADVICE);
        for (const path of lost) damaged.add(path);
      }
      sound.push({ ...hand, checkpoints, damaged: someOf([...damaged]) || undefined });
    }
    return new OutgoingFiles(store, await reachOf(sound), sound);
  }

  get hashes(): string[] {
    return [...this.reach.chunks, ...this.reach.pages];
  }

  async *entries(): AsyncGenerator<ArchiveEntry> {
    for (const [folder, hashes] of Object.entries({ chunks: this.reach.chunks, trees: this.reach.pages })) {
      for await (const [hash, bytes] of eachObject(this.store, [...hashes])) {
        if (!bytes) throw new DamagedError('a file');
        yield [`${folder}/${hash}`, bytes];
      }
    }
  }
}
