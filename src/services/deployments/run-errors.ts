import type { Deployment, RunError } from '../../wire/deployments.js';
import type { ApiError } from '../../wire/errors.js';

const BY_REASON: Record<string, RunError['type']> = {
  'agent archived': 'agent_archived_error',
  'environment archived': 'environment_archived_error',
  'environment missing': 'environment_not_found_error',
  'file missing': 'file_not_found_error',
  'mcp host blocked': 'mcp_egress_blocked_error',
  'memory store archived': 'memory_store_archived_error',
  'resource not mountable': 'self_hosted_resources_unsupported_error',
  'skill missing': 'skill_not_found_error',
  'vault archived': 'vault_archived_error',
  'vault missing': 'vault_not_found_error',
  'workspace archived': 'workspace_archived_error',
};

/** What a run records of its session's refusal. */
export function runErrorOf({ reason = '', status, message }: ApiError): RunError {
  const otherwise = status === 404 ? 'session_resource_not_found_error' : 'session_creation_rejected_error';
  return { type: BY_REASON[reason] ?? otherwise, message };
}

export function pauseFor({ type }: RunError): Deployment['paused_reason'] {
  if (type === 'session_creation_rejected_error' || type === 'session_rate_limited_error') return null;
  return { type: 'error', error: { type } };
}
