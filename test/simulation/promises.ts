// Each promise, as a comparison of the stored session with what really happened. It yields every way in which it was broken.

import { isDeepStrictEqual } from 'node:util';
import { callIdOf, isCall, isResult, type LoggedEvent } from '../../src/session/events.js';
import type { Session } from '../../src/session/session.js';
import { roleOf } from '../../src/session/state/roles.js';
import { fold, initialState, threadOf } from '../../src/session/state/state.js';
import { textOf } from '../../src/wire/content.js';
import { ofType } from '../support/conversation.js';
import { strayWorkflows } from '../support/workflow-audit.js';
import type { History } from './history.js';
import { byThread, hasFailed, requestOf, usesIn } from './reading.js';
import { UNKNOWN_OUTCOME } from './sandbox.js';
import { TASK_PROMISES } from './task-promises.js';
import { TEAM_PROMISES } from './team-promises.js';

const ONLY_A_HARNESS_WRITES = /^(span\.model_request_start|model\.|call\.|hand\.)/;
const STEP =
  /^(user\.(message|interrupt)|model\.response|agent\.(tool_result|thread_message_received)|outcome\.briefing|workflow\.report)$/;

const PROMISES = {
  *'the state is the fold of the log'({ createdAt, events, state }) {
    if (events.some(({ position }, index) => position !== index)) yield 'The positions are not dense.';
    const folded = JSON.parse(JSON.stringify(events.reduce(fold, initialState(createdAt))));
    if (!isDeepStrictEqual(state, folded)) yield 'The stored state differs from the fold.';
  },

  *'acknowledged input is on disk, once'({ events, inbox }, { acknowledged }) {
    const stored = [...events, ...inbox.map(({ event }) => event)];
    for (const { event, onDisk } of acknowledged) {
      if (cameTooLate(event, events)) continue;
      const copies = stored.filter((other) => other.id === event.id || isSameInput(other, event));
      if (copies.length !== 1) yield `A ${event.type} is stored ${copies.length} times.`;
      else if (!onDisk) yield `A ${event.type} was acknowledged before it was on disk.`;
    }
  },

  *'the log has messages in the order that the model saw'({ events }, history) {
    const { acknowledged } = history;
    const logged = messagesIn(ofType(events, 'user.message'));
    if (!messagesIn(acknowledged).startsWith(logged)) yield `The log has them out of turn: ${logged}`;
    for (const response of ofType(events, 'model.response')) {
      const { body, role, threadId } = requestOf(response, history);
      if (threadId !== response.thread_id) yield `A response to the ${role} is on another thread.`;
      // An advisor is shown the history, and no other thread sees the user's messages.
      if (role === 'advisor') continue;
      const own = events.slice(0, response.position).filter(({ thread_id }) => thread_id === threadId);
      const before = messagesIn(ofType(own, 'user.message'));
      if (messagesIn(body) !== before)
        yield `The model saw "${messagesIn(body)}", and the log has "${before}".`;
    }
  },

  *'nothing is published before it is durable'({ events }, { published }) {
    for (const { event, onDisk } of published) {
      if (!onDisk) yield `A ${event.type} was published before it was on disk.`;
      if (events[event.position]?.id !== event.id)
        yield `A ${event.type} was published, and is not in the log.`;
    }
  },

  *'there is one writer'(_, { commits, runs }) {
    for (const { server, epoch, events } of commits) {
      const owner = commits.find((commit) => commit.epoch === epoch).server;
      const event = events.find(({ type }) => ONLY_A_HARNESS_WRITES.test(type));
      if (event && server !== owner)
        yield `Server ${server} wrote ${event.type} in an epoch of server ${owner}.`;
    }
    for (const [index, { label, epoch, sandbox }] of runs.entries()) {
      if (runs.slice(0, index).some((earlier) => earlier.sandbox === sandbox && earlier.epoch > epoch))
        yield `${label} ran under an epoch that its sandbox knew to be over.`;
    }
  },

  *'intent comes before effect'({ events }, { runs }) {
    for (const { id, label, logLength } of runs) {
      const onDisk = events.slice(0, logLength);
      const asked = onDisk.find((event) => event.id === id)?.evaluated_permission;
      const confirmed = ofType(onDisk, 'user.tool_confirmation').find((event) => event.tool_use_id === id);
      if (!onDisk.some((event) => event.call_id === id)) yield `${label} ran before its start was on disk.`;
      if ((confirmed?.result ?? asked) !== 'allow') yield `${label} ran without permission.`;
      if (resultsOf(id, onDisk).length > 0) yield `${label} ran after it had a result.`;
    }
  },

  *'no call runs twice'(_, { runs }) {
    for (const run of runs)
      if (runs.find(({ label }) => label === run.label) !== run) yield `${run.label} ran again.`;
  },

  *'no call is forgotten'({ events }, { runs }) {
    for (const use of usesIn(events).filter(({ input }) => input.label)) {
      const calls = events.filter((event) => isCall(event) && event.key === use.id);
      const results = calls.flatMap(({ id }) => resultsOf(id, events));
      if (calls.length !== 1 || results.length !== 1)
        yield `${use.input.label} has ${calls.length} events and ${results.length} results.`;
    }
    for (const { tool_use_id, is_error } of ofType(events, 'agent.tool_result')) {
      if (!is_error && !runs.some(({ id }) => id === tool_use_id)) yield 'A call succeeded that never ran.';
    }
  },

  *'a result is the real one, or says that it is unknown'({ events }, { runs }) {
    for (const { id, label, output, sandbox } of runs) {
      const told = toldOf(id, events);
      const truthful =
        (output && told.startsWith(output)) || (!sandbox.alive && told.includes(UNKNOWN_OUTCOME));
      if (!truthful) yield `${label} gave "${output}", and its result is "${told}".`;
    }
  },

  *'lost files are reported'({ events }, history) {
    const runs = keptRuns(history);
    const warnings = ofType(events, 'session.error').map(({ error }) => error.message);
    for (const [index, { id, label, threadId, writes }] of runs.entries()) {
      const later = runs.slice(index + 1).filter((run) => run.threadId === threadId);
      const missedBy = writes && later.find(({ found }) => !found.includes(id));
      if (!missedBy) continue;
      const soFar = events
        .slice(0, resultsOf(missedBy.id, events)[0]?.position + 1)
        .filter(({ thread_id }) => thread_id === threadId);
      if (!ofType(soFar, 'agent.tool_result').some(({ content }) => textOf(content).includes(id)))
        yield `The model was not told that the changes of ${label} were lost.`;
      if (!warnings.some((warning) => warning.includes(id)))
        yield `The client was not told that the changes of ${label} were lost.`;
    }
  },

  *'no thread is told that files are whole when they are not'({ events }, history) {
    const runs = keptRuns(history);
    for (const [index, { id, label, found, sandbox }] of runs.entries()) {
      if (!toldOf(id, events).includes('the changes of every earlier call.')) continue;
      const before = runs.slice(0, index).filter((run) => run.sandbox.generation === sandbox.generation - 1);
      const lost = before.find((run) => run.writes && !found.includes(run.id));
      if (lost) yield `${label} did not find the changes of ${lost.label}.`;
    }
  },

  *'every model request is valid'(_, { requests }) {
    for (const { fault } of requests) if (fault) yield fault;
  },

  *'the session comes to rest'({ state, events, inbox }, history) {
    if (state.status !== 'idle') yield `It is stuck, ${state.status}, after ${events.at(-1)?.type}.`;
    if (state.faults.harness) yield state.faults.harness.message;

    for (const [threadId, own] of byThread(events)) {
      const started = ofType(own, 'span.model_request_start').map(({ id }) => id);
      const ended = ofType(own, 'span.model_request_end').map((end) => end.model_request_start_id);
      if (!isDeepStrictEqual(started, ended)) yield 'A span does not end exactly once.';
      if (!(threadId in state.threads)) continue;

      const { turn, calls, origin } = threadOf(state, threadId);
      if (turn !== null) yield `A turn is open, after ${own.at(-1).type}.`;
      if (calls.length > 0) yield `A call of ${calls[0].name} is open.`;
      if (roleOf({ origin }).isAide) yield `The ${origin.role}'s thread is open.`;

      // Only a failure, or an interrupt that came after it, may leave a message with no response.
      if (hasFailed(own)) continue;
      const interrupted = arrivalOf(ofType(own, 'user.interrupt').at(-1)?.id, history);
      for (const { event } of inbox.filter((entry) => entry.threadId === threadId)) {
        const mayWait =
          ['agent.thread_message_received', 'workflow.report'].includes(event.type) &&
          arrivalOf(event.id, history) < interrupted;
        if (!mayWait) yield `A ${event.type} still waits.`;
      }
      const last = own.findLast(({ type }) => STEP.test(type));
      if (last?.type !== 'user.interrupt' && last?.type !== 'model.response')
        yield `The last ${last?.type} got no response.`;
    }
  },

  *'a workflow starts no agent twice, and loses no result'({ events, inbox }) {
    yield* strayWorkflows(events);
    const reports = ofType([...events, ...inbox.map(({ event }) => event)], 'workflow.report').length;
    const ends = ofType(events, 'workflow_run.status_ended').length;
    if (reports !== ends) yield `${ends} runs ended, and ${reports} were reported.`;
  },

  ...TEAM_PROMISES,
  ...TASK_PROMISES,
} satisfies Record<string, (session: Session, history: History) => Generator<string>>;

