import { isDeepStrictEqual } from 'node:util';
import type { Harness } from '../harness/harness.js';
import { resolveModel } from '../model/capabilities.js';
import type { Caller } from '../store/caller.js';
import type { Database, Sql } from '../store/database.js';
import { type PageQuery, readPage } from '../store/pages.js';
import { fromJson } from '../store/schema.js';
import type { Agent, AgentCreate, AgentUpdate } from '../wire/agents.js';
import { ApiError, invalid, messageOf, quote } from '../wire/errors.js';
import { HARNESS_KEY, type ListedHarness } from '../wire/harnesses.js';
import { newId } from '../wire/ids.js';
import { type Metadata, patchMetadata } from '../wire/metadata.js';
import { rosterOf } from '../wire/multiagent.js';
import type { Page } from '../wire/paging.js';
import { type AgentReference, type AgentSnapshot, rosterKey, type SessionAgent } from '../wire/sessions.js';
import type { PinnedSkill } from '../wire/skills.js';
import { checkServers } from '../wire/tools.js';
import { newResource, patched, Resources, rowOf } from './resources.js';
import { atVersion, checkRoster, expandRoster, type FindAgent, membersOf, pinRoster } from './rosters.js';
import { pinSkills, resolveSkills } from './skills/pins.js';

/** The harness that an agent's metadata names, or else the first. */
export function harnessFor<Named extends Pick<Harness, 'name'>>(
  metadata: Metadata,
  harnesses: readonly Named[],
): Named {
  const harness = findHarness(metadata, harnesses);
  if (harness) return harness;
  const names = harnesses.map(({ name }) => name).join(', ');
  throw invalid(
    `metadata.${HARNESS_KEY}: No harness is named ${quote(metadata[HARNESS_KEY] ?? '')}. This server has: ${names}.`,
  );
}

export function findHarness<Named extends Pick<Harness, 'name'>>(
  metadata: Metadata,
  harnesses: readonly Named[],
): Named | undefined {
  const wanted = metadata[HARNESS_KEY];
  return wanted === undefined ? harnesses[0] : harnesses.find(({ name }) => name === wanted);
}

/** Agents, and every version that each has had. */
export class Agents {
  private readonly current: Resources<Agent>;

  constructor(
    private readonly database: Database,
    /** The first is the default. */
    private readonly harnesses: readonly Pick<Harness, 'name' | 'checkMetadata'>[],
    /** Archives what goes with an agent, in the same transaction. */
    private readonly archived?: (sql: Sql, workspaceId: string, id: string) => Promise<void>,
  ) {
    this.current = new Resources(
      database,
      'agents',
      'agent',
      ({ id }, change) => change !== 'deleted' && { type: `agent.${change}`, id, agent_id: id },
    );
  }

  async create(caller: Caller, params: AgentCreate): Promise<Agent> {
    const agent = await withRoster(this.build(params), params, this.finder(caller.workspaceId));
    await resolveSkills(this.database.read, caller.workspaceId, agent.skills, 'skills');
    return this.current.insert(caller, agent, (sql) => insertVersion(sql, caller.workspaceId, agent));
  }

  /** A new agent with no roster, checked and not yet stored. */
  build(params: Omit<AgentCreate, 'multiagent'>): Agent {
    return checkServers<Agent>({
      type: 'agent',
      ...newResource(newId('agent')),
      version: 1,
      name: params.name,
      description: params.description || null,
      model: resolveModel(params.model),
      system: params.system || null,
      tools: params.tools ?? [],
      mcp_servers: params.mcp_servers ?? [],
      skills: params.skills ?? [],
      multiagent: null,
      execution_identity: { type: 'service_account' },
      metadata: this.checked(patchMetadata({}, params.metadata)),
    });
  }

  /** Stores what `build` gave, as part of a larger change. */
  async add(sql: Sql, workspaceId: string, agent: Agent): Promise<void> {
    await this.current.add(sql, workspaceId, agent);
    await insertVersion(sql, workspaceId, agent);
  }

  async get(workspaceId: string, id: string, version?: number | null, sql?: Sql): Promise<Agent> {
    const agent = await this.current.get(workspaceId, id, sql);
    if (version == null || version === agent.version) return agent;
    const row = await this.versions(id, sql).where('version', '=', version).executeTakeFirst();
    if (!row)
      throw new ApiError(404, `The agent ${id} has no version ${version}. Its latest is ${agent.version}.`);
    return { ...fromJson<Agent>(row.body), archived_at: agent.archived_at };
  }

  list(workspaceId: string, query: PageQuery): Promise<Page<Agent>> {
    return this.current.list(workspaceId, query);
  }

  async listVersions(workspaceId: string, id: string, query: PageQuery): Promise<Page<Agent>> {
    const { archived_at } = await this.current.get(workspaceId, id);
    const { data, next_page } = await readPage(`versions:${id}`, this.versions(id), {
      ...query,
      hasLargeBodies: true,
    });
    return { data: data.map(({ body }) => ({ ...fromJson<Agent>(body), archived_at })), next_page };
  }

