import type { Deployments } from '../../services/deployments/deployments.js';
import type { DeploymentRuns } from '../../services/deployments/runs.js';
import { upcoming } from '../../services/deployments/saved.js';
import {
  deploymentCheck,
  deploymentCreate,
  deploymentListQuery,
  deploymentUpdate,
  runListQuery,
  schedulePreviewQuery,
} from '../../wire/deployments.js';
import { type ApiRoute, rehearsable, route } from '../route.js';

interface Parts {
  deployments: Deployments;
  runs: DeploymentRuns;
}

export function deploymentRoutes({ deployments, runs }: Parts): ApiRoute[] {
  return [
    rehearsable('POST /v1/deployments', deploymentCreate, (call) => deployments.create(call, call.body)),
    route('GET /v1/deployments', { query: deploymentListQuery }, (call) =>
      deployments.list(call.workspaceId, call.query),
    ),
    route('GET /v1/deployments/:id', {}, (call) => deployments.get(call.workspaceId, call.id)),
    rehearsable('POST /v1/deployments/:id', deploymentUpdate, (call) =>
      deployments.update(call, call.id, call.body),
    ),
    route('POST /v1/deployments/:id/archive', {}, (call) => deployments.archive(call, call.id)),
    route('POST /v1/deployments/:id/pause', {}, (call) => deployments.pause(call, call.id)),
    route('POST /v1/deployments/:id/unpause', {}, (call) => deployments.unpause(call, call.id)),
    route('POST /v1/deployments/:id/run', {}, (call) => runs.runNow(call, call.id)),

    route('POST /v1/deployment_checks', { body: deploymentCheck }, async (call) => {
      await deployments.check(call, call.body);
      return { type: 'deployment_check' };
    }),

    route('GET /v1/schedule_preview', { query: schedulePreviewQuery }, async ({ query }) => ({
      type: 'schedule_preview',
      upcoming_runs_at: upcoming({ type: 'cron', ...query }),
    })),

    route('GET /v1/deployment_runs', { query: runListQuery }, (call) =>
      runs.list(call.workspaceId, call.query),
    ),
    route('GET /v1/deployment_runs/:id', {}, (call) => runs.get(call.workspaceId, call.id)),
  ];
}
