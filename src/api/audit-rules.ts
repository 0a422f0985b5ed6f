// What the audit log says of each route. That follows from its method and path, so a new route needs nothing here.

import * as z from 'zod';
import { fastSpread } from '../base/fast-spread.js';
import type { AuditEntry } from '../catalog/audit.js';
import type { Effect } from '../catalog/authorships.js';
import { KEY_PREFIX } from '../wire/access.js';
import { AUDIT_WORD } from '../wire/audit.js';

export interface AuditRule {
  action: string;
  resourceType: string;
  /** Where the resource's id is: in the answer, or in a parameter of the path. */
  idFrom: 'answer' | 'id' | 'innerId';
  effect: Effect | null;
  /** For a request that does more than one thing. It is given the record that it would otherwise have. */
  entries?(usual: AuditEntry, answer: unknown): AuditEntry[];
}

/** The routes that the log says something else of, the reads that it records, and, as null, the POSTs that it does not. */
export const EXCEPTIONS: Record<string, Partial<AuditRule> | null> = {
  // These change nothing. A call to a model is counted in the usage.
  'POST /v1/deployment_checks': null,
  'POST /v1/messages': null,
  'POST /v1/messages/count_tokens': null,
  'POST /v1/model_checks': null,
  'POST /v1/environments/:id/work/:innerId/heartbeat': null,
  // Its tools call routes, which are recorded.
  'POST /mcp': null,
  // Nobody is known yet, and nothing is stored.
  'POST /v1/sign_in/start': null,

  'GET /v1/audit_records/export': { action: 'audit_log_exported', resourceType: 'audit_log' },
  'GET /v1/sessions/:id/export': { action: 'session_exported', effect: null },
  'POST /v1/sessions/import': { action: 'session_imported', idFrom: 'answer' },
  'POST /v1/sessions/:id/events': { resourceType: 'session', idFrom: 'id', entries: eachEvent },
  'POST /v1/sessions/:id/fork': { entries: andTheFork },
  'POST /v1/sessions/:id/wake': { action: 'session_woken' },
  'POST /v1/sessions/:id/workspace': { action: 'folder_uploaded' },
  'POST /v1/sessions/:id/preview_links': { resourceType: 'session', idFrom: 'id' },
  'POST /v1/sessions/:id/hands': { action: 'hand_attached' },
  'DELETE /v1/sessions/:id/hands/:innerId': { action: 'hand_released' },
  'POST /v1/sign_in': { action: 'signed_in', resourceType: 'sign_in' },
  'DELETE /v1/sign_in': { action: 'signed_out', resourceType: 'sign_in' },
  'POST /v1/sign_in/finish': {
    action: 'signed_in_with_provider',
    resourceType: 'api_key',
    effect: 'creates',
  },
  'POST /v1/sign_in/switch': { action: 'workspace_switched', resourceType: 'api_key', effect: 'creates' },
  'DELETE /v1/people/:id': { action: 'user_removed', resourceType: 'user', effect: null },
  'POST /v1/people/:id/restore': { action: 'user_restored', resourceType: 'user', effect: null },
  'DELETE /v1/api_keys/:id': { action: 'api_key_revoked', effect: 'changes' },
  'POST /v1/environments/:id/keys': { action: 'api_key_created', resourceType: 'api_key' },
  'DELETE /v1/environments/:id/keys/:innerId': { action: 'api_key_revoked', resourceType: 'api_key' },
  'POST /v1/environments/:id/work/:innerId/ack': { action: 'work_acknowledged' },
  'POST /v1/environments/:id/work/:innerId/stop': { action: 'work_stopped' },
  'POST /v1/deployments/:id/run': { action: 'deployment_triggered', effect: null },
  'POST /v1/skills/:id/versions': skillChange('skill_version_created'),
  'DELETE /v1/skills/:id/versions/:innerId': skillChange('skill_version_deleted'),
  'POST /v1/spend_limits': { action: 'spend_limit_set', effect: null, entries: setOrRemoved },
  'POST /v1/vault_connections': { action: 'account_connection_begun' },
  'POST /v1/vault_connections/finish': {
    action: 'account_connected',
    resourceType: 'credential',
    effect: 'creates',
  },
  'POST /v1/webhook_endpoints/:id/rotate_secret': { action: 'webhook_secret_rotated' },
  'POST /v1/vaults/:id/credentials/:innerId/mcp_oauth_validate': {
    action: 'credential_validated',
    effect: null,
  },
};

