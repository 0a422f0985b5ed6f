// What is promised of delegation, the advisor and outcomes.

import { isDeepStrictEqual } from 'node:util';
import { callIdOf, isResult, type LoggedEvent } from '../../src/session/events.js';
import type { Session } from '../../src/session/session.js';
import { activeOutcome } from '../../src/session/state/outcome-state.js';
import { textOf } from '../../src/wire/content.js';
import { ADVISOR_NAME } from '../../src/wire/multiagent.js';
import { ofType } from '../support/conversation.js';
import type { History } from './history.js';
import { byThread, hasFailed, requestOf, usesIn } from './reading.js';

const [SENT, RECEIVED] = ['agent.thread_message_sent', 'agent.thread_message_received'];

export const TEAM_PROMISES = {
  *'a delegation starts one child'({ events }, { requests }) {
    const started = [];
    for (const use of usesIn(events).filter(({ name }) => name === 'send_to_agent')) {
      const { message, agent } = use.input;
      const results = events.filter(({ key }) => key === use.id);
      const wanted = results.some(({ is_error }) => !is_error) ? 1 : 0;
      const sent = textsOf(ofType(events, SENT)).filter((text) => text === message);
      if (results.length > 1 || sent.length !== wanted)
        yield `${message} has ${results.length} results, and was sent ${sent.length} times.`;
      if (results.length === 0 && !wasInterrupted(use, events)) yield `${message} was forgotten.`;
      if (agent && wanted) started.push(message);

      const told = requests.filter(
        ({ role, body }) => role === 'child' && JSON.stringify(body).includes(`"${message}"`),
      );
      const workers = new Set(told.map(({ threadId }) => threadId));
      if (workers.size > wanted) yield `${workers.size} children worked on ${message}.`;
    }
    const children = threadsOf('member', events);
    if (children.length !== started.length)
      yield `${started.length} delegations started ${children.length} children.`;
  },

  *'a consultation has one advisor and one answer'({ events }) {
    for (const use of usesIn(events).filter(({ name }) => name === 'advisor')) {
      const advisors = threadsOf('advisor', events).filter(([{ origin }]) => origin.call === use.id);
      const answers = events.filter(({ key }) => key === use.id);
      const least = wasInterrupted(use, events) ? 0 : 1;
      if ([advisors, answers].some(({ length }) => length < least || length > 1))
        yield `${use.input.question} has ${advisors.length} advisors and ${answers.length} answers.`;
    }
  },

  *'each report is delivered once'(session, history) {
    const { events, definition, state } = session;
    const primary = definition.primaryThreadId;
    for (const own of threadsOf('member', events)) {
      const child = own[0].thread_id;
      for (const turn of turnsIn(own).filter((turn) => !turn.some(isFailure))) {
        const wanted =
          ofType(turn, 'user.interrupt').length > 0 ? [] : textsOf(ofType(turn, 'agent.message')).slice(-1);
        const reports = textsOf(ofType(turn, SENT));
        if (!isDeepStrictEqual(reports, wanted))
          yield `A turn should report [${wanted}], and reports [${reports}].`;
      }
      for (const [from, to] of [
        [child, primary],
        [primary, child],
      ]) {
        const [sent, delivered] = [sentBetween(from, to, session), deliveredBetween(from, to, session)];
        // A child that has failed drops what it had not read.
        if (!isDeepStrictEqual(delivered, to in state.threads ? sent : sent.slice(0, delivered.length)))
          yield `[${sent}] were sent, and [${delivered}] delivered.`;
      }
    }
    for (const response of ofType(byThread(events).get(primary), 'model.response')) {
      const blocks = requestOf(response, history).body.messages.flatMap(({ content }) => content);
      const seen = blocks
        .filter((_, index) => blocks[index - 1]?.text?.startsWith('[A report'))
        .map(({ text }) => text.trim());
      const logged = textsOf(events.slice(0, response.position).filter(isReport));
      if (!isDeepStrictEqual(seen, logged)) yield `The model saw [${seen}], and the log has [${logged}].`;
    }
  },

  *'a child that fails tells its coordinator'(session) {
    const { events, definition, state } = session;
    for (const own of threadsOf('member', events)) {
      const child = own[0].thread_id;
      const told = deliveredBetween(child, definition.primaryThreadId, session).filter((text) =>
        text.includes('This thread failed'),
      );
      const [failures, isClosed] = [own.filter(isFailure).length, !(child in state.threads)];
      if (told.length !== failures || failures !== Number(isClosed))
        yield `A child that is ${isClosed ? 'closed' : 'open'} failed ${failures} times, and said so ${told.length} times.`;
    }
  },

  *'a report never lands between a call and its result'({ events }) {
    for (const { id, name, position, thread_id } of usesIn(events)) {
      const call = events.find(({ key }) => key === id);
      const result = events.find((event) => isResult(event) && callIdOf(event) === call?.id) ?? call;
      const between = events
        .slice(position, result?.position ?? position)
        .filter((event) => event.thread_id === thread_id);
      // Advice is itself a result.
      if (ofType(between, RECEIVED).some(({ from_agent_name }) => from_agent_name !== ADVISOR_NAME))
        yield `One landed during a call of ${name}.`;
    }
  },

  *'a grading ends once'({ events, definition, state }) {
    const [starts, graders] = [ofType(events, 'span.outcome_evaluation_start'), threadsOf('grader', events)];
    const allEnds = ofType(events, 'span.outcome_evaluation_end');
    if (starts.length !== graders.length) yield `${starts.length} gradings have ${graders.length} graders.`;
    for (const [index, { id }] of starts.entries()) {
      const ends = allEnds.filter(({ outcome_evaluation_start_id }) => outcome_evaluation_start_id === id);
      const said =
        usesIn(graders[index] ?? []).find(({ name }) => name === 'report_outcome')?.input.result ?? 'failed';
      const result = ends[0]?.result.replace('max_iterations_reached', 'needs_revision');
      if (ends.length !== 1) yield `A grading ended ${ends.length} times.`;
      else if (result !== said && result !== 'interrupted')
        yield `The grader's word was ${said}, and the result is ${result}.`;
    }
    for (const { outcome_id } of ofType(events, 'user.define_outcome')) {
      const ends = allEnds.filter((end) => end.outcome_id === outcome_id && end.result !== 'needs_revision');
      if (ends.length > 1) yield `An outcome ended ${ends.length} times.`;
    }

    // An agent that failed, or whose last child the client stopped, waits for a message before it is graded.
    const own = byThread(events).get(definition.primaryThreadId);
    const since = events.slice(ofType(own, 'session.thread_status_idle').at(-1)?.position);
    const isWaiting =
      hasFailed(own) || ofType(since, 'user.interrupt').some(({ session_thread_id }) => session_thread_id);
    if (activeOutcome(state) && !isWaiting) yield `An outcome was left ${activeOutcome(state).result}.`;
  },
} satisfies Record<string, (session: Session, history: History) => Generator<string>>;

