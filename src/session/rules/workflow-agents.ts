// The threads of a workflow run, as changes to a draft. Each serves one call of `agent()`, and is closed with its answer.

import { textContent } from '../../wire/content.js';
import type { Logged, ThreadOrigin } from '../events.js';
import { workflowIdOf, workflowOf } from '../state/workflow-state.js';
import type { Draft, ThreadDraft } from './draft.js';
import { closeThread, openThread } from './threads.js';
import { END_TURN, goIdle, startTurn } from './turns.js';

export type WorkflowTask = Pick<
  Logged<'workflow.task'>,
  'workflow_run_phase_id' | 'label' | 'system' | 'schema'
>;

export type AgentAnswer = { text: string; is_json?: true } | { error: string };

/** What an agent's turn came to: its answer, or why it is asked again. */
export type AgentEnding = AgentAnswer | { rejection: string };

const RESUMED =
  '[Your work was paused, and goes on. Check what any interrupted call did, finish the task, and give your whole answer.]';

export function startAgent(
  draft: Draft,
  origin: Extract<ThreadOrigin, { role: 'workflow' }>,
  task: WorkflowTask,
  prompt: string,
): void {
  const thread = openThread(draft, origin);
  thread.append({ type: 'workflow.task', workflow_run_id: origin.workflow_run_id, ...task });
  ask(thread, prompt);
}

export function finishAgent(thread: ThreadDraft, ending: AgentEnding): void {
  const { origin, refusal } = thread.state;
  if (origin?.role !== 'workflow') return;
  if ('rejection' in ending) {
    thread.append({ type: 'workflow.rejection', reason: ending.rejection });
    ask(thread, `[${ending.rejection} Give your whole answer again.]`);
    return;
  }
  const { workflow_run_id, call } = origin;
  thread.append({ type: 'workflow.answer', workflow_run_id, call, ...ending });
  goIdle(thread, refusal ? { type: 'refusal' } : END_TURN, refusal);
  closeThread(thread);
}

/** Its task gets one more try, on a new thread. */
export function failAgent(thread: ThreadDraft, reason: string): void {
  const { origin } = thread.state;
  if (origin?.role !== 'workflow') return;
  const { workflow_run_id, call, is_retry } = origin;
  thread.append(
    is_retry
      ? { type: 'workflow.answer', workflow_run_id, call, error: `The agent failed twice. ${reason}` }
      : { type: 'workflow.retry', workflow_run_id, call },
  );
  closeThread(thread);
}

/** Its run has been paused, or has its result. A pause may be over by the time that the thread has stopped. */
export function interruptAgent(thread: ThreadDraft): void {
  const run = workflowOf(thread.session.state, workflowIdOf(thread.state));
  if (thread.state.turn !== null) goIdle(thread, END_TURN);
  if (!run || run.resultId) closeThread(thread);
  else if (!run.interrupt) resumeAgent(thread);
}

export function resumeAgent(thread: ThreadDraft): void {
  if (thread.state.turn === null) ask(thread, RESUMED);
}

function ask(thread: ThreadDraft, text: string): void {
  startTurn(thread);
  thread.append({
    type: 'agent.thread_message_received',
    from_session_thread_id: thread.session.definition.primaryThreadId,
    content: textContent(text),
  });
}
