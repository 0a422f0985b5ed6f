import type { HeldHand } from '../session/held-hand.js';
import type { Database, Sql } from '../store/database.js';
import { notFound } from '../wire/errors.js';
import type { Checkpoints } from './checkpoint/checkpoints.js';
import {
  copyHand,
  type HolderRef,
  holdHand,
  insertHand,
  latestCheckpoints,
  lockHand,
  releaseHands,
} from './hand-rows.js';

/** How sandboxes are ended, on whichever node runs them. */
export interface HandEnds {
  /** Of hands that have been deleted. */
  destroy(handIds: string[]): Promise<void>;
  /** Saves and ends those whose sessions are all over. */
  rest(hands: HeldHand[]): Promise<void>;
}

/** Which hands exist, and which sessions hold them. */
export class HandRecords {
  constructor(
    private readonly database: Database,
    private readonly checkpoints: Checkpoints,
    readonly ends: HandEnds,
  ) {}

  add(sql: Sql, session: HolderRef, hand: HeldHand): Promise<void> {
    return insertHand(sql, session, hand);
  }

  /** Has a session hold a hand that exists. */
  async attach(sql: Sql, session: HolderRef, hand: HeldHand): Promise<void> {
    if (!(await lockHand(sql, hand.id))) throw notFound('hand', hand.id);
    await holdHand(sql, session, hand);
  }

  copy(...given: Parameters<typeof copyHand>): Promise<void> {
    return copyHand(...given);
  }

  async latestCheckpoint({ id }: HeldHand): Promise<string | undefined> {
    return (await this.checkpoints.latest(id))?.id;
  }

  latestCheckpoints(sessionId: string): Promise<Record<string, string>> {
    return latestCheckpoints(this.database.read, sessionId);
  }

  /** Lets go of one of a session's hands, or all. Once that is committed, pass the result to `ends.destroy`. */
  release(sql: Sql, sessionId: string, name?: string): Promise<string[]> {
    return releaseHands(sql, sessionId, name);
  }
}