/** The events of each thread that was opened for this role. */
function threadsOf(role: string, events: LoggedEvent[]) {
  return [...byThread(events).values()].filter(([first]) => first.origin?.role === role);
}

/** Each up to the idle that ends it, or else the start of the next. */
function turnsIn(own: LoggedEvent[]) {
  const starts = own.flatMap(({ type }, index) => (type === 'turn.started' ? index : []));
  return starts.map((start, index) => {
    const turn = own.slice(start, starts[index + 1]);
    const end = turn.findIndex(({ stop_reason }) => stop_reason?.type === 'end_turn');
    return end < 0 ? turn : turn.slice(0, end);
  });
}

/** Whether an interrupt was the next thing that its thread did. */
function wasInterrupted({ position, thread_id }, events: LoggedEvent[]) {
  const later = events.slice(position + 1).filter((event) => event.thread_id === thread_id);
  return (
    later.find(({ type }) => type === 'user.interrupt' || type === 'model.response')?.type ===
    'user.interrupt'
  );
}

function sentBetween(from: string, to: string, { events }: Session) {
  return textsOf(
    ofType(events, SENT).filter((sent) => sent.thread_id === from && sent.to_session_thread_id === to),
  );
}

/** Those that have been read, and then those that wait to be. */
function deliveredBetween(from: string, to: string, { events, inbox }: Session) {
  const stored = [...events, ...inbox.map(({ event, threadId }) => ({ ...event, thread_id: threadId }))];
  return textsOf(
    ofType(stored, RECEIVED).filter((got) => got.from_session_thread_id === from && got.thread_id === to),
  );
}

function isReport({ type, from_agent_name }) {
  return type === RECEIVED && from_agent_name !== undefined && from_agent_name !== ADVISOR_NAME;
}

function isFailure({ type, error }) {
  return type === 'session.error' && error.retry_status.type !== 'retrying';
}

function textsOf(events): string[] {
  return events.map(({ content }) => textOf(content));
}
