// One thread's part of the fold.

import { type ModelResponse, toolUses, wasCutShort } from '../../model/model.js';
import type { StopDetails, StopReason } from '../../wire/events.js';
import type { SessionStatus } from '../../wire/sessions.js';
import type { Timestamp } from '../../wire/time.js';
import {
  callIdOf,
  type FailedRequest,
  isCall,
  isResult,
  type Logged,
  type LoggedEvent,
  type ThreadOrigin,
  type Verdict,
} from '../events.js';
import { type HandUse, usesAfter } from './hand-use.js';
import { type OpenCall, openCall } from './open-calls.js';
import { roleOf } from './roles.js';
import { type TaskState, tasksAfter } from './tasks.js';
import { chargedFor, NOTHING_USED, timed, type UsageTotals } from './usage.js';

export interface ThreadState extends UsageTotals, TaskState {
  /** What it was opened for, and when. The primary thread has neither. */
  origin?: ThreadOrigin;
  openedAt?: Timestamp;
  /** The names of the only hands that it sees, if it was passed some. */
  passed?: string[];
  status: SessionStatus;
  /** The position at which the open turn started. A turn stays open while it waits for the client, or for a budget. */
  turn: number | null;
  /** Set if its model is not to be asked again in this turn. */
  hasYielded?: true;
  /** Its harness needs no event before this position, since a summary stands for those. */
  horizon: number;
  /** By name, those that it has called on. */
  hands: Record<string, HandUse>;
  /** Since it was last given a task: responses that called tools, and those in a row that were cut off with none. */
  rounds: number;
  cuts: number;
  /** When the user's message that the model has yet to respond to was taken up. */
  askedAt: Timestamp | null;
  /** When the thread last made a step. */
  steppedAt: Timestamp | null;
  /** The id of the start span of the model request in flight. */
  request: string | null;
  /** The digest of the system prompt and tools that were last logged. */
  inputs: string | null;
  /** What its system prompt says of the day and of who reads. */
  situation?: string;
  /** The hands that a person has been in since its model was last told. */
  visited?: string[];
  /** Model requests that have failed in a row, and when to try the next. */
  setbacks?: FailedRequest[];
  retryAt: Timestamp | null;
  /** The model that this turn has fallen back on. */
  fallback?: { model: string; makesRoom: boolean };
  /** Set if the model's last response was a refusal. */
  refusal: StopDetails | null;
  /** Set if its last turn ended with an error, until the next. */
  failed?: true;
  /** Set in a fork whose model was to speak next, until its first turn. */
  unfinished: boolean;
  /** A grader's: how many turns it has had, and what it said. */
  turns?: number;
  verdict?: Verdict;
}

export const NEW_THREAD: ThreadState = {
  ...NOTHING_USED,
  status: 'idle',
  turn: null,
  horizon: 0,
  calls: [],
  hands: {},
  rounds: 0,
  cuts: 0,
  askedAt: null,
  steppedAt: null,
  request: null,
  inputs: null,
  retryAt: null,
  refusal: null,
  unfinished: false,
};

type Server = Logged<'hand.served'>['by'];

/** The same object, if the event changes nothing. */
export function foldThread(thread: ThreadState, event: LoggedEvent, servedBy: Server): ThreadState {
  const [change, hands, charge] = [
    changeBy(thread, event, servedBy),
    usesAfter(thread, event),
    chargedFor(thread, event),
  ];
  const tasks = tasksAfter(thread, change?.calls ?? thread.calls, event);
  if (!change && !hands && !charge && !tasks) return thread;
  const at = event.processed_at;
  const time = change?.status && timed(thread, change.status === 'running', at);
  // Word of a wait does not end it.
  const steppedAt = event.type === 'call.preparing' ? thread.steppedAt : at;
  return { ...thread, ...change, ...tasks, ...charge, ...time, hands: hands ?? thread.hands, steppedAt };
}

