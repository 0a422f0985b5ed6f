// Signing in with the provider. A sign-in is a short-lived key that the person owns, so all that holds for keys holds for it.

import type { Logger } from 'pino';
import type { NewKey, Principal } from '../../catalog/keys.js';
import type { People, SignInRequest } from '../../catalog/people.js';
import type { Workspaces } from '../../catalog/workspaces.js';
import type { SignInConfig } from '../../config/sign-in.js';
import { includesRole, type KeyRole, type SignInClient } from '../../wire/access.js';
import { ApiError, invalid } from '../../wire/errors.js';
import type { SignInAttempt, SignInOptions } from '../../wire/people.js';
import { fromNow } from '../../wire/time.js';
import type { Administration } from '../administration.js';
import type { IdentityProvider } from './provider.js';

const HOUR_MS = 3_600_000;

interface Parts {
  config: SignInConfig | undefined;
  clientSecret: string | undefined;
  people: People;
  workspaces: Workspaces;
  administration: Administration;
  logger: Logger;
}

export class ProviderSignIns {
  /** Found at the first sign-in, so that a provider that is down keeps no server from starting. */
  private provider: IdentityProvider | undefined;

  constructor(private readonly parts: Parts) {}

  options(): SignInOptions {
    const { config } = this.parts;
    const provider = config && {
      name: config.name ?? new URL(config.issuer).host,
      public_url: config.public_url,
    };
    return { type: 'sign_in_options', provider: provider ?? null };
  }

  async start(client: SignInClient): Promise<SignInAttempt> {
    return (await this.discovered()).start(client);
  }

  async finish(secret: string, response: string, request: SignInRequest): Promise<NewKey> {
    const { people, administration, logger } = this.parts;
    const { groups, client, ...account } = await (await this.discovered()).finish(secret, response);
    const roles = await this.rolesOf(groups);
    const expires_at = fromNow(this.config.hours * HOUR_MS);
    const terms = { sign_in: client, expires_at };
    const { key, refusal, narrowed } = await people.signIn(account, roles, terms, request);
    administration.disconnect(...narrowed);
    if (key) return key;
    if (refusal === 'removed')
      throw new ApiError(403, `${account.name} was removed from this server. Its admin can let you back in.`);
    logger.warn({ subject: account.subject, groups }, 'refused a sign-in, since no group gives a workspace');
    throw new ApiError(
      403,
      `${account.name} is in no group that has a workspace on this server. Ask its admin to map one of your groups.`,
    );
  }

  /** The new sign-in takes the place of the old, and ends when that would have. */
  async switchWorkspace(principal: Principal, workspaceId: string): Promise<NewKey> {
    const { owner, sign_in, expires_at, signInId } = principal;
    if (!owner || !sign_in)
      throw invalid("An API key stays in its workspace. Only a person's sign-in can switch.");
    const terms = { sign_in: signInId ? 'console' : sign_in, expires_at } as const;
    const key = await this.parts.people.signInTo(owner.id, workspaceId, terms);
    await this.parts.administration.signOut(principal);
    return key;
  }

  private get config(): SignInConfig {
    if (this.parts.config) return this.parts.config;
    throw invalid(
      'This server has no provider to sign in with. Use an API key, or set sign_in in its config file.',
    );
  }

  private async discovered(): Promise<IdentityProvider> {
    const { config } = this;
    this.provider ??= await (await import('./provider.js')).IdentityProvider.discover(
      config,
      this.parts.clientSecret,
    );
    return this.provider;
  }

  /** The highest role in each workspace, in the order of the config file. */
  private async rolesOf(groups: string[]): Promise<Map<string, KeyRole>> {
    const roles = new Map<string, KeyRole>();
    for (const { workspace, role } of this.config.groups.filter(({ group }) => groups.includes(group))) {
      const id = await this.parts.workspaces.idOf(workspace);
      if (id === undefined)
        this.parts.logger.warn({ workspace }, 'sign_in.groups names a workspace that is missing or archived');
      else if (includesRole(role, roles.get(id) ?? role)) roles.set(id, role);
    }
    return roles;
  }
}
