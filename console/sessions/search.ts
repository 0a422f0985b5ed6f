import type { Attention } from '../../src/wire/sessions.js';

export const REFRESH_MS = 1500;

export const STATUSES = ['running', 'idle', 'rescheduling', 'terminated'] as const;

const ATTENTION_FILTERS = ['any', 'person', 'failed'] as const;

export const REASONS: Record<(typeof ATTENTION_FILTERS)[number], Attention[]> = {
  any: ['approval', 'tool_result', 'budget', 'failed'],
  person: ['approval', 'tool_result', 'budget'],
  failed: ['failed'],
};

export interface SessionsSearch {
  status?: (typeof STATUSES)[number];
  query?: string;
  /** As `key=value`. */
  metadata?: string;
  attention?: keyof typeof REASONS;
  sort?: 'updated';
  agent?: string;
  deployment?: string;
  /** Opens the form for a new session, with this agent if it is an id. */
  new?: string;
}

export function sessionsSearch(given: Record<string, unknown>): SessionsSearch {
  const text = (value: unknown): string | undefined =>
    (typeof value === 'string' && value) || typeof value === 'number' ? String(value) : undefined;
  return {
    status: STATUSES.find((each) => each === given.status),
    query: text(given.query),
    metadata: text(given.metadata),
    attention: ATTENTION_FILTERS.find((each) => each === given.attention),
    sort: given.sort === 'updated' ? given.sort : undefined,
    agent: text(given.agent),
    deployment: text(given.deployment),
    new: text(given.new),
  };
}
