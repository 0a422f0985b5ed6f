// An agent goes on without a repository that could not be cloned, but its work is then not that of the case.

import { readHand } from '../../hands/hand-rows.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import type { Sql } from '../../store/database.js';

const isOfRepository = ({ type }: { type: string }): boolean => type.startsWith('repository_');

export async function cloneFailure(log: SessionLog, head: SessionHead): Promise<string | undefined> {
  const { events } = await log.search(head, {
    threadId: head.definition.primaryThreadId,
    from: head.tailStart,
    types: ['session.error'],
    order: 'asc',
    limit: 100,
  });
  const errors = events.flatMap((event) => (event.type === 'session.error' ? event.error : []));
  return errors.find(isOfRepository)?.message;
}

/** For a session that was only visited, since a visit logs nothing. */
export async function cloneFailureInHands(
  sql: Sql,
  { definition }: SessionHead,
): Promise<string | undefined> {
  const hands = await Promise.all(definition.hands.map(({ id }) => readHand(sql, id)));
  return hands.flatMap(({ problems }) => problems).find(isOfRepository)?.message;
}
