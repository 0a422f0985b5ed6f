import { MAX_HANDS } from '../../wire/hands.js';
import type { SessionStatus } from '../../wire/sessions.js';
import { isFromFastClock, now, type Timestamp } from '../../wire/time.js';
import type { Fault, Logged, LoggedEvent } from '../events.js';
import { type Outcome, outcomesAfter } from './outcome-state.js';
import { openTasksOf } from './tasks.js';
import { foldThread, NEW_THREAD, type ThreadState } from './thread-state.js';
import { chargedFor, NOTHING_USED, timed, type UsageTotals } from './usage.js';
import { type Workflows, workflowsAfter } from './workflow-state.js';

/** Everything that is known about a session's progress. A pure fold of its log. */
export interface SessionState extends UsageTotals, Workflows {
  length: number;
  lastEventId: string | null;
  updatedAt: Timestamp;
  archivedAt: Timestamp | null;
  status: SessionStatus;
  statusSince: Timestamp;
  /** Whether a harness has made a request or a call since then. Any harness after that one takes over. */
  underway: boolean;
  /** The answers that its models have given. A state of format 1 has not counted them. */
  steps?: number;
  /** The last fault of each part. */
  faults: Partial<Record<Fault['part'], { message: string; at: Timestamp }>>;
  /** The checkpoint that was last logged for each hand, by the hand's name. */
  checkpoints: Record<string, string | null>;
  servedBy: Logged<'hand.served'>['by'];
  /** A thread that has closed is left to the log, and only its running time and the names of the hands that it used stay. */
  threads: Record<string, ThreadState>;
  closed: { seconds: number; hands: string[] };
  /** Messages between threads that are sent, and not yet taken up. */
  unread: { id: string; from: string; to: string }[];
  outcomes: Outcome[];
}

export function initialState(createdAt: Timestamp): SessionState {
  return {
    ...NOTHING_USED,
    length: 0,
    lastEventId: null,
    updatedAt: createdAt,
    archivedAt: null,
    status: 'idle',
    statusSince: createdAt,
    underway: false,
    faults: {},
    checkpoints: {},
    servedBy: 'server',
    threads: {},
    closed: { seconds: 0, hands: [] },
    unread: [],
    outcomes: [],
  };
}

export function fold(before: SessionState, event: LoggedEvent): SessionState {
  const state = baseFor(before, event);
  const thread = threadOf(state, event.thread_id);
  const stepped = foldThread(thread, event, state.servedBy);
  const threads = stepped === thread ? state.threads : { ...state.threads, [event.thread_id]: stepped };
  const at = event.processed_at;
  return {
    ...state,
    ...sessionChange(state, event),
    ...chargedFor(state, event),
    ...workflowsAfter(state, event),
    ...timed(
      state,
      Object.values(threads).some(({ status }) => status === 'running'),
      at,
    ),
    length: event.position + 1,
    lastEventId: event.id,
    updatedAt: at,
    outcomes: outcomesAfter(state.outcomes, event),
    threads,
  };
}

/** A few kinds of event change other threads than their own. */
function baseFor(state: SessionState, event: LoggedEvent): SessionState {
  switch (event.type) {
    case 'session.forked':
      return inherit(state, event.processed_at);
    case 'hand.released': {
      const threads = mapValues(state.threads, (thread) => ({
        ...thread,
        hands: without(thread.hands, event.hand),
      }));
      const closed = { ...state.closed, hands: state.closed.hands.filter((name) => name !== event.hand) };
      return { ...state, threads, closed, checkpoints: without(state.checkpoints, event.hand) };
    }
    case 'hand.served': {
      const threads = mapValues(
        state.threads,
        (thread): ThreadState => ({
          ...thread,
          calls: thread.calls.map((call) => (call.runsOn === 'worker' ? { ...call, runsOn: 'hand' } : call)),
        }),
      );
      return { ...state, threads, servedBy: event.by };
    }
    case 'visit.opened':
    case 'visit.closed': {
      // The primary thread may have had no event yet.
      const threads = mapValues(
        { ...state.threads, [event.thread_id]: threadOf(state, event.thread_id) },
        (thread) => ({
          ...thread,
          visited: [...new Set(thread.visited).add(event.hand)].slice(-MAX_HANDS),
        }),
      );
      return { ...state, threads };
    }
    case 'thread.closed':
      return {
        ...state,
        threads: without(state.threads, event.thread_id),
        closed: {
          seconds: state.closed.seconds + (event.resource?.stats?.active_seconds ?? 0),
          hands: [
            ...new Set([...state.closed.hands, ...Object.keys(threadOf(state, event.thread_id).hands)]),
          ],
        },
        unread: state.unread.filter(({ to }) => to !== event.thread_id),
      };
    default:
      return state;
  }
}

