import { hash, randomBytes } from 'node:crypto';
import { AS_SYSTEM, type Caller } from '../store/caller.js';
import type { Database } from '../store/database.js';
import { type PageQuery, readPage } from '../store/pages.js';
import { fromJson } from '../store/schema.js';
import { KEY_PREFIX, type KeyCreate, type KeyRole } from '../wire/access.js';
import type { Actor } from '../wire/actors.js';
import { ApiError, invalid, notFound } from '../wire/errors.js';
import { isId, newId } from '../wire/ids.js';
import type { Page } from '../wire/paging.js';
import type { Payer } from '../wire/spend-limits.js';
import { fromNow } from '../wire/time.js';
import type { WorkItem } from '../wire/work.js';
import { newResource, type Resource, Resources } from './resources.js';
import type { Workspaces } from './workspaces.js';

const TOKEN_GRACE_MS = 300_000;

export interface ApiKey extends Resource {
  type: 'api_key';
  name: string;
  workspace_id: string;
  role: KeyRole | 'worker';
  /** The one environment that a worker's key serves. */
  environment_id?: string;
  requests_per_minute: number | null;
  /** The person whom it acts as. */
  owner?: Actor;
  /** The key of its workspace that made it, then the one that made that, and so on. What it spends counts for each. */
  maker_ids?: string[];
}

/** Whoever made a request. */
export interface Principal
  extends Pick<
    ApiKey,
    'id' | 'name' | 'owner' | 'maker_ids' | 'workspace_id' | 'role' | 'environment_id' | 'requests_per_minute'
  > {
  /** Set if they showed the token of a work item, and not the key that polled for it. */
  work?: { id: string; sessionId: string };
  /** Set if they showed a browser's sign-in. It names that, and opens nothing. */
  signInId?: string;
}

export function actorOf({ id, name, owner }: Principal): Actor {
  return owner ?? { type: 'api_key', id, name };
}

export function payerOf(principal: Principal): Payer {
  return { actor: actorOf(principal), keyIds: [principal.id, ...(principal.maker_ids ?? [])] };
}

export function newKey(): string {
  return KEY_PREFIX + randomBytes(32).toString('base64url');
}

/** A key is random enough that a plain hash hides it. Comparing hashes also takes no telling time. */
export function hashOf(key: string): string {
  return hash('sha256', key, 'base64url');
}

/** API keys. Only their hashes are stored, so each is shown once. */
export class Keys {
  readonly admin: Principal;
  private readonly stored: Resources<ApiKey>;
  private readonly adminHash: string;

  /** `adminKey` is the server's own: an admin of the default workspace that has no row, and cannot be revoked. */
  constructor(
    private readonly database: Database,
    private readonly workspaces: Workspaces,
    adminKey: string,
  ) {
    this.stored = new Resources(database, 'api_keys', 'API key');
    this.admin = {
      id: 'admin',
      name: 'The admin key',
      workspace_id: workspaces.defaultId,
      role: 'admin',
      requests_per_minute: null,
    };
    this.adminHash = hashOf(adminKey);
  }

  async authenticate(key: string): Promise<Principal | undefined> {
    const given = hashOf(key);
    if (given === this.adminHash) return this.admin;
    return (await this.valid('hash', given)) ?? this.holderOf(given);
  }

  /** Unless the key has been revoked. */
  async byId(id: string): Promise<Principal | undefined> {
    return id === this.admin.id ? this.admin : this.valid('api_keys.id', id);
  }

  /** Whether a worker may see this session. */
  async serves({ work, environment_id = '' }: Principal, sessionId: string): Promise<boolean> {
    if (work || !isId(sessionId)) return work?.sessionId === sessionId;
    const items = this.database.read
      .selectFrom('work_items')
      .select('id')
      .where('session_id', '=', sessionId);
    return (await items.where('environment_id', '=', environment_id).executeTakeFirst()) !== undefined;
  }

  /** Whether a worker may use a store's memories: only with an item's token, and as its session may. */
  async opensStore({ work }: Principal, storeId: string, toWrite: boolean): Promise<boolean> {
    if (!work || !isId(storeId)) return false;
    const attached = await this.database.read
      .selectFrom('session_memory_stores')
      .select('access')
      .where('session_id', '=', work.sessionId)
      .where('store_id', '=', storeId)
      .executeTakeFirst();
    return attached !== undefined && (!toWrite || attached.access === 'read_write');
  }

