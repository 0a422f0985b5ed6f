// What is promised of workflow runs, as a check of a log that has come to rest. The simulation and the chaos run share it.

import { isDeepStrictEqual } from 'node:util';
import { ofType } from './conversation.js';

/** Gives a line for each breach. A script that completes must return its agents' answers, in the order of its calls. */
export function* strayWorkflows(log) {
  for (const { workflow_run_id: id } of ofType(log, 'workflow_run.created')) {
    const own = log.filter((event) => (event.origin ?? event).workflow_run_id === id);
    const [threads, answers] = [ofType(own, 'thread.opened'), ofType(own, 'workflow.answer')];
    for (const call of new Set(threads.map(({ origin }) => origin.call))) {
      const ofCall = (events) => events.filter((event) => (event.origin ?? event).call === call).length;
      if (ofCall(threads) > 1 + ofCall(ofType(own, 'workflow.retry')))
        yield `Call ${call} of ${id} started twice.`;
      if (ofCall(answers) > 1) yield `Call ${call} of ${id} was answered twice.`;
    }
    for (const { text, thread_id } of answers.filter((answer) => 'text' in answer)) {
      const said = ofType(log, 'agent.message').findLast((event) => event.thread_id === thread_id);
      if (
        said.content
          .map((block) => block.text)
          .join('')
          .trim() !== text.trim()
      )
        yield `${thread_id} never said ${text}.`;
    }

    const [ended, ...again] = ofType(own, 'workflow_run.status_ended');
    const last = own.findLast(({ type }) => type.startsWith('workflow_run.'));
    if (!ended) {
      if (last.type !== 'workflow_run.status_idle') yield `${id} is stuck, after ${last.type}.`;
      continue;
    }
    if (again.length > 0 || last !== ended) yield `${id} went on after its end.`;
    if (ended.result.type === 'error') yield `${id} ended with ${ended.result.error.type}.`;
    if (ofType(own, 'workflow.report').length > 1) yield `${id} was reported twice.`;
    const closed = ofType(log.slice(0, log.indexOf(ended)), 'thread.closed').map(
      ({ thread_id }) => thread_id,
    );
    if (threads.some(({ thread_id }) => !closed.includes(thread_id))) yield `${id} left a thread open.`;
    const phases = ofType(own, 'workflow_run.phase_started').map((start) => start.id);
    if (
      !isDeepStrictEqual(
        ofType(own, 'workflow_run.phase_ended').map((end) => end.phase_started_id),
        phases,
      )
    )
      yield `A phase of ${id} does not end exactly once.`;
    if (ended.result.type !== 'completed') continue;
    const returned = JSON.parse(ofType(own, 'workflow.result')[0].text).map((answer) =>
      String(answer).trim(),
    );
    const given = answers.toSorted((a, b) => a.call - b.call).map(({ text = 'failed' }) => text.trim());
    if (!isDeepStrictEqual(returned, given.slice(0, returned.length)))
      yield `${id} returned [${returned}], and its agents gave [${given}].`;
  }
}
