import { isDeepStrictEqual } from 'node:util';
import type { Agents } from '../../catalog/agents.js';
import type { Environments } from '../../catalog/environments.js';
import { newResource, patched, type Resources, unarchived, unchanged } from '../../catalog/resources.js';
import type { SecretWriter } from '../../catalog/secret-writer.js';
import { type Feed, SCHEDULES } from '../../session/log/feed.js';
import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import { readPage } from '../../store/pages.js';
import { fromJson } from '../../store/schema.js';
import type {
  Deployment,
  DeploymentCheck,
  DeploymentCreate,
  DeploymentListQuery,
  DeploymentUpdate,
} from '../../wire/deployments.js';
import { invalid } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import { patchMetadata } from '../../wire/metadata.js';
import type { Page } from '../../wire/paging.js';
import { requireOwner } from '../../wire/privacy.js';
import { nowAfter } from '../../wire/time.js';
import type { Sessions } from '../sessions/sessions.js';
import {
  archiveDeployment,
  type DeploymentChange,
  deploymentsIn,
  nextRunAt,
  saveDeployment,
} from './rows.js';
import {
  asyncToolsOf,
  type DeploymentTokens,
  type SavedDeployment,
  sessionRequest,
  splitTokens,
  toDeployment,
} from './saved.js';

interface Parts {
  database: Database;
  feed: Feed;
  agents: Agents;
  environments: Environments;
  sessions: Sessions;
  secrets: SecretWriter;
}

/** Deployments: saved session requests, each with an optional schedule. */
export class Deployments {
  private readonly stored: Resources<SavedDeployment>;

  constructor(private readonly parts: Parts) {
    this.stored = deploymentsIn(parts.database);
  }

  async create(caller: Caller, params: DeploymentCreate): Promise<Deployment> {
    const { workspaceId } = caller;
    const { resources, tokens } = splitTokens(params.resources ?? []);
    const wanted: SavedDeployment = {
      ...newResource(newId('depl')),
      name: params.name,
      description: params.description || null,
      metadata: patchMetadata({}, params.metadata),
      agent: await this.pinned(workspaceId, params.agent),
      environment_id: params.environment_id,
      initial_events: params.initial_events,
      resources,
      vault_ids: [...new Set(params.vault_ids)],
      budget: params.budget ?? null,
      async_tools: params.async_tools ?? undefined,
      schedule: params.schedule ?? null,
      payer: caller.payer,
      paused_reason: null,
      last_run_at: null,
      next_run_at: null,
    };
    await this.parts.sessions.rehearse(caller, sessionRequest(wanted), wanted.id);
    wanted.mandate = await this.parts.sessions.mandate(caller, sessionRequest(wanted));
    return this.commit(caller, async (sql) => {
      await this.holdAgent(sql, workspaceId, wanted.agent.id);
      const saved = { ...wanted, next_run_at: await nextRunAt(sql, wanted, Date.now()) };
      await saveDeployment(sql, workspaceId, saved, 'created');
      await this.replaceTokens(sql, workspaceId, saved.id, tokens);
      return saved;
    });
  }

  /** Refuses what `create` would, once the assumed agent and environment were stored. */
  async check(caller: Caller, { assume, ...params }: DeploymentCheck): Promise<void> {
    const { agents, environments, sessions } = this.parts;
    await sessions.rehearse(caller, params, newId('depl'), {
      agent: assume.agent && agents.build(assume.agent),
      environment: assume.environment && (await environments.build(assume.environment)),
    });
  }

  async get(workspaceId: string, id: string): Promise<Deployment> {
    return toDeployment(await this.stored.get(workspaceId, id));
  }

  async list(workspaceId: string, query: DeploymentListQuery): Promise<Page<Deployment>> {
    let rows = this.parts.database.read
      .selectFrom('deployments')
      .selectAll()
      .where('workspace_id', '=', workspaceId);
    if (query.agent_id !== undefined) rows = rows.where('agent_id', '=', query.agent_id);
    if (query.status) rows = rows.where('status', '=', query.status);
    const { data, next_page } = await readPage('deployments', rows, { ...query, hasLargeBodies: true });
    return { data: data.map(({ body }) => toDeployment(fromJson<SavedDeployment>(body))), next_page };
  }

