// A deployment as it is stored, and the two things that are made of it: a session request, and what the API shows.

import { LRUCache } from 'lru-cache';
import type { Resource } from '../../catalog/resources.js';
import { type CronSchedule, CronTimes } from '../../wire/cron.js';
import type { Deployment, DeploymentCreate } from '../../wire/deployments.js';
import type { SessionCreate } from '../../wire/sessions.js';
import type { Payer } from '../../wire/spend-limits.js';
import { atMillis, type Timestamp } from '../../wire/time.js';
import type { Mandate } from '../sessions/mandate.js';

const UPCOMING = 5;

/** By schedule. Working out upcoming times would otherwise be most of what a list costs. */
const forecasts = new LRUCache<string, { from: number; times: number[] }>({ max: 10_000 });

type Resources = NonNullable<SessionCreate['resources']>;

export interface SavedDeployment
  extends Resource,
    Pick<Deployment, 'name' | 'description' | 'metadata' | 'agent' | 'environment_id' | 'vault_ids'>,
    Pick<Deployment, 'paused_reason'>,
    Pick<DeploymentCreate, 'initial_events'> {
  /** Absent if it was never given. */
  async_tools?: Deployment['async_tools'];
  /** Set if its owner saved it with a private vault. */
  mandate?: Mandate;
  /** Without their tokens. */
  resources: Resources;
  budget: NonNullable<Deployment['budget']> | null;
  /** Whoever last changed or unpaused it. Its scheduled runs are charged to them. */
  payer?: Payer;
  schedule: CronSchedule | null;
  last_run_at: Timestamp | null;
  /** The earliest time that has no run yet. Null unless it has a schedule, and is neither paused nor archived. */
  next_run_at: Timestamp | null;
}

/** Those of a deployment's repositories, by position. They are one secret, under the deployment's id. */
export type DeploymentTokens = Record<number, string>;

export function splitTokens(given: Resources): { resources: Resources; tokens: DeploymentTokens } {
  const tokens: DeploymentTokens = {};
  const resources = given.map((resource, index) => {
    if (resource.type !== 'github_repository') return resource;
    const { authorization_token, ...repository } = resource;
    if (authorization_token) tokens[index] = authorization_token;
    return repository;
  });
  return { resources, tokens };
}

/** Without the tokens, which `Sessions.create` copies from the deployment's secret. */
export function sessionRequest(saved: SavedDeployment): SessionCreate {
  const { agent, environment_id, initial_events, vault_ids, budget, resources } = saved;
  const async_tools = asyncToolsOf(saved);
  return {
    title: saved.name,
    agent,
    environment_id,
    initial_events,
    vault_ids,
    budget,
    resources,
    async_tools,
  };
}

export function asyncToolsOf({ async_tools }: SavedDeployment): Deployment['async_tools'] {
  return async_tools ?? { type: 'disabled' };
}

export function statusOf({ paused_reason }: SavedDeployment): Deployment['status'] {
  return paused_reason ? 'paused' : 'active';
}

export function toDeployment(saved: SavedDeployment): Deployment {
  const { schedule, last_run_at, next_run_at, budget, mandate, payer, ...rest } = saved;
  return {
    type: 'deployment',
    ...rest,
    ...(budget && { budget }),
    ...(mandate && { privacy: mandate.privacy }),
    status: statusOf(saved),
    async_tools: asyncToolsOf(saved),
    schedule: schedule && {
      ...schedule,
      last_run_at,
      upcoming_runs_at: saved.archived_at === null ? upcoming(schedule) : [],
    },
  };
}

export function upcoming(schedule: CronSchedule): Timestamp[] {
  const [key, from] = [`${schedule.timezone} ${schedule.expression}`, Date.now()];
  const known = forecasts.get(key);
  if (known && known.from <= from && known.times.every((time) => time > from))
    return known.times.map(atMillis);
  const cron = new CronTimes(schedule);
  const times: number[] = [];
  while (times.length < UPCOMING) times.push(cron.firstAfter(times.at(-1) ?? from));
  forecasts.set(key, { from, times });
  return times.map(atMillis);
}
