import type { BetaEnvironmentDeleteResponse } from '@anthropic-ai/sdk/resources/beta/environments/environments';
import type { Caller } from '../store/caller.js';
import type { Database, Sql } from '../store/database.js';
import type { PageQuery } from '../store/pages.js';
import {
  type CloudConfig,
  DEFAULT_CLOUD_CONFIG,
  type Environment,
  type EnvironmentConfig,
  type EnvironmentCreate,
  type EnvironmentUpdate,
  type Networking,
  PACKAGE_MANAGERS,
} from '../wire/environments.js';
import { invalid } from '../wire/errors.js';
import { newId } from '../wire/ids.js';
import { patchMetadata } from '../wire/metadata.js';
import type { Page } from '../wire/paging.js';
import type { Variables } from '../wire/variables.js';
import { newResource, patched, Resources, unarchived, unchanged } from './resources.js';

const ARCHIVED = 'environment_archived';

/** Environments: the templates that sandboxes are made from. */
export class Environments {
  private readonly stored: Resources<Environment>;

  /**
   * `refusalOf` says why this server could not build such a sandbox, if it could not.
   * `systemFor` gives the system that a hand which is made now would keep.
   */
  constructor(
    database: Database,
    private readonly refusalOf: (config: EnvironmentConfig) => Promise<string | undefined> = async () =>
      undefined,
    readonly systemFor: (config: EnvironmentConfig) => Promise<string | undefined> = async () => undefined,
  ) {
    this.stored = new Resources(database, 'environments', 'environment', ({ id }, change) => ({
      type: `environment.${change}`,
      id,
      environment_id: id,
    }));
  }

  async create(caller: Caller, params: EnvironmentCreate): Promise<Environment> {
    return this.stored.insert(caller, await this.build(params));
  }

  /** A new environment, checked and not yet stored. */
  async build(params: EnvironmentCreate): Promise<Environment> {
    const config = configured(
      params.config?.type === 'self_hosted' ? { type: 'self_hosted' } : DEFAULT_CLOUD_CONFIG,
      params.config,
    );
    await this.checkBuildable(config);
    return {
      type: 'environment',
      ...newResource(newId('env')),
      name: params.name,
      description: params.description ?? null,
      scope: 'organization',
      config,
      metadata: patchMetadata({}, params.metadata),
    };
  }

  /** Stores what `build` gave, as part of a larger change. */
  add(sql: Sql, workspaceId: string, environment: Environment): Promise<void> {
    return this.stored.add(sql, workspaceId, environment);
  }

  get(workspaceId: string, id: string): Promise<Environment> {
    return this.stored.get(workspaceId, id);
  }

  list(workspaceId: string, query: PageQuery): Promise<Page<Environment>> {
    return this.stored.list(workspaceId, query);
  }

  async update(caller: Caller, id: string, params: EnvironmentUpdate): Promise<Environment> {
    if (params.config)
      await this.checkBuildable(
        configured((await this.snapshot(caller.workspaceId, id)).config, params.config),
      );
    // Here, unlike elsewhere in the API, an empty value removes a key too.
    const patch = Object.entries(params.metadata ?? {}).map(([key, value]) => [key, value || null]);
    return this.stored.update(caller, id, (environment) => ({
      ...unchanged('environment', unarchived('environment', environment, ARCHIVED), params.precondition),
      name: params.name ?? environment.name,
      description: patched(environment.description, params.description, null),
      config: configured(environment.config, params.config),
      metadata: patchMetadata(environment.metadata, Object.fromEntries(patch)),
    }));
  }

  archive(caller: Caller, id: string): Promise<Environment> {
    return this.stored.archive(caller, id);
  }

  async delete(workspaceId: string, id: string): Promise<BetaEnvironmentDeleteResponse> {
    await this.stored.delete(workspaceId, id);
    return { type: 'environment_deleted', id, environment_id: id };
  }

  /** The environment as a new hand takes it. Later edits do not reach that hand. */
  async snapshot(workspaceId: string, id: string): Promise<Environment> {
    return unarchived('environment', await this.stored.get(workspaceId, id), ARCHIVED);
  }

  private async checkBuildable(config: EnvironmentConfig): Promise<void> {
    const refusal = await this.refusalOf(config);
    if (refusal) throw invalid(refusal);
  }
}

function configured(before: EnvironmentConfig, params: EnvironmentCreate['config']): EnvironmentConfig {
  if (before.type === 'self_hosted' && params?.type === 'self_hosted') {
    const hand = patched(before.hand, params.hand, undefined);
    const env = patchVariables(before.env, params.env);
    if (hand && env)
      throw invalid(
        'config.env: Cuttle starts no shell on a hand of your own, so it can set no variables there.',
      );
    return { type: 'self_hosted', ...(env && { env }), ...(hand && { hand }) };
  }
  if (params && params.type !== before.type)
    throw invalid(
      `config.type: This environment is ${before.type}, and stays so`,
      'invalid_config_type_change',
    );
  if (before.type !== 'cloud' || params?.type !== 'cloud') return before;
  const config = patchConfig(before, params);
  const refusal = blockedPackages(config);
  if (refusal) throw invalid(refusal);
  return config;
}

type CloudParams = Extract<EnvironmentCreate['config'], { type: 'cloud' }>;

function patchConfig(config: CloudConfig, params: CloudParams): CloudConfig {
  const packages = { ...(params.packages === null ? DEFAULT_CLOUD_CONFIG : config).packages };
  for (const manager of PACKAGE_MANAGERS)
    packages[manager] = patched(packages[manager], params.packages?.[manager], []);
  const env = patchVariables(config.env, params.env);
  const setup = patched(config.setup, params.setup, undefined);
  const image = patched(config.image, params.image, undefined);
  const memory_mb = patched(config.memory_mb, params.memory_mb, undefined);
  const cpus = patched(config.cpus, params.cpus, undefined);
  const git_author = patched(config.git_author, params.git_author, undefined);
  return {
    type: 'cloud',
    networking: patchNetworking(config.networking, params.networking),
    packages,
    ...(env && { env }),
    ...(setup?.length && { setup }),
    ...(image && { image }),
    ...(memory_mb && { memory_mb }),
    ...(cpus && { cpus }),
    ...(git_author && { git_author }),
  };
}

/** An update replaces them all. */
function patchVariables(before: Variables | undefined, params: CloudParams['env']): Variables | undefined {
  const variables = patched(before, params, undefined);
  return variables && Object.keys(variables).length > 0 ? variables : undefined;
}

function patchNetworking(before: Networking, params: CloudParams['networking']): Networking {
  if (params?.type !== 'limited') return params ?? before;
  const kept = before.type === 'limited' ? before : undefined;
  return {
    type: 'limited',
    allowed_hosts: params.allowed_hosts ?? kept?.allowed_hosts ?? [],
    allow_mcp_servers: params.allow_mcp_servers ?? kept?.allow_mcp_servers ?? false,
    allow_package_managers: params.allow_package_managers ?? kept?.allow_package_managers ?? false,
  };
}

function blockedPackages({ networking, packages }: CloudConfig): string | undefined {
  const isOpen = networking.type === 'unrestricted' || networking.allow_package_managers;
  return isOpen || PACKAGE_MANAGERS.every((manager) => packages[manager].length === 0)
    ? undefined
    : 'config.packages: Under limited networking, packages need allow_package_managers.';
}