  update(caller: Caller, id: string, params: AgentUpdate): Promise<Agent> {
    const change = async (agent: Agent, sql: Sql): Promise<Agent> => {
      if (agent.archived_at !== null) throw invalid(`The agent ${id} is archived, so it cannot change.`);
      if (params.version != null && params.version !== agent.version) {
        throw new ApiError(
          409,
          `version: The agent is at version ${agent.version}. Retrieve it and try again.`,
        );
      }
      await resolveSkills(sql, caller.workspaceId, params.skills ?? [], 'skills');
      const edited: Agent = {
        ...agent,
        name: params.name ?? agent.name,
        description: patched(agent.description, params.description, null) || null,
        model: params.model ? resolveModel(params.model, agent.model) : agent.model,
        system: patched(agent.system, params.system, null) || null,
        tools: patched(agent.tools, params.tools, []),
        mcp_servers: patched(agent.mcp_servers, params.mcp_servers, []),
        skills: patched(agent.skills, params.skills, []),
        metadata: this.checked(patchMetadata(agent.metadata, params.metadata)),
      };
      const changed = await withRoster(edited, params, this.finder(caller.workspaceId, sql));
      return isDeepStrictEqual(changed, agent) ? agent : checkServers(atVersion(changed, agent.version + 1));
    };
    return this.current.update(caller, id, change, (sql, agent) =>
      insertVersion(sql, caller.workspaceId, agent),
    );
  }

  archive(caller: Caller, id: string): Promise<Agent> {
    return this.current.archive(caller, id, async (sql) => this.archived?.(sql, caller.workspaceId, id));
  }

  /** The agent as a new session will have it for good, overrides applied. */
  async snapshot(
    workspaceId: string,
    reference: AgentReference,
    assumed?: Agent,
  ): Promise<AgentSnapshot & { skills: PinnedSkill[] }> {
    const stored = assumed ?? (await this.get(workspaceId, reference.id, reference.version));
    const { metadata, created_at, updated_at, archived_at, ...definition } = stored;
    const members = await membersOf(stored, this.finder(workspaceId));
    const archived = [stored, ...members].find((each) => each.archived_at !== null);
    if (archived)
      throw invalid(`agent: ${archived.id} is archived, so no new session can use it.`).because(
        'agent archived',
      );
    const agent = overridden({ ...definition, multiagent: null }, reference);
    checkRoster(agent, members, rosterOf(stored.multiagent).advisor);
    const harness = reference.type === 'agent_with_overrides' && reference.harness;
    const team = { ...agent, multiagent: expandRoster(stored.multiagent, agent, members) };
    return {
      ...(await pinSkills(this.database.read, workspaceId, team)),
      agentMetadata: harness ? this.checked({ ...metadata, [HARNESS_KEY]: harness }) : metadata,
      rosterMetadata: Object.fromEntries(members.map((member) => [rosterKey(member), member.metadata])),
    };
  }

  listHarnesses(): ListedHarness[] {
    return this.harnesses.map(({ name }, index) => ({
      type: 'harness',
      name,
      is_default: index === 0,
      unavailable: this.refusalOf(name),
    }));
  }

  private refusalOf(harness: string): string | null {
    try {
      this.checked({ [HARNESS_KEY]: harness });
      return null;
    } catch (error) {
      return messageOf(error).replace(`metadata.${HARNESS_KEY}: `, '');
    }
  }

  private finder(workspaceId: string, sql?: Sql): FindAgent {
    return (id, version) => this.get(workspaceId, id, version, sql);
  }

  private versions(agentId: string, sql: Sql = this.database.read) {
    return sql.selectFrom('agent_versions').selectAll().where('agent_id', '=', agentId);
  }

  private checked(metadata: Metadata): Metadata {
    harnessFor(metadata, this.harnesses).checkMetadata?.(metadata);
    return metadata;
  }
}

async function withRoster(agent: Agent, { multiagent }: AgentUpdate, find: FindAgent): Promise<Agent> {
  const team = { ...agent, multiagent: await pinRoster(agent, multiagent, find) };
  checkRoster(team, await membersOf(team, find), rosterOf(team.multiagent).advisor);
  return team;
}

function overridden(agent: SessionAgent, reference: AgentReference): SessionAgent {
  if (reference.type === 'agent') return agent;
  if (reference.model === null)
    throw invalid('agent.model: The model cannot be cleared', 'agent_model_required');
  return checkServers({
    ...agent,
    model: reference.model ? resolveModel(reference.model) : agent.model,
    system: patched(agent.system, reference.system, null) || null,
    tools: patched(agent.tools, reference.tools, []),
    mcp_servers: patched(agent.mcp_servers, reference.mcp_servers, []),
    skills: patched(agent.skills, reference.skills, []),
  });
}

async function insertVersion(sql: Sql, workspaceId: string, agent: Agent): Promise<void> {
  const { id, version, updated_at } = agent;
  await sql
    .insertInto('agent_versions')
    .values({
      ...rowOf(workspaceId, agent),
      id: `${id}_${version}`,
      created_at: updated_at,
      agent_id: id,
      version,
    })
    .execute();
}
