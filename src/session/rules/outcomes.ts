// The life of an outcome, as changes to a draft: defined, worked on, graded, and perhaps worked on again.

import { NO_USAGE } from '../../model/model.js';
import { textContent } from '../../wire/content.js';
import { invalid } from '../../wire/errors.js';
import type { InputEvent } from '../../wire/events.js';
import { newId } from '../../wire/ids.js';
import type { Logged, Verdict } from '../events.js';
import { activeOutcome, MAX_OUTCOMES } from '../state/outcome-state.js';
import { roleOf } from '../state/roles.js';
import { openWorkflows } from '../state/workflow-state.js';
import type { Draft, Stamp, ThreadDraft } from './draft.js';
import { closeThread, openThread } from './threads.js';
import { startTurn } from './turns.js';

export type DefinedOutcome = Pick<Logged<'user.define_outcome'>, 'description' | 'rubric'>;

/** The event is logged at once. The agent is told of it as of a message, when it next can be. */
export function defineOutcome(
  draft: Draft,
  event: Extract<InputEvent, { type: 'user.define_outcome' }> & { id: string },
  field: string,
): typeof event & Stamp {
  const active = activeOutcome(draft.state);
  if (active)
    throw invalid(
      `${field}: The outcome ${active.id} is still active. Wait for its result, or send user.interrupt.`,
    );
  if (draft.state.outcomes.length >= MAX_OUTCOMES)
    throw invalid(`${field}: A session can have at most ${MAX_OUTCOMES} outcomes.`);
  const defined = { ...event, outcome_id: newId('outc') };
  const { processed_at } = draft.append(defined);
  briefOn(draft, defined);
  return { ...defined, processed_at };
}

export function briefOn(draft: Draft, defined: DefinedOutcome): void {
  brief(
    draft.thread(),
    `${taskOf(defined)}\n\nWork until the rubric is met. When you stop, a grader with no sight of this conversation checks the deliverables against it.`,
  );
}

/** Whether the agent has stopped with an outcome to grade, and no other thread or workflow run is still at work on it. */
export function isReadyToGrade(draft: Draft): boolean {
  // One that is being interrupted will send no report, so nothing would wake the agent for it.
  const othersRest = draft.threads.every(
    ({ isPrimary, state, waiting }) =>
      isPrimary || state.turn === null || waiting.at(-1) === 'user.interrupt',
  );
  return (
    activeOutcome(draft.state)?.result === 'running' && othersRest && openWorkflows(draft.state).length === 0
  );
}

/** An agent that waits for a child is woken by its report. If the last child sends none, this wakes it instead. */
export function resumeOutcomeWithout(draft: Draft, childId: string): void {
  const primary = draft.thread();
  if (primary.state.turn !== null || !isReadyToGrade(draft)) return;
  brief(
    primary,
    `The user stopped the thread ${childId}, so it will send no report. When you stop, the work is graded as it stands.`,
  );
  startTurn(primary);
}

export function startGrading(draft: Draft, defined: DefinedOutcome, lastMessage: string): void {
  const { id: outcome_id = '', iteration = 0 } = activeOutcome(draft.state) ?? {};
  draft.append({ type: 'span.outcome_evaluation_start', outcome_id, iteration });
  const grader = openThread(draft, { role: 'grader', name: 'grader' });
  brief(grader, `${taskOf(defined)}\n\n<last_message>\n${lastMessage}\n</last_message>`);
  startTurn(grader);
}

/** A grader that stops without a verdict is reminded once. After that, or after a `failure`, the grading has failed. */
export function endGrading(grader: ThreadDraft, failure?: string): void {
  const { verdict, turns = 0 } = grader.state;
  if (!verdict && failure === undefined && turns < 2) {
    brief(grader, 'Call report_outcome with your verdict.');
    startTurn(grader);
    return;
  }
  const explanation = `The grader gave no verdict, so nothing is known of the work. ${failure ?? ''}`.trim();
  conclude(grader.session, verdict ?? { result: 'failed', explanation });
  closeThread(grader);
}

/** Ends the active outcome, if there is one. */
export function interruptOutcome(draft: Draft): void {
  conclude(draft, { result: 'interrupted', explanation: 'The session was interrupted.' });
  draft.thread().take('outcome.briefing');
}

function conclude(
  draft: Draft,
  { result, explanation }: Verdict | { result: 'interrupted'; explanation: string },
): void {
  const outcome = activeOutcome(draft.state);
  if (!outcome) return;
  const { id: outcome_id, iteration, maxIterations, grading } = outcome;
  const isLast = result === 'needs_revision' && iteration + 1 >= maxIterations;
  const tokens =
    grading && draft.threads.findLast(({ state }) => roleOf(state).gives === 'verdict')?.state.tokens;
  draft.append({
    type: 'span.outcome_evaluation_end',
    outcome_id,
    iteration,
    outcome_evaluation_start_id: grading ?? '',
    result: isLast ? 'max_iterations_reached' : result,
    explanation,
    usage: tokens
      ? {
          input_tokens: tokens.input,
          output_tokens: tokens.output,
          cache_read_input_tokens: tokens.cacheRead,
          cache_creation_input_tokens: tokens.cacheWrite5m + tokens.cacheWrite1h,
        }
      : NO_USAGE,
  });
  if (result !== 'needs_revision') return;
  const next = isLast
    ? 'There will be no more grading. Tell the user plainly what is done, and what is not.'
    : 'Revise the work.';
  brief(
    draft.thread(),
    `A grader found that the rubric is not met.\n\n<verdict>\n${explanation}\n</verdict>\n\n${next}`,
  );
}

function brief(thread: ThreadDraft, text: string): void {
  thread.enqueue({ type: 'outcome.briefing', id: newId('sevt'), content: textContent(text) });
}

function taskOf({ description, rubric }: DefinedOutcome): string {
  return `<task>\n${description}\n</task>\n\n<rubric>\n${rubric.type === 'text' ? rubric.content : ''}\n</rubric>`;
}