/** Nothing, if what the route does is not recorded. */
export function ruleFor(method: string, url: string): AuditRule | undefined {
  const exception = EXCEPTIONS[`${method} ${url}`];
  if (exception === null || (method === 'GET' && !exception)) return undefined;
  return fastSpread(usualRule(method, url), exception ?? {});
}

/** `POST /v1/vaults` is `vault_created`, `POST /v1/vaults/:id` is `vault_updated`, and `…/:id/archive` is `vault_archived`. */
export function usualRule(method: string, url: string): AuditRule {
  const [last = '', second = '', third = ''] = url.split('/').reverse();
  const rule = (collection: string, done: string, holder: string, effect: Effect): AuditRule => {
    const resourceType = collection.replace(/ies$/, 'y').replace(/s$/, '');
    const idFrom = holder === ':id' ? 'id' : holder === ':innerId' ? 'innerId' : 'answer';
    return { action: `${resourceType}_${done}`, resourceType, idFrom, effect };
  };
  if (method === 'DELETE') return rule(last.startsWith(':') ? second : last, 'deleted', last, 'deletes');
  if (last.startsWith(':')) return rule(second, 'updated', last, 'changes');
  if (last.endsWith('s') || second === 'v1') return rule(last, 'created', '', 'creates');
  return rule(second.startsWith(':') ? third : second, last.replace(/e?$/, 'ed'), second, 'changes');
}

/** Nothing, for text that is no name, or that is a key given in the wrong place. */
export function recordableId(text: string | undefined): string | undefined {
  return text && AUDIT_WORD.test(text) && !text.startsWith(KEY_PREFIX) ? text : undefined;
}

const identified = z.object({ id: z.string() });

export function idOf(answer: unknown): string | undefined {
  return identified.safeParse(answer).data?.id;
}

function skillChange(action: string): Partial<AuditRule> {
  return { action, resourceType: 'skill', idFrom: 'id', effect: 'changes' };
}

function andTheFork(usual: AuditEntry, answer: unknown): AuditEntry[] {
  const id = idOf(answer);
  return [
    usual,
    { action: 'session_created', resource: { type: 'session', id: id ?? null }, session_id: id },
  ];
}

const limitChange = z.object({ max_list_cost: z.object({ amount: z.string() }).optional() });

function setOrRemoved(usual: AuditEntry, answer: unknown): AuditEntry[] {
  const { max_list_cost } = limitChange.parse(answer);
  if (!max_list_cost) return [{ ...usual, action: 'spend_limit_removed' }];
  return [{ ...usual, limit_cents: Number(max_list_cost.amount) }];
}

const sentEvents = z.object({
  data: z.array(
    z.object({
      id: z.string(),
      type: z.string(),
      result: z.string().optional(),
      tool_use_id: z.string().optional(),
      custom_tool_use_id: z.string().optional(),
    }),
  ),
});

/** By an event's type, or a confirmation's result. */
const SENT: Record<string, string> = {
  'user.message': 'message_sent',
  'system.message': 'system_message_sent',
  'user.interrupt': 'interrupt_sent',
  'user.define_outcome': 'outcome_sent',
  allow: 'approval_sent',
  deny: 'denial_sent',
};

/** A record takes its id from its event, so that the SDK's retry of a send, which gets the same events, adds none. */
function eachEvent({ resource, session_id }: AuditEntry, answer: unknown): AuditEntry[] {
  return sentEvents.parse(answer).data.map((event) => ({
    id: event.id.replace('sevt', 'audit'),
    action: SENT[event.result ?? event.type] ?? 'result_sent',
    resource,
    session_id,
    event_id: event.id,
    call_id: event.tool_use_id ?? event.custom_tool_use_id,
  }));
}
