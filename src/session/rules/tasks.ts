// Starting and ending a thread's tasks, as changes to a draft.

import { textContent } from '../../wire/content.js';
import { abridged } from '../event-text.js';
import type { OpenCall } from '../state/open-calls.js';
import { MAX_KEPT_PRINTOUT, type OpenScriptState } from '../state/tasks.js';
import type { ThreadDraft } from './draft.js';

export function detachedKey(callId: string): string {
  return `detached ${callId}`;
}

/** Makes a task of one of the model's calls, unless it has a result. The model is given a note in place of that. */
export function detachCall(thread: ThreadDraft, { id }: OpenCall): void {
  const call = thread.state.calls.find((each) => each.id === id);
  if (!call) return;
  const standing = call.permission === 'ask' ? "waits for the user's approval" : 'has not finished';
  const content = textContent(
    `[No result yet: this call ${standing}. It stays open as the task ${id}, and you will be told its result when it has one. ` +
      'Do not make it again. Go on with what else there is to do, or end your turn.]',
  );
  thread.append({ type: 'call.detached', call_id: id, content, key: detachedKey(id) });
}

export function notePrinted(thread: ThreadDraft, script: string, printed: string, prints?: number): void {
  const text = abridged(printed, MAX_KEPT_PRINTOUT).toWellFormed();
  thread.append({ type: 'script.printed', script, text, prints });
}

/** Ends a script from outside. Close its calls first, or each becomes news of its own. */
export function abandonScript(
  thread: ThreadDraft,
  { id, made, printout }: OpenScriptState,
  reason: string,
): void {
  const calls = made === 1 ? '1 call' : `${made} calls`;
  const printed = printout ? ` It printed:\n${printout}` : '';
  const content = textContent(`${reason} The script had made ${calls}.${printed}`);
  thread.append({ type: 'script.ended', script: id, content, is_error: true });
}
