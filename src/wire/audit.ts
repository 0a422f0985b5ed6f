// The audit log, and who made each resource. The console imports this file.

import * as z from 'zod';
import type { Actor } from './actors.js';
import { isId } from './ids.js';
import { order, pageParams, repeated, timeBounds } from './paging.js';
import type { Timestamp } from './time.js';

/** What only some actions have. None holds content, a secret, or a URL's path or query, which may be secret too. */
export interface AuditDetails {
  origin?: string;
  credential_id?: string;
  reason?: string;
  event_id?: string;
  /** The call that an approval, a denial or a result is for. */
  call_id?: string;
  hand?: string;
  visit_id?: string;
  port?: number;
  /** What a monthly limit was set to, in US cents. */
  limit_cents?: number;
}

export interface AuditRecord extends AuditDetails {
  type: 'audit_record';
  id: string;
  created_at: Timestamp;
  updated_at: Timestamp;
  archived_at: null;
  action: string;
  actor: Actor;
  /** Its `id` is null if a refused request named none. */
  resource: { type: string; id: string | null } | null;
  session_id: string | null;
  via: 'api' | 'mcp_server' | 'deployment' | 'retention' | 'egress' | 'mcp' | 'oauth' | 'web_fetch';
  key_id?: string;
  ip?: string;
  request_id?: string;
  /** As the route table has it, such as `POST /v1/agents/:id`. */
  route?: string;
}

/** Either is null for what was done before the server kept this. */
export interface Authorship {
  type: 'authorship';
  resource_id: string;
  created_by: Actor | null;
  updated_by: Actor | null;
}

/** An id, an action, or a name that stands for an id, such as a hand's. */
export const AUDIT_WORD = /^[\w.-]{1,128}$/;

const id = z.string().refine(isId, 'Not an id');

const filters = {
  ...timeBounds,
  order: order.optional(),
  workspace_id: id.optional(),
  actor_id: z.string().regex(AUDIT_WORD, 'Not an id').optional(),
  action: z.string().regex(AUDIT_WORD, 'Must be an action, such as agent_created').optional(),
  resource_id: z.string().regex(AUDIT_WORD, 'Not an id').optional(),
  session_id: id.optional(),
};

export const auditListQuery = z.strictObject({ ...pageParams(100, 1000), ...filters });
export const auditExportQuery = z.strictObject({
  format: z.enum(['csv', 'jsonl']).default('jsonl'),
  ...filters,
});
export const authorshipQuery = z.strictObject({ resource_ids: repeated(id, 100) });

export type AuditFilter = Omit<z.output<typeof auditExportQuery>, 'format'>;
