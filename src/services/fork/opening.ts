// The first events that a fork writes itself, as changes to a draft.

import type { CheckpointRecord, Forked, LoggedEvent } from '../../session/events.js';
import { haltCopiedWork } from '../../session/rules/copied-logs.js';
import type { Draft } from '../../session/rules/draft.js';
import { startTurn } from '../../session/rules/turns.js';
import type { HandUse } from '../../session/state/hand-use.js';

const UNKNOWN =
  'The session was forked before this call had a result. Its outcome is unknown, and it has not been run again.';

const NEW_SANDBOX =
  'This session is a fork, with a new sandbox. Your files, with what you installed, hold the changes of every call ' +
  'that had finished at the fork. Running processes and /tmp are gone.';

/** Ends whatever was under way at the point, so that nothing of it can run again. */
export function openFork(
  draft: Draft,
  forked: Forked,
  files: CheckpointRecord[],
  undelivered: LoggedEvent[],
): void {
  const before = draft.state;
  for (const record of files) draft.append(record);
  draft.append(forked);
  for (const [id, was] of Object.entries(before.threads)) {
    for (const [hand, use] of Object.entries(was.hands))
      if (hadSandbox(use)) draft.append({ type: 'hand.advice', hand, text: NEW_SANDBOX }, id);
  }
  haltCopiedWork(draft, before, undelivered, UNKNOWN);
}

/** Has the model take the step that a fork cut off, or read what was on its way, unless a turn has begun since. */
export function resumeFork(draft: Draft): void {
  const thread = draft.thread();
  if (draft.state.status !== 'idle' || thread.state.turn !== null) return;
  if (
    thread.state.unfinished ||
    thread.awaits('agent.thread_message_received', 'outcome.briefing', 'workflow.report')
  )
    startTurn(thread);
}

/** In a fork that has made no call yet, only the advice tells of the sandbox before it. */
function hadSandbox({ generation, advice }: HandUse): boolean {
  return generation !== null || advice !== null;
}