function changeBy(
  thread: ThreadState,
  event: LoggedEvent,
  servedBy: Server,
): Partial<ThreadState> | undefined {
  const amend = (id: string, change: Partial<OpenCall>): Partial<ThreadState> => ({
    calls: thread.calls.map((call) => (call.id === id ? { ...call, ...change } : call)),
  });
  if (isCall(event)) return { calls: [...thread.calls, openCall(event, servedBy)] };
  if (isResult(event)) return { calls: thread.calls.filter(({ id }) => id !== callIdOf(event)) };
  switch (event.type) {
    case 'thread.opened':
      return { origin: event.origin, openedAt: event.processed_at, horizon: event.position };
    case 'thread.equipped':
      return { passed: event.hands };
    case 'session.thread_status_running':
      return becoming(thread, 'running');
    case 'session.thread_status_rescheduled':
      return becoming(thread, 'rescheduling');
    case 'session.thread_status_idle':
      return becoming(thread, 'idle', event.stop_reason);
    case 'session.thread_status_terminated':
      return becoming(thread, 'terminated');
    case 'thread.status':
      return becoming(thread, event.status, event.stop_reason);
    case 'turn.started':
      return {
        turn: event.position,
        hasYielded: undefined,
        setbacks: undefined,
        fallback: undefined,
        refusal: null,
        unfinished: false,
        ...(roleOf(thread).gives === 'verdict' && { turns: (thread.turns ?? 0) + 1 }),
      };
    case 'turn.yielded':
      return { hasYielded: true };
    case 'session.forked':
      return { unfinished: event.unfinished };
    case 'span.model_request_start':
      return { request: event.id };
    case 'span.model_request_end':
      return { request: null };
    case 'model.inputs':
      return { inputs: event.digest, situation: thread.situation ?? event.situation };
    case 'context.compacted':
      // The record of the inputs may now be out of sight, so the next request logs them again.
      return { horizon: Math.max(thread.horizon, Math.min(event.from, event.position)), inputs: null };
    case 'model.notice':
      return event.of_visits && { visited: undefined };
    case 'model.aside':
      return { setbacks: undefined };
    case 'model.retry':
      return { setbacks: (thread.setbacks ?? []).concat(event.after ?? []), retryAt: event.at };
    case 'model.fallback':
      return { fallback: { model: event.to, makesRoom: event.makes_room ?? false } };
    case 'model.response':
      return {
        setbacks: undefined,
        askedAt: null,
        refusal: event.response.refusal ?? null,
        ...progressOf(thread, event.response),
      };
    case 'user.message':
      return { rounds: 0, cuts: 0, askedAt: event.processed_at };
    case 'outcome.briefing':
      return { rounds: 0, cuts: 0 };
    case 'agent.thread_message_received':
      // A report is no new task. Otherwise a coordinator and its children could keep each other going for good.
      return { rounds: thread.origin ? 0 : thread.rounds, cuts: 0 };
    case 'outcome.verdict':
      return { verdict: event.verdict };
    case 'user.tool_confirmation':
      return amend(event.tool_use_id, { permission: event.result });
    case 'call.preparing':
      return amend(event.call_id, { preparation: event.preparation });
    case 'call.started': {
      const { call_id, generation, writes, note, restores_shell } = event;
      return amend(call_id, {
        generation,
        writes,
        note,
        restoresShell: restores_shell,
        preparation: undefined,
      });
    }
    case 'hand.shell_lost':
      return {
        calls: thread.calls.map((call) => (call.hand === event.hand ? { ...call, shellLost: true } : call)),
      };
    case 'call.sent':
      return amend(event.call_id, { started: true });
    default:
      return undefined;
  }
}

function becoming(thread: ThreadState, status: SessionStatus, stop?: StopReason): Partial<ThreadState> {
  if (status === 'rescheduling') return { status };
  const goesOn = status === 'running' || stop?.type === 'requires_action' || stop?.type === 'budget_reached';
  const failed = stop?.type === 'retries_exhausted' || undefined;
  return { status, retryAt: null, turn: goesOn ? thread.turn : null, failed };
}

function progressOf(
  { rounds, cuts }: ThreadState,
  response: ModelResponse,
): Pick<ThreadState, 'rounds' | 'cuts'> {
  if (toolUses(response).length > 0) return { rounds: rounds + 1, cuts: 0 };
  return { rounds, cuts: wasCutShort(response) ? cuts + 1 : 0 };
}
