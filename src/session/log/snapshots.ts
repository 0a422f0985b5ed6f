// A session as it stood at an earlier point, at a cost that does not grow with its log.

import type { Sql } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import type { HeldHand } from '../held-hand.js';
import type { Draft } from '../rules/draft.js';
import { type SessionDefinition, type SessionHead, skillsOf } from '../session.js';
import { fold, initialState, type SessionState } from '../state/state.js';
import { logPiecesOf, selectPage } from './event-rows.js';

/** Events from one snapshot to the next. */
const INTERVAL = 500;

/** Stores the fold at each interval that a draft completes. Snapshots only save time: any may be missing. */
export async function saveSnapshots(sql: Sql, { base, appended }: Draft): Promise<void> {
  const isDue = ({ position }: { position: number }): boolean => (position + 1) % INTERVAL === 0;
  if (!appended.some(isDue)) return;
  let { state } = base;
  for (const event of appended) {
    state = fold(state, event);
    if (!isDue(event)) continue;
    const row = { segment_id: base.id, position: event.position, state: JSON.stringify(state) };
    await sql
      .insertInto('snapshots')
      .values({ workspace_id: base.workspaceId, ...row })
      .execute();
  }
}

/** Keeps the definition that a draft's events replace, since those say only what it became. */
export async function savePastDefinition(sql: Sql, { base, definition, appended }: Draft): Promise<void> {
  if (definition === base.definition || appended.length === 0) return;
  const row = { session_id: base.id, to_position: base.state.length, body: JSON.stringify(base.definition) };
  await sql
    .insertInto('past_definitions')
    .values({ workspace_id: base.workspaceId, ...row })
    .execute();
}

/** The fold of a log's first `length` events. */
export async function stateAt(sql: Sql, head: SessionHead, length: number): Promise<SessionState> {
  if (length >= head.state.length) return head.state;
  let state = (await lastSnapshot(sql, head, length)) ?? initialState(head.createdAt);
  for (let more = true; more; ) {
    const page = await selectPage(sql, head, { from: state.length, to: length }, INTERVAL);
    state = page.events.reduce(fold, state);
    more = page.more;
  }
  return state;
}

/** Gives a fork the definitions that the events before its `point` had, which must outlive its parent. */
export async function inheritDefinitions(sql: Sql, point: SessionHead, forkId: string): Promise<void> {
  const { id, workspaceId, definition, state } = point;
  const earlier = sql
    .selectFrom('past_definitions')
    .select(({ val, cast }) => [
      'workspace_id',
      cast(val(forkId), 'text').as('session_id'),
      'to_position',
      'body',
    ])
    .where('session_id', '=', id)
    .where('to_position', '<', state.length);
  await sql
    .insertInto('past_definitions')
    .columns(['workspace_id', 'session_id', 'to_position', 'body'])
    .expression(earlier)
    .execute();
  const last = { session_id: forkId, to_position: state.length, body: JSON.stringify(definition) };
  await sql
    .insertInto('past_definitions')
    .values({ workspace_id: workspaceId, ...last })
    .execute();
}

/** At an event that a fork inherited, the hands are its own copies, since its parent's may be gone. */
export async function definitionAt(sql: Sql, head: SessionHead, length: number): Promise<SessionDefinition> {
  const past = await storedDefinition(sql, head, length);
  if (length > head.tailStart) return past;
  const [main, ...others] = (await storedDefinition(sql, head, head.tailStart + 1)).hands;
  const asThen = (hand: HeldHand): HeldHand => ({
    ...hand,
    recipe: { ...hand.recipe, skills: skillsOf(past) },
  });
  const held = others.filter(({ name }) => past.hands.some((hand) => hand.name === name));
  return { ...past, hands: [asThen(main), ...held.map(asThen)] };
}

async function storedDefinition(sql: Sql, head: SessionHead, length: number): Promise<SessionDefinition> {
  const row = await sql
    .selectFrom('past_definitions')
    .select('body')
    .where('session_id', '=', head.id)
    .where('to_position', '>=', length)
    .orderBy('to_position')
    .limit(1)
    .executeTakeFirst();
  return row ? fromJson<SessionDefinition>(row.body) : head.definition;
}

async function lastSnapshot(sql: Sql, head: SessionHead, length: number): Promise<SessionState | undefined> {
  for (const piece of await logPiecesOf(sql, head, { from: 0, to: length, order: 'desc' })) {
    const row = await sql
      .selectFrom('snapshots')
      .select('state')
      .where('segment_id', '=', piece.segment_id)
      .where('position', '<', piece.to_position)
      .orderBy('position', 'desc')
      .limit(1)
      .executeTakeFirst();
    if (row) return fromJson<SessionState>(row.state);
  }
  return undefined;
}
