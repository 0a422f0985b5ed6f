// Opening threads, passing messages between them, and closing them, as changes to a draft.

import type { TextBlock } from '../../wire/content.js';
import { newId } from '../../wire/ids.js';
import type { Logged, ThreadOrigin } from '../events.js';
import { toThreadResource } from '../state/resource.js';
import { roleOf } from '../state/roles.js';
import { workflowIdOf } from '../state/workflow-state.js';
import type { Draft, ThreadDraft } from './draft.js';
import { goTerminated, PROMPTS, wakeForMessages } from './turns.js';

export function openThread(draft: Draft, origin: ThreadOrigin): ThreadDraft {
  const thread = draft.thread(newId('sthr'));
  thread.append({ type: 'thread.opened', origin });
  if (roleOf(thread.state).isShown)
    draft.append({
      type: 'session.thread_created',
      session_thread_id: thread.id,
      agent_name: origin.name,
      workflow_run_id: workflowIdOf({ origin }) ?? null,
    });
  return thread;
}

/** Sends a message, and gives an idle thread a turn for it. One that is busy takes it up before its next request. */
export function sendMessage(from: ThreadDraft, to: ThreadDraft, content: TextBlock[]): void {
  deliver(from.session, logMessageSent(from, to, content));
  wakeForMessages(to);
}

/**
 * Gives an idle coordinator a turn for a child's messages, if the child is seen to work on. One that is about to finish
 * wakes it with its report, so the coordinator does not answer the user, and then answer again for a closing "Done".
 */
export function wakeCoordinator(child: ThreadDraft): void {
  const { session, state, id } = child;
  const primary = session.thread();
  const hasSent = session.state.unread.some(({ from, to }) => from === id && to === primary.id);
  if (hasSent && roleOf(state).isChild && state.calls.length > 0) wakeForMessages(primary);
}

export function logMessageSent(from: ThreadDraft, to: ThreadDraft, content: TextBlock[]): SentMessage {
  const sent = { to_session_thread_id: to.id, ...(!to.isPrimary && { to_agent_name: to.name }), content };
  from.append({ type: 'agent.thread_message_sent', ...sent });
  return { ...sent, thread_id: from.id, from_agent_name: from.isPrimary ? undefined : from.name };
}

type SentMessage = Pick<
  Logged<'agent.thread_message_sent'>,
  'thread_id' | 'to_session_thread_id' | 'content'
> & {
  from_agent_name?: string;
};

/** Puts a message that has been sent in its thread's inbox. */
export function deliver(
  draft: Draft,
  { thread_id, to_session_thread_id, content, from_agent_name }: SentMessage,
): void {
  draft.thread(to_session_thread_id).enqueue({
    type: 'agent.thread_message_received',
    id: newId('sevt'),
    from_session_thread_id: thread_id,
    ...(from_agent_name !== undefined && { from_agent_name }),
    content,
  });
}

/** Ends a thread for good. What it had not read is dropped. */
export function closeThread(thread: ThreadDraft): void {
  const { session } = thread;
  thread.take(...PROMPTS, 'user.interrupt');
  if (thread.state.status !== 'terminated') goTerminated(thread);
  thread.append({
    type: 'thread.closed',
    ...(roleOf(thread.state).isShown && { resource: toThreadResource(session.head, thread.id) }),
  });
}
