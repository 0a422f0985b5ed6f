// The ways in which a turn ends, and what each means for a thread of each role.

import { INTERRUPTED } from '../../runner/protocol.js';
import { type TextBlock, textContent, textOf } from '../../wire/content.js';
import type { SessionError } from '../../wire/events.js';
import { newId } from '../../wire/ids.js';
import { activeOutcome } from '../state/outcome-state.js';
import { roleOf } from '../state/roles.js';
import { hasWork } from '../state/state.js';
import type { ThreadDraft } from './draft.js';
import {
  type DefinedOutcome,
  endGrading,
  interruptOutcome,
  isReadyToGrade,
  resumeOutcomeWithout,
  startGrading,
} from './outcomes.js';
import { closeThread, logMessageSent, sendMessage } from './threads.js';
import {
  abandonEffects,
  END_TURN,
  goIdle,
  PROMPTS,
  settleStatus,
  startTurn,
  startWaitingTurn,
  takeMessages,
} from './turns.js';
import { type AgentEnding, failAgent, finishAgent, interruptAgent } from './workflow-agents.js';
import { resumeWorkflows } from './workflows.js';

export interface TurnResult {
  /** The result that a child submitted, or else the last message of the turn. */
  said?: TextBlock[];
  /** The active outcome, as it was defined. */
  outcome?: DefinedOutcome;
  /** Set for an agent of a workflow run. */
  ending?: AgentEnding;
}

export function finishTurn(thread: ThreadDraft, { said, outcome, ending }: TurnResult = {}): void {
  const { session } = thread;
  const { refusal } = thread.state;
  const { gives } = roleOf(thread.state);
  abandonEffects(thread, 'The turn ended before this call had a result.');
  if (ending) finishAgent(thread, ending);
  else if (gives === 'verdict') endGrading(thread, refusal ? 'Its model refused.' : undefined);
  else if (gives === 'advice') advise(thread, refusal ? undefined : said, 'It gave no answer.');
  else {
    dismissAides(thread);
    if (gives === 'answer' && !thread.awaits(...PROMPTS)) resumeWorkflows(session);
    const silence = refusal ? 'Its model refused to go on.' : 'It finished with no message.';
    if (gives === 'report')
      sendMessage(thread, session.thread(), (refusal ? undefined : said) ?? textContent(`[${silence}]`));
    if (refusal) goIdle(thread, { type: 'refusal' }, refusal);
    else if (thread.awaits(...PROMPTS)) startTurn(thread);
    else if (gives === 'answer' && outcome && isReadyToGrade(session))
      startGrading(session, outcome, textOf(said ?? []));
    else goIdle(thread, END_TURN);
    settleStatus(session);
    if (thread.state.turn === null) startWaitingTurn(thread);
  }
  settleStatus(session);
}

/** The primary thread stays usable, and unread messages wait for its next turn. Any other thread is over. */
export function failTurn(thread: ThreadDraft, error: SessionError): void {
  const { session } = thread;
  const { gives } = roleOf(thread.state);
  abandonEffects(thread, 'The turn failed before this call had a result.');
  thread.append({ type: 'session.error', error });
  if (gives === 'verdict') endGrading(thread, error.message);
  else if (gives === 'advice') advise(thread, undefined, error.message);
  else if (gives === 'result') failAgent(thread, error.message);
  else if (gives === 'report') {
    sendMessage(
      thread,
      session.thread(),
      textContent(`[This thread failed, and is closed: ${error.message}]`),
    );
    closeThread(thread);
  } else {
    dismissAides(thread);
    goIdle(thread, { type: 'retries_exhausted' });
  }
  settleStatus(session);
}

/** Applies a thread's waiting interrupts. A child sends no report. Follow it with `settleStatus`. */
export function interruptTurn(thread: ThreadDraft): void {
  const { turn } = thread.state;
  const { gives } = roleOf(thread.state);
  const { waiting, session } = thread;
  // What came after the interrupt is not what that was meant for.
  const later = waiting.slice(waiting.lastIndexOf('user.interrupt') + 1);
  const isNewer = activeOutcome(session.state)?.result === 'pending' && later.includes('outcome.briefing');
  abandonEffects(thread, INTERRUPTED);
  const interrupts = thread.take('user.interrupt');
  for (const event of interrupts) thread.append(event);
  const isSingledOut = interrupts.some((event) => event.type === 'user.interrupt' && event.session_thread_id);
  if (gives === 'advice') advise(thread, undefined, 'It was interrupted.');
  else if (gives === 'verdict') closeThread(thread);
  else if (gives === 'result') interruptAgent(thread);
  else {
    if (gives === 'answer' && !isNewer) interruptOutcome(session);
    dismissAides(thread);
    if (turn !== null) goIdle(thread, END_TURN);
    if (later.includes('agent.thread_message_received') || later.includes('workflow.report'))
      startTurn(thread);
    else if (gives === 'report' && turn !== null && isSingledOut) resumeOutcomeWithout(session, thread.id);
  }
}

/** An interrupt overtakes a user's waiting messages, which then start a turn. What another thread had sent does not. */
export function resumeAfterInterrupt(thread: ThreadDraft): void {
  if (!thread.isPrimary || thread.state.turn !== null) return;
  if (thread.awaits('user.message', 'outcome.briefing')) startTurn(thread);
  else if (!thread.awaits(...PROMPTS)) takeMessages(thread);
}

/** The advice is the result of the call that asked for it. */
function advise(advisor: ThreadDraft, advice: TextBlock[] | undefined, otherwise: string): void {
  const { origin } = advisor.state;
  const primary = advisor.session.thread();
  if (origin?.role === 'advisor' && origin.turn === primary.state.turn) {
    if (advice) {
      logMessageSent(advisor, primary, advice);
      const from = { from_session_thread_id: advisor.id, from_agent_name: advisor.name };
      primary.append({ type: 'agent.thread_message_received', ...from, content: advice });
    }
    const content =
      advice ?? textContent(`The advisor could not be consulted. ${otherwise} Go on without it.`);
    primary.append({ type: 'harness.result', content, is_error: !advice, key: origin.call });
  }
  goIdle(advisor, END_TURN);
  closeThread(advisor);
}

/** An advisor or a grader serves one turn of the primary thread. One that is running ends itself. */
function dismissAides(thread: ThreadDraft): void {
  for (const aide of thread.isPrimary ? thread.session.threads : []) {
    if (!roleOf(aide.state).isAide) continue;
    if (!hasWork(aide.state)) interruptTurn(aide);
    else if (!aide.awaits('user.interrupt')) aide.enqueue({ type: 'user.interrupt', id: newId('sevt') });
  }
}
