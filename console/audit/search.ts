export const FILTERS = [
  'actor_id',
  'action',
  'resource_id',
  'session_id',
  'from',
  'to',
  'workspace_id',
] as const;

/** `from` and `to` are days, and both are included. */
export type AuditSearch = Partial<Record<(typeof FILTERS)[number], string>>;

export function auditSearch(given: Record<string, unknown>): AuditSearch {
  const search: AuditSearch = {};
  for (const name of FILTERS) {
    const value = given[name];
    search[name] = (typeof value === 'string' && value.trim()) || undefined;
  }
  return search;
}