export type PromiseName = keyof typeof PROMISES;

export function brokenPromises(session: Session, history: History) {
  return Object.entries(PROMISES).flatMap(([promise, check]) =>
    [...check(session, history)].map((how) => ({ promise, how })),
  );
}

function resultsOf(callId: string, events: LoggedEvent[]) {
  return events.filter((event) => isResult(event) && callIdOf(event) === callId);
}

function toldOf(callId: string, events: LoggedEvent[]) {
  return textOf(resultsOf(callId, events)[0]?.content ?? []);
}

/** All but those of graders, whose changes are meant to be lost. */
function keptRuns({ runs, requests }: History) {
  return runs.filter(
    (run) => !requests.some(({ threadId, role }) => threadId === run.threadId && role === 'grader'),
  );
}

/** The number of the commit that brought an event, to the inbox or the log. */
function arrivalOf(id: string | undefined, { commits }: History) {
  return commits.findIndex(
    ({ events, waiting }) => waiting.includes(id) || events.some((event) => event.id === id),
  );
}

function messagesIn(value: unknown) {
  return (JSON.stringify(value).match(/Message \d+\./g) ?? []).join(' ');
}

function isSameInput(one, other) {
  return (
    one.type === 'user.message' && other.type === one.type && isDeepStrictEqual(one.content, other.content)
  );
}

/** An answer to a call that its turn has given up on is acknowledged, and changes nothing. */
function cameTooLate(answer, events: LoggedEvent[]) {
  const [result] = resultsOf(answer.tool_use_id ?? answer.custom_tool_use_id, events);
  return (
    result !== undefined &&
    /interrupted|^The turn|^You stopped/.test(textOf(result.content)) &&
    !events.some(({ id }) => id === answer.id)
  );
}