/** What a fork keeps: the conversations and their files. Usage, status, faults and sandboxes start afresh. */
function inherit(state: SessionState, at: Timestamp): SessionState {
  const { threads, checkpoints, unread, outcomes, workflows, unreported } = state;
  const inherited = mapValues(threads, (thread) => {
    const { origin, openedAt, passed, horizon, inputs, situation, visited, request, calls } = thread;
    const open = calls.map(({ id, name, runsOn, permission, task }) => ({
      id,
      name,
      runsOn,
      permission,
      task,
    }));
    return {
      ...NEW_THREAD,
      origin,
      openedAt,
      passed,
      horizon,
      inputs,
      situation,
      visited,
      request,
      calls: open,
      scripts: thread.scripts,
      news: thread.news,
    };
  });
  return { ...initialState(at), checkpoints, unread, outcomes, workflows, unreported, threads: inherited };
}

function sessionChange(state: SessionState, event: LoggedEvent): Partial<SessionState> | undefined {
  const become = (status: SessionStatus): Partial<SessionState> => ({
    status,
    statusSince: event.processed_at,
    underway: false,
  });
  switch (event.type) {
    case 'session.status_running':
      return become('running');
    case 'session.status_idle':
      return become('idle');
    case 'session.status_rescheduled':
      return become('rescheduling');
    case 'session.status_terminated':
      return become('terminated');
    case 'session.archived':
      return { ...become('terminated'), archivedAt: event.processed_at };
    case 'span.model_request_start':
    case 'call.started':
    case 'call.sent':
      return { underway: state.status === 'running' };
    case 'span.model_request_end':
      return event.is_error ? undefined : { steps: (state.steps ?? 0) + 1 };
    case 'hand.checkpoint':
      return { checkpoints: { ...state.checkpoints, [event.hand]: event.checkpoint_id } };
    case 'fault':
      return {
        faults: { ...state.faults, [event.part]: { message: event.message, at: event.processed_at } },
      };
    case 'agent.thread_message_sent':
      return {
        unread: [...state.unread, { id: event.id, from: event.thread_id, to: event.to_session_thread_id }],
      };
    case 'agent.thread_message_received': {
      const read = state.unread.find(
        ({ from, to }) => from === event.from_session_thread_id && to === event.thread_id,
      );
      return { unread: state.unread.filter((message) => message !== read) };
    }
    default:
      return undefined;
  }
}

function without<Value>(record: Record<string, Value>, key: string): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).filter(([name]) => name !== key));
}

function mapValues<Value>(
  record: Record<string, Value>,
  change: (value: Value) => Value,
): Record<string, Value> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value)]));
}

export function threadOf(state: SessionState, threadId: string): ThreadState {
  return state.threads[threadId] ?? NEW_THREAD;
}

/** When its first model request is due to be tried again, if every thread with work waits for that. */
export function retryTimeOf({ status, threads }: SessionState): Timestamp | undefined {
  const times = Object.values(threads).flatMap((thread) => nextTryOf(thread) ?? []);
  if (status !== 'rescheduling') return undefined;
  // A task goes on while the model is waited for.
  return Object.values(threads).some((thread) => hasWork(thread) && openTasksOf(thread).length > 0)
    ? undefined
    : times.sort()[0];
}

/** A wait that began before the clock was set back is over, or it would last for as long as the clock was wrong. */
export function nextTryOf({ retryAt, steppedAt }: ThreadState): Timestamp | null {
  return retryAt && steppedAt && isFromFastClock(steppedAt) ? now() : retryAt;
}

/** Whether a harness should be running. Input opens its turn as it is received, so status says it all. */
export function hasWork({ status }: { status: string }): boolean {
  return status === 'running' || status === 'rescheduling';
}