  async update(caller: Caller, id: string, params: DeploymentUpdate): Promise<Deployment> {
    const { workspaceId } = caller;
    const current = unarchived('deployment', await this.stored.get(workspaceId, id));
    const agent = params.agent && (await this.pinned(workspaceId, params.agent));
    const given = params.resources === undefined ? undefined : splitTokens(params.resources ?? []);
    const edited = (saved: SavedDeployment): SavedDeployment => ({
      ...unchanged('deployment', saved, params.precondition),
      name: params.name ?? saved.name,
      description: patched(saved.description, params.description, null) || null,
      metadata: patchMetadata(saved.metadata, params.metadata),
      agent: agent ?? saved.agent,
      environment_id: params.environment_id ?? saved.environment_id,
      initial_events: params.initial_events ?? saved.initial_events,
      resources: given?.resources ?? saved.resources,
      vault_ids: [...new Set(patched(saved.vault_ids, params.vault_ids, []))],
      budget: patched(saved.budget, params.budget, null),
      ...(params.async_tools &&
        params.async_tools.type !== asyncToolsOf(saved).type && { async_tools: params.async_tools }),
      schedule: patched(saved.schedule, params.schedule, null),
    });
    // One whose runs would fail can still be renamed, or have its schedule taken away.
    const request = sessionRequest(edited(current));
    const isOtherRequest = !isDeepStrictEqual(request, { ...sessionRequest(current), title: request.title });
    if (isOtherRequest) await this.parts.sessions.rehearse(caller, request, id);
    // Naming a private vault is how its owner approves a deployment as it stands.
    const isApproval = params.vault_ids !== undefined || (isOtherRequest && current.mandate !== undefined);
    const mandate = isApproval ? await this.parts.sessions.mandate(caller, request) : undefined;

    return this.edit(caller, id, 'updated', async (saved, sql) => {
      requireOwner(caller.actor, saved.mandate?.privacy, 'change a deployment that holds it');
      if (agent && agent.id !== saved.agent.id) await this.holdAgent(sql, workspaceId, agent.id);
      const hasNewTokens = given && (await this.replaceTokens(sql, workspaceId, id, given.tokens));
      return {
        ...edited(saved),
        ...(isApproval && (mandate ?? saved.mandate) && { mandate }),
        ...(hasNewTokens && { updated_at: nowAfter(saved.updated_at) }),
      };
    });
  }

  pause(caller: Caller, id: string): Promise<Deployment> {
    return this.edit(caller, id, 'paused', async (saved) => ({
      ...saved,
      paused_reason: saved.paused_reason ?? { type: 'manual' },
    }));
  }

  unpause(caller: Caller, id: string): Promise<Deployment> {
    return this.edit(caller, id, 'unpaused', async (saved) => ({ ...saved, paused_reason: null }));
  }

  archive(caller: Caller, id: string): Promise<Deployment> {
    const { workspaceId } = caller;
    return this.commit(caller, async (sql) =>
      archiveDeployment(this.parts, sql, workspaceId, await this.stored.get(workspaceId, id, sql)),
    );
  }

  /** A schedule that is changed or unpaused begins from now. Any other edit leaves a time that is due to run. */
  private edit(
    caller: Caller,
    id: string,
    change: DeploymentChange,
    apply: (saved: SavedDeployment, sql: Sql) => Promise<SavedDeployment>,
  ): Promise<Deployment> {
    return this.commit(caller, async (sql) => {
      const before = unarchived('deployment', await this.stored.get(caller.workspaceId, id, sql));
      const edited = await apply(before, sql);
      if (isDeepStrictEqual(edited, before)) return before;
      const after = { ...edited, updated_at: nowAfter(before.updated_at) };
      if (change !== 'paused') after.payer = caller.payer;
      if (change !== 'updated' || !isDeepStrictEqual(after.schedule, before.schedule))
        after.next_run_at = await nextRunAt(sql, after, Date.now());
      await saveDeployment(sql, caller.workspaceId, after, change);
      return after;
    });
  }

  private async commit(
    { receipt }: Caller,
    work: (sql: Sql) => Promise<SavedDeployment>,
  ): Promise<Deployment> {
    const deployment = await this.parts.database.write(async (sql) => {
      const answer = toDeployment(await work(sql));
      await receipt?.(sql, answer);
      return answer;
    });
    if (deployment.schedule) this.parts.feed.publish(SCHEDULES, { type: 'committed', events: [] });
    return deployment;
  }

  private async pinned(workspaceId: string, wanted: DeploymentCreate['agent']): Promise<Deployment['agent']> {
    const { id, version } = await this.parts.agents.get(workspaceId, wanted.id, wanted.version);
    return { type: 'agent', id, version };
  }

  /** Keeps the agent from being archived before the commit, which would leave this deployment behind. */
  private async holdAgent(sql: Sql, workspaceId: string, id: string): Promise<void> {
    const { archived_at } = await this.parts.agents.get(workspaceId, id, undefined, sql);
    if (archived_at !== null) throw invalid(`agent: ${id} is archived, so it cannot be deployed.`);
  }

  /** Gives whether they differ from those that were there. */
  private replaceTokens(
    sql: Sql,
    workspaceId: string,
    id: string,
    tokens: DeploymentTokens,
  ): Promise<boolean> {
    return this.parts.secrets.putRecord(sql, { workspaceId, id, ownerId: id }, tokens);
  }
}
