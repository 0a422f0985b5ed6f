import type { Environments } from '../catalog/environments.js';
import type { ApiKey, Keys, Principal } from '../catalog/keys.js';
import type { BrowserSignIn, SignIns } from '../catalog/sign-ins.js';
import type { Workspace, Workspaces } from '../catalog/workspaces.js';
import { type Feed, REVOCATIONS } from '../session/log/feed.js';
import type { Caller } from '../store/caller.js';
import type { PageQuery } from '../store/pages.js';
import type { KeyCreate } from '../wire/access.js';
import { invalid } from '../wire/errors.js';
import type { Page } from '../wire/paging.js';
import type { ArchivedWorkspaces } from './sessions/archived-workspaces.js';

interface Parts {
  workspaces: Workspaces;
  keys: Keys;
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

  async revokeKey(caller: Caller, id: string, environmentId?: string): Promise<RevokedKey> {
    await this.parts.keys.revoke(caller, id, environmentId);
    this.disconnect(id);
    return { type: 'api_key_deleted', id };
  }

  async signOut(browser: BrowserSignIn): Promise<void> {
    this.disconnect(await this.parts.signIns.signOut(browser));
  }

  async createWorkerKey(
    caller: Caller,
    maker: Principal | null,
    environmentId: string,
    params: Pick<KeyCreate, 'name'>,
  ): Promise<ApiKey & { key: string }> {
    const { id, config } = await this.parts.environments.snapshot(caller.workspaceId, environmentId);
    if (config.type !== 'self_hosted')
      throw invalid('Only a self_hosted environment has workers, and so keys.');
    return this.parts.keys.create(caller, maker, { ...params, role: 'worker', environment_id: id });
  }

  async listWorkerKeys(workspaceId: string, environmentId: string, query: PageQuery): Promise<Page<ApiKey>> {
    const { id } = await this.parts.environments.get(workspaceId, environmentId);
    return this.parts.keys.listFor(workspaceId, id, query);
  }

  async revokeWorkerKey(caller: Caller, environmentId: string, id: string): Promise<RevokedKey> {
    const environment = await this.parts.environments.get(caller.workspaceId, environmentId);
    return this.revokeKey(caller, id, environment.id);
  }

  /** Ends the streams, sockets, previews and workers' links of a key, a workspace or a sign-in, on every node. */
  private disconnect(id: string): void {
    this.parts.feed.publish(REVOCATIONS, { type: 'revoked', id });
  }
}
