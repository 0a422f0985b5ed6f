// A fork or an import starts from a log that may have work under way. None of that may run again.

import { textContent } from '../../wire/content.js';
import type { LoggedEvent } from '../events.js';
import { activeOutcome } from '../state/outcome-state.js';
import { roleOf } from '../state/roles.js';
import { hasWork, type SessionState, threadOf } from '../state/state.js';
import { isOfRoster } from '../state/thread-agents.js';
import type { Draft } from './draft.js';
import { briefOn, interruptOutcome } from './outcomes.js';
import { abandonScript } from './tasks.js';
import { closeThread, deliver, logMessageSent } from './threads.js';
import { closeCall, END_TURN, endRequest, goIdle, openToWorkers, settleStatus } from './turns.js';
import { stopCopiedWorkflows } from './workflows.js';

const STOPPED = '[This thread was stopped when the session was copied. Send it a message to have it go on.]';
const SCRIPT_STOPPED = 'It was stopped when the session was copied.';

/** The ids of the events whose threads have yet to be told of them. */
export function undeliveredEventIds(state: SessionState): string[] {
  const outcome = activeOutcome(state);
  const { workflows = [], unreported = [] } = state;
  const results = [...workflows, ...unreported].flatMap(({ resultId }) => resultId ?? []);
  return [
    ...results,
    ...state.unread.map(({ id }) => id),
    ...(outcome?.result === 'pending' ? [outcome.definedBy] : []),
  ];
}

/** Ends every turn that was open `before`, giving each open call the error `unknown`. `events` are those of `undeliveredEventIds`. */
export function haltCopiedWork(
  draft: Draft,
  before: SessionState,
  events: LoggedEvent[],
  unknown: string,
): void {
  const primary = draft.thread();
  for (const event of events) {
    if (event.type === 'user.define_outcome') briefOn(draft, event);
    if (event.type !== 'agent.thread_message_sent') continue;
    const sender = threadOf(before, event.thread_id);
    const from_agent_name = event.thread_id === primary.id ? undefined : (sender.origin?.name ?? 'closed');
    if (!roleOf(sender).isAide) deliver(draft, { ...event, from_agent_name });
  }
  for (const thread of draft.threads) {
    endRequest(thread, { isError: false });
    for (const call of thread.state.calls)
      closeCall(thread, call, { content: textContent(unknown), isError: true });
    for (const script of thread.state.scripts ?? []) abandonScript(thread, script, SCRIPT_STOPPED);
    for (const event of thread.take('user.interrupt')) thread.append(event);
  }
  openToWorkers(draft);
  if (activeOutcome(draft.state)?.result === 'evaluating') interruptOutcome(draft);

  for (const thread of draft.threads.reverse()) {
    const { origin, status, turn } = threadOf(before, thread.id);
    if (origin && (status === 'terminated' || !isOfRoster(draft.definition, origin))) closeThread(thread);
    else if (turn !== null || (!origin && hasWork(before))) {
      if (origin) deliver(draft, logMessageSent(thread, primary, textContent(STOPPED)));
      goIdle(thread, END_TURN);
    }
  }
  stopCopiedWorkflows(
    draft,
    events.filter((event) => event.type === 'workflow.result'),
  );
  settleStatus(draft);
}
