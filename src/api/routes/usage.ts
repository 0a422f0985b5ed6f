import { csvLine } from '../../base/csv.js';
import type { Workspaces } from '../../catalog/workspaces.js';
import type { SpendLimits } from '../../services/usage/limits.js';
import type { UsageReports } from '../../services/usage/reports.js';
import { ApiError } from '../../wire/errors.js';
import { MICROCENTS } from '../../wire/spend-limits.js';
import { spendLimitQuery, spendLimitUpdate, type UsageReport, usageQuery } from '../../wire/usage.js';
import { type ApiCall, type ApiRoute, route } from '../route.js';
import { sendBytes } from '../sent.js';

export interface UsageServices {
  usage: UsageReports;
  spendLimits: SpendLimits;
  workspaces: Workspaces;
}

export function usageRoutes({ usage, spendLimits, workspaces }: UsageServices): ApiRoute[] {
  const workspaceOf = async (call: ApiCall<{ workspace_id?: string }, unknown>): Promise<string> => {
    const { workspace_id = call.workspaceId } = call.query;
    if (workspace_id === call.workspaceId) return workspace_id;
    if (call.reply.request.principal?.role !== 'admin')
      throw new ApiError(403, 'workspace_id: This needs an admin key of the default workspace.');
    return (await workspaces.managed(call.workspaceId, workspace_id)).id;
  };
  return [
    route('GET /v1/usage', { query: usageQuery }, async (call) =>
      usage.report(await workspaceOf(call), call.query),
    ),
    route('GET /v1/usage/csv', { query: usageQuery }, async (call) => {
      const report = await usage.report(await workspaceOf(call), call.query);
      return sendBytes(call.reply, 'text/csv; charset=utf-8', Buffer.from(toCsv(report)));
    }),
    route('GET /v1/spend_limits', { query: spendLimitQuery }, async (call) => ({
      data: await spendLimits.list(await workspaceOf(call)),
      can_set: call.reply.request.principal?.role === 'admin' && call.workspaceId === workspaces.defaultId,
    })),
    route('POST /v1/spend_limits', { audience: 'server_admins', body: spendLimitUpdate }, (call) =>
      spendLimits.set(call, call.body),
    ),
  ];
}

const CSV_COUNTS = [
  'input_tokens',
  'output_tokens',
  'cache_read_input_tokens',
  'cache_creation_input_tokens',
  'web_search_requests',
  'unpriced_tokens',
] as const;

function toCsv({ group_by, data }: UsageReport): string {
  const rows = data.map((row) => [
    row.id,
    row.name,
    ...CSV_COUNTS.map((count) => row[count]),
    row.known_cost_microcents / (100 * MICROCENTS),
  ]);
  return [[group_by, 'name', ...CSV_COUNTS, 'known_cost_usd'], ...rows].map(csvLine).join('');
}
