import { traitsOf } from '../session/held-hand.js';
import { awaitedCalls } from '../session/rules/turns.js';
import type { SessionHead } from '../session/session.js';
import { attentionOf } from '../session/state/attention.js';
import { isAtBudget } from '../session/state/budget.js';
import { awaitsClient } from '../session/state/open-calls.js';
import { roleOf } from '../session/state/roles.js';
import { hasWork, threadOf } from '../session/state/state.js';
import type { Diagnosis, HandPreparation, LastError, Wait } from '../wire/diagnosis.js';

/** What only the server that runs a session knows of it. */
export interface Observed {
  held: boolean;
  failure?: LastError;
  /** The name of a hand that waits for room for a sandbox. */
  waitsForRoom?: string;
}

export function diagnose(head: SessionHead, observed: Observed): Diagnosis {
  const { state } = head;
  const threadId = foremost(head);
  const wait = waitOf(head, threadId, observed);
  const waiting_on =
    wait && threadId !== head.definition.primaryThreadId ? { ...wait, session_thread_id: threadId } : wait;
  const errors: Diagnosis['errors'] = { ...state.faults, queue: observed.failure };
  return {
    type: 'session_diagnosis',
    session_id: head.id,
    status: state.status,
    attention: attentionOf(head),
    waiting_on,
    ...(head.limit?.is_reached && { spend_limit: head.limit }),
    awaited_event_ids: awaitedCalls(state),
    since: (hasWork(state) && threadOf(state, threadId).steppedAt) || state.statusSince,
    preparing: preparationsIn(head),
    last_error: (waiting_on && errors[waiting_on.part]) ?? null,
    errors,
  };
}

function preparationsIn({ state }: SessionHead): HandPreparation[] {
  const byHand = new Map<string, HandPreparation>();
  for (const { calls } of Object.values(state.threads).filter(hasWork))
    for (const { hand, preparation } of calls)
      if (hand !== undefined && preparation) byHand.set(hand, { hand, ...preparation });
  return [...byHand.values()].sort((a, b) => a.since.localeCompare(b.since));
}

/** The thread that holds the session up: an aide that the primary one waits for, or the one longest without a step. */
function foremost({ state, definition }: SessionHead): string {
  const threads = hasWork(state) ? Object.entries(state.threads) : [];
  const working = threads.filter(([, thread]) => hasWork(thread));
  const [slowest] = working.sort(([, a], [, b]) => (a.steppedAt ?? '').localeCompare(b.steppedAt ?? ''));
  return (threads.find(([, thread]) => roleOf(thread).isAide) ?? slowest)?.[0] ?? definition.primaryThreadId;
}

function waitOf(
  { state, definition, limit }: SessionHead,
  threadId: string,
  { held, waitsForRoom }: Observed,
): Wait | null {
  if (state.status === 'terminated') return null;
  const { calls, request, retryAt, hands } = threadOf(state, threadId);
  const ids = (some: typeof calls): string[] => some.map(({ id }) => id);
  const awaited = hasWork(state) ? ids(calls.filter(awaitsClient)) : awaitedCalls(state);
  const started = calls.filter(({ generation }) => generation !== undefined);
  const otherwise = limit?.is_reached ? 'spend_limit' : 'message';
  const client: Wait =
    awaited.length > 0
      ? { part: 'client', reason: 'answers', event_ids: awaited }
      : { part: 'client', reason: isAtBudget({ state, definition }) ? 'budget' : otherwise };
  const [unsaved] = Object.entries(hands).find(([, use]) => use.unsaved.length > 0) ?? [];
  const due = calls.find((call) => call.runsOn === 'hand' && call.permission === 'allow');

  if (!hasWork(state)) return client;
  if (!held) return { part: 'queue', reason: 'harness' };
  if (retryAt !== null) return { part: 'model', reason: 'retry', retry_at: retryAt };
  if (request !== null) return { part: 'model', reason: 'response' };
  if (started[0]) return { part: 'hand', name: started[0].hand, reason: 'call', event_ids: ids(started) };
  const sent = calls.filter((call) => call.started && !awaitsClient(call));
  if (sent[0]) return { part: 'hand', name: sent[0].runsOn, reason: 'call', event_ids: ids(sent) };
  if (waitsForRoom) return { part: 'hand', name: waitsForRoom, reason: 'room' };
  if (unsaved) return { part: 'hand', name: unsaved, reason: 'checkpoint' };
  if (due?.preparation)
    return { part: 'hand', name: due.hand, reason: due.preparation.step === 'room' ? 'room' : 'sandbox' };
  if (due) {
    const isRemote = definition.hands.some(
      ({ name, recipe }) => name === due.hand && traitsOf(recipe).runsOn !== 'sandbox',
    );
    return { part: 'hand', name: due.hand, reason: isRemote ? 'worker' : 'sandbox' };
  }
  return awaited.length > 0 ? client : { part: 'harness', reason: 'step' };
}
