// What a model is told of the day, and of who reads its answer. The system prompt keeps what held at the thread's first
// request. A change is added to the conversation, so the provider's cache stays warm.

import { activeOutcome } from '../session/state/outcome-state.js';
import { roleOf } from '../session/state/roles.js';
import { openWorkflows } from '../session/state/workflow-state.js';
import { UNATTENDED_KEY } from '../wire/metadata.js';
import type { Run } from './run.js';

const ATTENDED = 'The user reads your last message when you end your turn, and can answer a question in it.';
const UNATTENDED =
  'Nobody is there to answer questions. Make reasonable choices, finish the task, and say what you assumed.';
const CHILD =
  'You work for another agent, and nobody can answer a question while you work. When you end your turn, that agent is sent ' +
  'your last message, or the result that you submit, so put your whole report in it.';
const PAUSED =
  'The user has interrupted these workflow runs. They go on when you have answered the user, so stop any that is not wanted:';

export function situationOf(run: Run): string {
  const now = new Date();
  const weekday = now.toUTCString().slice(0, 3);
  return `Today is ${weekday}, ${now.toISOString().slice(0, 10)} (UTC). ${audienceOf(run)} ${pausesOf(run)}`.trim();
}

/** What to tell a model whose context says something else. */
export function situationUpdate(run: Run): string | undefined {
  const { situation: first } = run.thread;
  if (first === undefined) return undefined;
  const notice = run.claim
    .eventsOf(run.threadId)
    .findLast((event) => event.type === 'model.notice' && event.hand === undefined && !event.of_visits);
  const update = asUpdate(situationOf(run));
  return update === (notice?.type === 'model.notice' ? notice.text : asUpdate(first)) ? undefined : update;
}

function asUpdate(situation: string): string {
  return `[An update, not from the user: ${situation}]`;
}

function pausesOf({ thread, claim }: Run): string {
  const paused = openWorkflows(claim.head.state).filter(({ interrupt, resultId }) => interrupt && !resultId);
  return thread.origin || paused.length === 0 ? '' : `${PAUSED} ${paused.map(({ id }) => id).join(', ')}.`;
}

function audienceOf({ thread, claim, task }: Run): string {
  const { isAide, isChild } = roleOf(thread);
  if (isAide || task) return '';
  if (isChild) return CHILD;
  const { definition, state } = claim.head;
  if (definition.trialOf !== undefined) return UNATTENDED;
  const said = definition.metadata[UNATTENDED_KEY];
  const isUnattended = said === undefined ? definition.deploymentId !== undefined : said !== 'false';
  return isUnattended || activeOutcome(state) ? UNATTENDED : ATTENDED;
}