  private async valid(column: 'hash' | 'api_keys.id', value: string): Promise<ApiKey | undefined> {
    const row = await this.database.read
      .selectFrom('api_keys')
      .innerJoin('workspaces', 'workspaces.id', 'api_keys.workspace_id')
      .select('body')
      .where(column, '=', value)
      .where('api_keys.archived_at', 'is', null)
      .where('workspaces.archived_at', 'is', null)
      .executeTakeFirst();
    return row && fromJson<ApiKey>(row.body);
  }

  /** A token outlasts its item for a while, so that a worker can finish. It ends at once with the key that got it. */
  private async holderOf(tokenHash: string): Promise<Principal | undefined> {
    const items = this.database.read.selectFrom('work_items').selectAll();
    const row = await items.where('token_hash', '=', tokenHash).executeTakeFirst();
    if (!row) return undefined;
    const end = fromJson<WorkItem>(row.body).stopped_at ?? row.expires_at ?? row.offered_at ?? '';
    const key =
      end > fromNow(-TOKEN_GRACE_MS) ? await this.valid('api_keys.id', row.key_id ?? '') : undefined;
    return key && { ...key, work: { id: row.id, sessionId: row.session_id } };
  }

  /** Limits are the operator's to set. So a key that any other admin makes has the limit of its `maker`. */
  async create(
    caller: Caller,
    maker: Principal | null,
    params: Omit<KeyCreate, 'role'> & Pick<ApiKey, 'role' | 'environment_id'>,
  ): Promise<ApiKey & { key: string }> {
    const { name, role, workspace_id, environment_id } = params;
    const byOperator = caller.workspaceId === this.workspaces.defaultId;
    if (!byOperator && params.requests_per_minute !== undefined)
      throw new ApiError(403, 'requests_per_minute: This needs an admin key of the default workspace.');
    const requests_per_minute = (byOperator ? params : maker)?.requests_per_minute ?? null;
    const workspace = await this.workspaces.managed(caller.workspaceId, workspace_id);
    if (workspace.archived_at !== null) throw invalid(`workspace_id: ${workspace.id} is archived.`);
    const key = newKey();
    const record: ApiKey = {
      type: 'api_key',
      ...newResource(newId('apikey')),
      name,
      workspace_id: workspace.id,
      role,
      environment_id,
      requests_per_minute,
      ...(maker?.workspace_id === workspace.id &&
        maker.id !== this.admin.id && { maker_ids: payerOf(maker).keyIds }),
    };
    await this.stored.insert({ workspaceId: workspace.id }, record, async (sql) => {
      await sql
        .updateTable('api_keys')
        .set({ hash: hashOf(key), environment_id })
        .where('id', '=', record.id)
        .execute();
      await caller.receipt?.(sql, { ...record, key });
    });
    return { ...record, key };
  }

  /** An admin of the default workspace sees every workspace's, unless it names one. */
  async list(callerId: string, query: PageQuery & { workspace_id?: string }): Promise<Page<ApiKey>> {
    const everywhere = callerId === this.workspaces.defaultId && query.workspace_id === undefined;
    return this.stored.list(
      everywhere ? AS_SYSTEM : (await this.workspaces.managed(callerId, query.workspace_id)).id,
      query,
    );
  }

  async listFor(workspaceId: string, environmentId: string, query: PageQuery): Promise<Page<ApiKey>> {
    const rows = this.database.read
      .selectFrom('api_keys')
      .selectAll()
      .where('workspace_id', '=', workspaceId)
      .where('environment_id', '=', environmentId);
    const { data, next_page } = await readPage('api_keys', rows, query);
    return { data: data.map(({ body }) => fromJson<ApiKey>(body)), next_page };
  }

  async revoke(caller: Caller, id: string, environmentId?: string): Promise<ApiKey> {
    let query = this.database.read.selectFrom('api_keys').select('workspace_id').where('id', '=', id);
    if (environmentId !== undefined) query = query.where('environment_id', '=', environmentId);
    const owner = isId(id) ? (await query.executeTakeFirst())?.workspace_id : undefined;
    if (owner === undefined || ![owner, this.workspaces.defaultId].includes(caller.workspaceId))
      throw notFound('API key', id);
    return this.stored.archive({ ...caller, workspaceId: owner }, id);
  }
}
