// From what a client asks for to a session's definition, and to the recipes of its hands.

import type { Agents } from '../../catalog/agents.js';
import type { Environments } from '../../catalog/environments.js';
import type { Files } from '../../catalog/files.js';
import type { MemoryStores } from '../../catalog/memory/stores.js';
import { checkOneOfEachName } from '../../catalog/skills/pins.js';
import type { Vaults } from '../../catalog/vaults/vaults.js';
import type { MountedUpload } from '../../hands/mounts/uploads.js';
import type { Outbound } from '../../net/outbound.js';
import { type HeldHand, type Recipe, traitsOf } from '../../session/held-hand.js';
import type { SessionDefinition } from '../../session/session.js';
import { firstBudget, type Pricing } from '../../session/state/budget.js';
import type { Caller } from '../../store/caller.js';
import type { Agent } from '../../wire/agents.js';
import { type Environment, type EnvironmentConfig, networkingOf } from '../../wire/environments.js';
import { invalid } from '../../wire/errors.js';
import { MAIN_HAND } from '../../wire/hands.js';
import { hostOf, matchesHost } from '../../wire/hosts.js';
import { newId } from '../../wire/ids.js';
import type { AttachedStore } from '../../wire/memory.js';
import { patchMetadata } from '../../wire/metadata.js';
import { type Privacy, privacyOf, privateRefusal, requireOwner } from '../../wire/privacy.js';
import type { SessionAgent, SessionCreate } from '../../wire/sessions.js';
import { teamOf } from '../../wire/sessions.js';
import type { PinnedSkill } from '../../wire/skills.js';
import { now } from '../../wire/time.js';
import { attachStores } from './memory-stores.js';
import type { RepositoryTokens } from './repository-tokens.js';
import { withUploads } from './uploads.js';

export interface SessionCatalog {
  agents: Agents;
  environments: Environments;
  files: Files;
  memoryStores: MemoryStores;
  vaults: Vaults;
  outbound: Pick<Outbound, 'isSecure'>;
  config: Pricing;
}

/** What a new hand takes from its session. */
export type Holder = Pick<SessionDefinition, 'agent' | 'vaultIds' | 'privacy'> & { skills: PinnedSkill[] };
type HandParams = Pick<SessionCreate, 'environment_id' | 'resources' | 'git_author'> & {
  name: string;
  memoryStores?: AttachedStore[];
  /** Set if the caller mounts the files among `resources`. */
  takesFiles?: boolean;
};

/** What a rehearsal or a background session takes in place of a stored agent, environment or file. */
export interface AssumedResources {
  agent?: Agent;
  environment?: Environment;
  uploads?: MountedUpload[];
}

export async function defineSession(
  catalog: SessionCatalog,
  caller: Caller,
  params: SessionCreate,
  assumed: AssumedResources = {},
): Promise<{ definition: SessionDefinition; tokens: RepositoryTokens; uploads: MountedUpload[] }> {
  const { workspaceId } = caller;
  const { skills, ...snapshot } = await catalog.agents.snapshot(workspaceId, params.agent, assumed.agent);
  const { agent } = snapshot;
  const vaults = await attachVaults(catalog, caller, params.vault_ids);
  const memoryStores = await attachStores(catalog.memoryStores, workspaceId, params.resources);
  const { hand: bare, tokens } = await newHand(
    catalog,
    workspaceId,
    { agent, ...vaults, skills },
    { ...params, name: MAIN_HAND, memoryStores, takesFiles: true },
    assumed.environment,
  );
  const { hand, uploads } = await withUploads(
    catalog.files,
    workspaceId,
    bare,
    params.resources,
    assumed.uploads,
  );
  const definition = checkMcpHosts({
    ...snapshot,
    ...vaults,
    hands: [hand],
    ...firstBudget(catalog.config, agent, params.budget),
    ...(params.async_tools?.type === 'enabled' && { asyncTools: true }),
    primaryThreadId: newId('sthr'),
    title: params.title ?? null,
    metadata: patchMetadata({}, params.metadata),
  });
  return { definition, tokens, uploads };
}

