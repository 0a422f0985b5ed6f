// Where a hand's files start in a session's log: before its first call, and after its repositories and its setup.

import type { Logged, LoggedEvent } from '../../../session/events.js';
import { type HeldHand, startsWithFiles } from '../../../session/held-hand.js';
import { searchLog } from '../../../session/log/search.js';
import { stateAt } from '../../../session/log/snapshots.js';
import type { SessionHead } from '../../../session/session.js';
import { useOf } from '../../../session/state/hand-use.js';
import type { Sql } from '../../../store/database.js';

const PAGE = 50;

export interface Start {
  /** The position from which the session has held this hand under its name. */
  heldFrom: number;
  /** The record of the checkpoint. With none, the hand began empty, or has saved nothing yet. */
  record?: Logged<'hand.checkpoint'>;
  /** Set if no checkpoint was taken before the first call, so that this one holds that call's changes. */
  isLate?: boolean;
}

/** `hand` is as the session held it at `position`. */
export async function startOf(sql: Sql, head: SessionHead, hand: HeldHand, position: number): Promise<Start> {
  const first = async (
    type: 'hand.attached' | 'hand.checkpoint',
    slice: { from: number; to: number },
    order: 'asc' | 'desc',
  ): Promise<LoggedEvent | undefined> => {
    for (let { from, to } = slice, more = true; more; ) {
      const page = await searchLog(sql, head, { from, to, order, types: [type], limit: PAGE });
      for (const event of page.events) {
        if ('hand' in event && event.hand === hand.name) return event;
        [from, to] = order === 'asc' ? [event.position + 1, to] : [from, event.position];
      }
      more = page.more;
    }
    return undefined;
  };
  const attached = await first('hand.attached', { from: 0, to: position + 1 }, 'desc');
  const heldFrom = attached?.position ?? 0;
  const record = await first('hand.checkpoint', { from: heldFrom, to: head.state.length }, 'asc');
  if (record?.type !== 'hand.checkpoint') return { heldFrom };
  const { threads } = await stateAt(sql, head, record.position);
  const followsCall = Object.values(threads).some((thread) => useOf(thread, hand.name).unsaved.length > 0);
  if (record.calls.length === 0 && !followsCall) return { heldFrom, record };
  return startsWithFiles(hand.recipe) ? { heldFrom, record, isLate: true } : { heldFrom };
}
