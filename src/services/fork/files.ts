// Which checkpoints hold the files of a point: the changes of every call that had its result, and of no other.

import { DeadlineError, withDeadline } from '../../base/deadline.js';
import { type Logged, type LoggedEvent, unsavedKey } from '../../session/events.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import { unsavedCalls } from '../../session/state/hand-use.js';
import { hasWork, type SessionState } from '../../session/state/state.js';
import { ApiError, invalid } from '../../wire/errors.js';

const WAIT_SECONDS = 30;
const PAGE = 20;

type CheckpointRecord = Logged<'hand.checkpoint'>;

/** The records that come after a point, and yet are of calls before it. One that is being taken is waited for. */
export async function lateCheckpoints(
  log: SessionLog,
  point: SessionHead,
  calls = unsavedIn(point.state),
): Promise<CheckpointRecord[]> {
  if (calls.length === 0) return [];
  const from = Math.min(...(await log.findEvents(point, calls)).map(({ position }) => position));
  try {
    return await withDeadline(WAIT_SECONDS, new AbortController().signal, (signal) =>
      log.until(point.id, { workspaceId: point.workspaceId }, signal, (head) =>
        search(log, head, from, calls),
      ),
    );
  } catch (error) {
    if (!(error instanceof DeadlineError)) throw error;
    throw new ApiError(409, 'The files of this point are still being checkpointed. Try again shortly.');
  }
}

/** Gives nothing while the answer is yet to be logged. */
async function search(
  log: SessionLog,
  head: SessionHead,
  start: number,
  calls: string[],
): Promise<CheckpointRecord[] | undefined> {
  const records: LoggedEvent[] = [];
  for (let more = true; more; ) {
    const from = (records.at(-1)?.position ?? start) + 1;
    const page = await log.search(head, { from, types: ['hand.checkpoint', 'hand.advice'], limit: PAGE });
    records.push(...page.events);
    const { exact, missing } = coverOf(calls, records);
    if (missing.length === 0) return exact;
    more = page.more && missing.some((id) => !isCovered(id, records));
  }
  const { missing } = coverOf(calls, records);
  const failed = records.some(({ key }) => missing.some((id) => key === unsavedKey(id)));
  const unsaved = unsavedIn(head.state);
  if (hasWork(head.state) && !failed && missing.every((id) => unsaved.includes(id))) return undefined;
  throw invalid(
    `event_id: The files of this point were never saved: no checkpoint was taken just after ${missing.join(', ')}. Fork at another event`,
    'files_not_saved',
  );
}

function coverOf(calls: string[], records: LoggedEvent[]): { exact: CheckpointRecord[]; missing: string[] } {
  const exact = records
    .filter((record) => record.type === 'hand.checkpoint')
    .filter((record) => record.calls.every((id) => calls.includes(id)) && record.calls.length > 0);
  return { exact, missing: calls.filter((id) => !isCovered(id, exact) && !wasLost(id, records)) };
}

function isCovered(callId: string, records: LoggedEvent[]): boolean {
  return records.some((record) => record.type === 'hand.checkpoint' && record.calls.includes(callId));
}

/** A call that went down with its sandbox left no files, and its own result says so. Its advice has no text. */
function wasLost(callId: string, records: LoggedEvent[]): boolean {
  return records.some(
    (record) => record.type === 'hand.advice' && record.key === unsavedKey(callId) && !record.text,
  );
}

function unsavedIn({ threads }: SessionState): string[] {
  return Object.values(threads).flatMap(unsavedCalls);
}
