import type { Environments } from '../catalog/environments.js';
import type { ApiKey, Keys, NewKey, Principal } from '../catalog/keys.js';
import type { People } from '../catalog/people.js';
import type { SignIns } from '../catalog/sign-ins.js';
import type { Workspace, Workspaces } from '../catalog/workspaces.js';
import { type Feed, REVOCATIONS } from '../session/log/feed.js';
import type { Caller } from '../store/caller.js';
import type { PageQuery } from '../store/pages.js';
import type { KeyCreate } from '../wire/access.js';
import { invalid } from '../wire/errors.js';
import type { Page } from '../wire/paging.js';
import type { Person } from '../wire/people.js';
import type { ArchivedWorkspaces } from './sessions/archived-workspaces.js';

interface Parts {
  workspaces: Workspaces;
  keys: Keys;
  people: People;
  signIns: SignIns;
  environments: Environments;
  feed: Feed;
  archivedWorkspaces: ArchivedWorkspaces;
}

interface RevokedKey {
  type: 'api_key_deleted';
  id: string;
}

/** What admins do that reaches beyond a key's or a workspace's own row: to environments, open streams and sessions. */
export class Administration {
  constructor(private readonly parts: Parts) {}

  async archiveWorkspace(callerId: string, id: string): Promise<Workspace> {
    const workspace = await this.parts.workspaces.archive(callerId, id);
    this.disconnect(workspace.id);
    await this.parts.archivedWorkspaces.interrupt();
    return workspace;
  }

  async revokeKey(
    caller: Caller,
    revoker: Principal,
    id: string,
    environmentId?: string,
  ): Promise<RevokedKey> {
    await this.parts.keys.revoke(caller, revoker, id, environmentId);
    this.disconnect(id);
    return { type: 'api_key_deleted', id };
  }

  async removePerson(id: string): Promise<Person> {
    const { person, revoked } = await this.parts.people.remove(id);
    this.disconnect(...revoked);
    return person;
  }

  /** An API key is left as it is, and so is a command line's sign-in when a browser that it let in signs out. */
  async signOut(principal: Principal): Promise<void> {
    const { id, workspace_id, signInId, sign_in } = principal;
    if (sign_in === 'console' || (sign_in === 'cli' && !signInId))
      await this.revokeKey({ workspaceId: workspace_id }, principal, id);
    if (!signInId) return;
    await this.parts.signIns.signOut(signInId);
    this.disconnect(signInId);
  }

  async createWorkerKey(
    caller: Caller,
    maker: Principal,
    environmentId: string,
    params: Pick<KeyCreate, 'name'>,
  ): Promise<NewKey> {
    const { id, config } = await this.parts.environments.snapshot(caller.workspaceId, environmentId);
    if (config.type !== 'self_hosted')
      throw invalid('Only a self_hosted environment has workers, and so keys.');
    return this.parts.keys.create(caller, maker, {
      ...params,
      role: 'worker',
      environment_id: id,
      personal: false,
    });
  }

  async listWorkerKeys(workspaceId: string, environmentId: string, query: PageQuery): Promise<Page<ApiKey>> {
    const { id } = await this.parts.environments.get(workspaceId, environmentId);
    return this.parts.keys.listFor(workspaceId, id, query);
  }

  async revokeWorkerKey(
    caller: Caller,
    revoker: Principal,
    environmentId: string,
    id: string,
  ): Promise<RevokedKey> {
    const environment = await this.parts.environments.get(caller.workspaceId, environmentId);
    return this.revokeKey(caller, revoker, id, environment.id);
  }

  /** Ends the streams, sockets, previews and workers' links of keys, workspaces or sign-ins, on every node. */
  disconnect(...ids: string[]): void {
    for (const id of ids) this.parts.feed.publish(REVOCATIONS, { type: 'revoked', id });
  }
}
