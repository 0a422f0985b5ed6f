import { hasWork } from '../state/state.js';
import { dueWorkflows } from '../state/workflow-state.js';
import type { Draft } from './draft.js';
import { receive } from './input.js';
import { takeMessages } from './turns.js';
import { archiveSession } from './workflows.js';

/** One step towards the end of a session: it is interrupted if it has work, and else archived. Harmless to repeat. */
export function windDown(draft: Draft): void {
  if (draft.state.archivedAt !== null) return;
  const isUninterrupted = draft.threads.some(
    (thread) => hasWork(thread.state) && !thread.awaits('user.interrupt'),
  );
  // A message that still waited would start another turn after the interrupt.
  for (const thread of draft.threads) takeMessages(thread);
  if (isUninterrupted || dueWorkflows(draft.state).length > 0) receive(draft, [{ type: 'user.interrupt' }]);
  if (!hasWork(draft.state)) archiveSession(draft);
}
