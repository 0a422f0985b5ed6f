import type { WebhookData } from '../../wire/webhooks.js';
import type { LoggedEvent } from '../events.js';
import type { Draft } from '../rules/draft.js';
import { isAtBudget } from '../state/budget.js';

const OF_SESSION = {
  'session.status_running': 'session.status_run_started',
  'session.status_idle': 'session.status_idled',
  'session.status_rescheduled': 'session.status_rescheduled',
  'session.archived': 'session.status_terminated',
  'session.updated': 'session.updated',
  'span.outcome_evaluation_end': 'session.outcome_evaluation_ended',
} as const satisfies Partial<Record<LoggedEvent['type'], WebhookData['type']>>;

const OF_CHILD = {
  'session.thread_created': 'session.thread_created',
  'session.thread_status_idle': 'session.thread_idled',
  'session.thread_status_terminated': 'session.thread_terminated',
} as const satisfies Partial<Record<LoggedEvent['type'], WebhookData['type']>>;

/** The webhooks that a change to a session amounts to. A trial has none. */
export function webhooksOf(draft: Draft): WebhookData[] {
  if (draft.definition.trialOf !== undefined) return [];
  const about = { id: draft.base.id, session_id: draft.base.id };
  const webhooks: WebhookData[] = [];
  if (isAtBudget(draft) && !isAtBudget(draft.base))
    webhooks.push({ type: 'session.budget_reached', ...about });
  for (const event of draft.appended) {
    if (isIn(OF_SESSION, event)) webhooks.push({ type: OF_SESSION[event.type], ...about });
    if (event.type === 'session.status_idle' && event.stop_reason.type === 'requires_action')
      webhooks.push({ type: 'session.requires_action', ...about });
    if (isIn(OF_CHILD, event) && event.session_thread_id !== draft.definition.primaryThreadId)
      webhooks.push({ type: OF_CHILD[event.type], ...about, session_thread_id: event.session_thread_id });
  }
  return webhooks;
}

function isIn<Table extends object>(
  table: Table,
  event: LoggedEvent,
): event is Extract<LoggedEvent, { type: keyof Table }> {
  return event.type in table;
}
