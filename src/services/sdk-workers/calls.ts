// What it means for a session's calls when an SDK worker leaves it, and when a `cuttle worker` takes it.

import type { Draft, ThreadDraft } from '../../session/rules/draft.js';
import { closeCall, resumeTurn, settleStatus } from '../../session/rules/turns.js';
import type { OpenCall } from '../../session/state/open-calls.js';
import { hasWork } from '../../session/state/state.js';
import { textContent } from '../../wire/content.js';

const UNKNOWN =
  'The outcome of this call is unknown: the worker that may have run it has left. Later calls run on another, which has none of its files.';

/** An SDK worker does not say when it starts a call, so it may have started any that it was free to. */
export function noteSent(draft: Draft): void {
  for (const thread of draft.threads)
    for (const { id, started } of dueOn(thread))
      if (!started) thread.append({ type: 'call.sent', call_id: id });
}

/** The server runs the main hand's calls from now on, and repeats none. */
export function takeFromWorkers(draft: Draft): void {
  const wasIdle = !hasWork(draft.state);
  const waiting = draft.threads.filter((thread) => !hasWork(thread.state) && dueOn(thread).length > 0);
  for (const thread of draft.threads)
    for (const call of dueOn(thread))
      if (call.started) closeCall(thread, call, { content: textContent(UNKNOWN), isError: true });
  draft.append({ type: 'hand.served', by: 'server' });
  for (const thread of waiting) resumeTurn(thread);
  settleStatus(draft);
  if (wasIdle && hasWork(draft.state)) draft.takeOver();
}

function dueOn({ state }: ThreadDraft): OpenCall[] {
  return state.calls.filter(({ runsOn, permission }) => runsOn === 'worker' && permission === 'allow');
}