/** A private vault makes the session its owner's. */
export async function attachVaults(
  { vaults }: Pick<SessionCatalog, 'vaults'>,
  { workspaceId, actor }: Caller,
  given: string[] | null | undefined,
): Promise<Pick<SessionDefinition, 'vaultIds' | 'privacy'>> {
  const vaultIds = [...new Set(given)];
  let privacy: Privacy | undefined;
  for (const id of vaultIds) {
    const own = privacyOf(await vaults.usable(workspaceId, id));
    requireOwner(actor, own, 'attach it');
    privacy ??= own;
  }
  return { vaultIds, ...(privacy && { privacy }) };
}

export async function newHand(
  catalog: Pick<SessionCatalog, 'environments' | 'outbound'>,
  workspaceId: string,
  holder: Holder,
  params: HandParams,
  assumed?: Environment,
): Promise<{ hand: HeldHand; tokens: RepositoryTokens }> {
  const { environments } = catalog;
  const environment = assumed ?? (await environments.snapshot(workspaceId, params.environment_id));
  const system = await environments.systemFor(environment.config);
  return handIn(environment, catalog, holder, { ...params, system });
}

export function handIn(
  { id: environmentId, name, description, config }: Environment,
  { outbound }: Pick<SessionCatalog, 'outbound'>,
  { agent, vaultIds, privacy, skills }: Holder,
  params: Omit<HandParams, 'environment_id'> & Pick<Recipe, 'system'>,
): { hand: HeldHand; tokens: RepositoryTokens } {
  const { runsOn, serverMounts, serverProxiesTraffic } = traitsOf({ config });
  if (privacy && runsOn === 'worker')
    throw privateRefusal(
      privacy,
      'so it cannot be used with a self-hosted environment, where any worker could steer the session. Choose a cloud environment, or a shared vault.',
    );
  if (!serverMounts && params.name === MAIN_HAND) checkOneOfEachName(skills);
  const tokens: RepositoryTokens = new Map();
  const resources = (params.resources ?? []).flatMap((resource, index) => {
    if (resource.type === 'file') {
      if (params.takesFiles) return [];
      throw invalid(`resources.${index}: A file is mounted in a session's main hand. Use resources.add.`);
    }
    if (resource.type === 'memory_store') {
      if (params.memoryStores) return [];
      throw invalid(`resources.${index}: A memory store can be attached only when a session is created.`);
    }
    const { authorization_token, checkout = null, ...repository } = resource;
    if (!serverMounts)
      throw invalid(`resources.${index}: A self-hosted environment takes no repository.`).because(
        'resource not mountable',
      );
    if (!outbound.isSecure(new URL(repository.url)))
      throw invalid(`resources.${index}.url: Must be an https URL.`);
    const [id, time] = [newId('sesrsc'), now()];
    if (authorization_token) tokens.set(id, authorization_token);
    return { ...repository, id, checkout, created_at: time, updated_at: time };
  });
  const recipe = {
    environmentId,
    description: description ? `${name}: ${description}` : name,
    config: withAuthor(config, params.git_author),
    system: params.system,
    resources,
    memoryStores: params.memoryStores,
    vaultIds: serverProxiesTraffic ? vaultIds : [],
    ...(privacy && { privacy }),
    mcpHosts: mcpHostsOf(agent),
    skills,
  };
  return { hand: { name: params.name, id: newId('hand'), recipe }, tokens };
}

function withAuthor(config: EnvironmentConfig, git_author: SessionCreate['git_author']): EnvironmentConfig {
  if (!git_author) return config;
  if (config.type === 'cloud') return { ...config, git_author };
  throw invalid(
    "git_author: Cuttle does not configure git in a self-hosted environment. Set git's GIT_AUTHOR_ and GIT_COMMITTER_ variables in its config.env.",
  );
}

/** The main hand's network policy also governs what the server reaches for a session. */
export function checkMcpHosts(definition: SessionDefinition): SessionDefinition {
  const networking = networkingOf(definition.hands[0].recipe.config);
  if (networking.type === 'unrestricted' || networking.allow_mcp_servers) return definition;
  const blocked = mcpHostsOf(definition.agent).find((host) => !matchesHost(networking.allowed_hosts, host));
  if (blocked === undefined) return definition;
  throw invalid(
    `agent: The environment does not allow the MCP host ${blocked}. Add it to allowed_hosts, or set allow_mcp_servers.`,
  ).because('mcp host blocked');
}

export function mcpHostsOf(agent: SessionAgent): string[] {
  return [
    ...new Set(
      teamOf(agent).flatMap(({ mcp_servers }) => mcp_servers.map(({ url }) => hostOf(new URL(url)))),
    ),
  ];
}
