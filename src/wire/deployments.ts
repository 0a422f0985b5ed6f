import type { BetaManagedAgentsDeploymentRun } from '@anthropic-ai/sdk/resources/beta/deployment-runs';
import type { BetaManagedAgentsDeployment } from '@anthropic-ai/sdk/resources/beta/deployments';
import * as z from 'zod';
import { agentCreate } from './agents.js';
import { cronSchedule } from './cron.js';
import { environmentCreate } from './environments.js';
import { deploymentEvents } from './events.js';
import { isId } from './ids.js';
import { metadataPatch } from './metadata.js';
import { flag, pageParams, timeBounds } from './paging.js';
import { resourceName, text } from './parse.js';
import { precondition } from './preconditions.js';
import type { Privacy } from './privacy.js';
import { plainAgentReference, sessionCreate } from './sessions.js';

/** `privacy` is Cuttle's addition, on a deployment that holds a private vault. */
export type Deployment = BetaManagedAgentsDeployment & { privacy?: Privacy };
export type DeploymentRun = BetaManagedAgentsDeploymentRun;
export type RunError = NonNullable<DeploymentRun['error']>;

export const deploymentCreate = sessionCreate.omit({ title: true }).extend({
  name: resourceName(256),
  description: text(0, 2048).nullish(),
  agent: plainAgentReference,
  initial_events: deploymentEvents,
  schedule: cronSchedule.nullish(),
});

/** A deployment, with the agent or the environment that it would have, if that is not stored yet. */
export const deploymentCheck = deploymentCreate.extend({
  assume: z.strictObject({
    agent: agentCreate.omit({ multiagent: true }).optional(),
    environment: environmentCreate.optional(),
  }),
});

export const deploymentUpdate = deploymentCreate
  .extend({
    metadata: metadataPatch,
    async_tools: sessionCreate.shape.async_tools.unwrap().unwrap(),
    precondition,
  })
  .partial();

export const schedulePreviewQuery = cronSchedule.omit({ type: true });

const id = z.string().refine(isId, 'Not an id').optional();

export const deploymentListQuery = z
  .strictObject({
    ...pageParams(20, 100),
    ...timeBounds,
    include_archived: flag,
    agent_id: id,
    status: z.enum(['active', 'paused']).optional(),
  })
  .refine(({ status, include_archived }) => !(status && include_archived), {
    path: ['status'],
    error: 'Cannot be combined with include_archived',
  });

export const runListQuery = z.strictObject({
  ...pageParams(20, 1000),
  ...timeBounds,
  deployment_id: z.string().optional(),
  has_error: z.stringbool().optional(),
  trigger_type: z.enum(['schedule', 'manual']).optional(),
});

export type DeploymentCreate = z.output<typeof deploymentCreate>;
export type DeploymentCheck = z.output<typeof deploymentCheck>;
export type DeploymentUpdate = z.output<typeof deploymentUpdate>;
export type DeploymentListQuery = z.output<typeof deploymentListQuery>;
export type RunListQuery = z.output<typeof runListQuery>;
