import { type HeldHand, isDisposable } from '../session/held-hand.js';
import type { Database, Sql } from '../store/database.js';
import type { HandEnds } from './hand-records.js';
import { COPY_PREFIX, copyHand, type HolderRef, latestCheckpoints, releaseHands } from './hand-rows.js';

/** The copies of a session's hands that its grader inspects. A session has one set at a time. */
export class DisposableHands {
  constructor(
    private readonly database: Database,
    private readonly destroy: HandEnds['destroy'],
  ) {}

  /** Makes those that are missing, each from its original's latest checkpoint, and ends any that a crash left. */
  async make(session: HolderRef, hands: HeldHand[]): Promise<void> {
    const ended = await this.database.write(async (sql) => {
      const stale = await release(sql, session, (id) => !hands.some((hand) => hand.id === id));
      const [held, latest] = [await copiesOf(sql, session), await latestCheckpoints(sql, session.id)];
      for (const copy of hands) {
        if (!isDisposable(copy) || held.some(({ hand_id }) => hand_id === copy.id)) continue;
        const from = { handId: copy.copyOf, checkpointId: new Map(Object.entries(latest)).get(copy.name) };
        await copyHand(sql, session, { ...copy, name: COPY_PREFIX + copy.name }, from);
      }
      return stale;
    });
    await this.destroy(ended);
  }

  async discard(session: HolderRef, hands: HeldHand[]): Promise<void> {
    const isOne = (id: string): boolean => hands.some((hand) => hand.id === id);
    await this.destroy(await this.database.write((sql) => release(sql, session, isOne)));
  }
}

function copiesOf(sql: Sql, session: HolderRef): Promise<{ name: string; hand_id: string }[]> {
  const rows = sql
    .selectFrom('session_hands')
    .select(['name', 'hand_id'])
    .where('session_id', '=', session.id);
  return rows.where('name', 'like', `${COPY_PREFIX}%`).execute();
}

async function release(sql: Sql, session: HolderRef, isDone: (id: string) => boolean): Promise<string[]> {
  const released: string[] = [];
  for (const { name, hand_id } of await copiesOf(sql, session))
    if (isDone(hand_id)) released.push(...(await releaseHands(sql, session.id, name)));
  return released;
}
