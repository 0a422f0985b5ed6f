import { hash, randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Caller } from '../store/caller.js';
import type { Database, Sql } from '../store/database.js';
import { type PageQuery, readPage } from '../store/pages.js';
import { fromJson } from '../store/schema.js';
import { includesRole, KEY_PREFIX, type KeyCreate, type KeyRole, type SignInClient } from '../wire/access.js';
import type { Actor } from '../wire/actors.js';
import { ApiError, invalid, notFound } from '../wire/errors.js';
import { isId, newId } from '../wire/ids.js';
import type { Page } from '../wire/paging.js';
import type { Payer } from '../wire/spend-limits.js';
import { fromNow, now, type Timestamp } from '../wire/time.js';
import type { WorkItem } from '../wire/work.js';
import { newResource, type Resource, Resources, rowOf } from './resources.js';
import type { Workspace, Workspaces } from './workspaces.js';

const TOKEN_GRACE_MS = 300_000;
/** A server writes down a key's use no more often than this. */
const USE_EVERY_MS = 60_000;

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
  /** The key of its workspace that made it, the one that made that, and so on, with their owners. It spends for each. */
  maker_ids?: string[];
  /** Set if it belongs to nobody, and a person made it or a key behind it. They may still know its secret. */
  shared_by?: string;
  /** Set if it stands for its owner's sign-in with the provider. */
  sign_in?: SignInClient;
  expires_at: Timestamp | null;
  last_used_at: Timestamp | null;
}

/** With its secret. */
export type NewKey = ApiKey & { key: string };

/** Whoever made a request. */
export interface Principal
  extends Pick<
    ApiKey,
    | 'id'
    | 'name'
    | 'owner'
    | 'maker_ids'
    | 'shared_by'
    | 'workspace_id'
    | 'role'
    | 'environment_id'
    | 'requests_per_minute'
    | 'sign_in'
    | 'expires_at'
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
  const { id, owner, maker_ids = [] } = principal;
  return { actor: actorOf(principal), keyIds: [...new Set([id, owner?.id ?? id, ...maker_ids])] };
}

export function newKey(): string {
  return KEY_PREFIX + randomBytes(32).toString('base64url');
}

/** A key is random enough that a plain hash hides it. Comparing hashes also takes no telling time. */
export function hashOf(key: string): string {
  return hash('sha256', key, 'base64url');
}

/** A key of format 1 has no `expires_at`. */
function toKey({ body, last_used_at }: { body: string; last_used_at: Timestamp | null }): ApiKey {
  const key = fromJson<ApiKey>(body);
  return { ...key, expires_at: key.expires_at ?? null, last_used_at };
}

function hasExpired({ expires_at }: Pick<ApiKey, 'expires_at'>): boolean {
  return expires_at !== null && expires_at <= now();
}

/** A sign-in's end does not bind the keys that it makes. Any other key's does, or it could outlast itself. */
function expiryOf(maker: Principal, wanted: Timestamp | null = null): Timestamp | null {
  const latest = maker.sign_in ? null : maker.expires_at;
  if (hasExpired({ expires_at: wanted })) throw invalid('expires_at: Must be in the future.');
  if (wanted !== null && latest !== null && wanted > latest)
    throw invalid(`expires_at: Must be no later than ${latest}, when the key that makes it expires.`);
  return wanted ?? latest;
}

/** API keys. Only their hashes are stored, so each is shown once. */
export class Keys {
  readonly admin: Principal;
  private readonly stored: Resources<ApiKey>;
  private readonly adminHash: string;
  private readonly recentlyUsed = new LRUCache<string, true>({ max: 10_000, ttl: USE_EVERY_MS });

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
      expires_at: null,
    };
    this.adminHash = hashOf(adminKey);
  }

  async authenticate(key: string): Promise<Principal | undefined> {
    const given = hashOf(key);
    if (given === this.adminHash) return this.admin;
    const principal = (await this.valid('hash', given)) ?? (await this.holderOf(given));
    if (principal) this.noteUse(principal);
    return principal;
  }

  /** No request waits for this, or fails with it. */
  noteUse({ id }: Principal): void {
    if (id === this.admin.id || this.recentlyUsed.has(id)) return;
    this.recentlyUsed.set(id, true);
    this.database
      .write((sql) => sql.updateTable('api_keys').set({ last_used_at: now() }).where('id', '=', id).execute())
      .catch(() => this.recentlyUsed.delete(id));
  }

  /** Unless the key has been revoked, or has expired. */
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
      .select(['body', 'last_used_at'])
      .where(column, '=', value)
      .where('api_keys.archived_at', 'is', null)
      .where('workspaces.archived_at', 'is', null)
      .executeTakeFirst();
    const key = row && toKey(row);
    return key && !hasExpired(key) ? key : undefined;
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
    maker: Principal,
    params: Omit<KeyCreate, 'role'> & Partial<Pick<ApiKey, 'role' | 'environment_id'>>,
  ): Promise<NewKey> {
    const { name, workspace_id, environment_id, personal = maker.owner !== undefined } = params;
    const role = params.role ?? (maker.role === 'read_only' ? 'read_only' : 'member');
    if (personal && !maker.owner)
      throw invalid('personal: Only a person can own a key. Sign in with the provider, or leave this out.');
    if (!personal && maker.role !== 'admin')
      throw new ApiError(403, 'personal: Only an admin can make a key that belongs to nobody.');
    const byOperator = this.isOperator(maker);
    if (!byOperator && params.requests_per_minute !== undefined)
      throw new ApiError(403, 'requests_per_minute: This needs an admin key of the default workspace.');
    const requests_per_minute = (byOperator ? params : maker).requests_per_minute ?? null;
    const workspace = await this.managed(maker, workspace_id);
    if (workspace.archived_at !== null) throw invalid(`workspace_id: ${workspace.id} is archived.`);
    const fields = {
      name,
      workspace_id: workspace.id,
      role,
      environment_id,
      requests_per_minute,
      owner: personal ? maker.owner : undefined,
      shared_by: personal ? undefined : (maker.owner?.id ?? maker.shared_by),
      expires_at: expiryOf(maker, params.expires_at),
      ...(maker.workspace_id === workspace.id &&
        maker.id !== this.admin.id && { maker_ids: payerOf(maker).keyIds }),
    };
    return this.database.write(async (sql) => {
      if (fields.owner) await this.checkOwnersRole(sql, fields.owner, fields);
      const made = await this.issue(sql, fields);
      await caller.receipt?.(sql, made);
      return made;
    });
  }

  /** For a caller that has checked that the key may be made. */
  async issue(sql: Sql, fields: Omit<ApiKey, keyof Resource | 'type' | 'last_used_at'>): Promise<NewKey> {
    const key = newKey();
    const record: ApiKey = {
      type: 'api_key',
      ...newResource(newId('apikey')),
      ...fields,
      last_used_at: null,
    };
    const { workspace_id, environment_id, owner } = fields;
    await sql
      .insertInto('api_keys')
      .values({ ...rowOf(workspace_id, record), hash: hashOf(key), environment_id, owner_id: owner?.id })
      .execute();
    return { ...record, key };
  }

  /**
   * Makes a person's keys fit their roles, by workspace. A sign-in takes the role, a key of their own is only ever
   * lowered, and both are revoked where they have none. Gives the ids of those that lost anything.
   */
  async fitToRoles(sql: Sql, owner: Actor, roles: Map<string, KeyRole>): Promise<string[]> {
    const owned = sql.selectFrom('api_keys').selectAll().where('owner_id', '=', owner.id);
    const rows = await this.database.locking(owned.where('archived_at', 'is', null)).execute();
    const narrowed: string[] = [];
    for (const key of rows.map(toKey)) {
      const held = roles.get(key.workspace_id);
      const isOver = !held || (key.sign_in && hasExpired(key));
      const isAbove = held && !includesRole(held, key.role);
      const role = held && (key.sign_in || isAbove) ? held : key.role;
      if (!isOver && role === key.role && owner.name === key.owner?.name) continue;
      const fitted = { ...key, owner, role, updated_at: now(), archived_at: isOver ? now() : null };
      await sql
        .updateTable('api_keys')
        .set(rowOf(key.workspace_id, fitted))
        .where('id', '=', key.id)
        .execute();
      if (isOver || isAbove) narrowed.push(key.id);
    }
    return narrowed;
  }

  /** An admin of the default workspace sees every workspace's, unless it names one. Anyone but an admin sees their own. */
  async list(viewer: Principal, query: PageQuery & { workspace_id?: string }): Promise<Page<ApiKey>> {
    const visible = this.visibleTo(viewer);
    const workspace = query.workspace_id && (await this.managed(viewer, query.workspace_id));
    const rows = workspace ? visible.where('workspace_id', '=', workspace.id) : visible;
    const { data, next_page } = await readPage('api_keys', rows, query);
    return { data: data.map(toKey), next_page };
  }

  async listFor(workspaceId: string, environmentId: string, query: PageQuery): Promise<Page<ApiKey>> {
    const rows = this.database.read
      .selectFrom('api_keys')
      .selectAll()
      .where('workspace_id', '=', workspaceId)
      .where('environment_id', '=', environmentId);
    const { data, next_page } = await readPage('api_keys', rows, query);
    return { data: data.map(toKey), next_page };
  }

  async revoke(caller: Caller, revoker: Principal, id: string, environmentId?: string): Promise<ApiKey> {
    let query = this.visibleTo(revoker).where('id', '=', id);
    if (environmentId !== undefined) query = query.where('environment_id', '=', environmentId);
    const row = isId(id) ? await query.executeTakeFirst() : undefined;
    if (!row) throw notFound('API key', id);
    return this.stored.archive({ ...caller, workspaceId: row.workspace_id }, id);
  }

  isOperator({ role, workspace_id }: Principal): boolean {
    return role === 'admin' && workspace_id === this.workspaces.defaultId;
  }

  private visibleTo(viewer: Principal) {
    const all = this.database.read.selectFrom('api_keys').selectAll();
    if (this.isOperator(viewer)) return all;
    const here = all.where('workspace_id', '=', viewer.workspace_id);
    return viewer.role === 'admin' ? here : here.where('owner_id', '=', actorOf(viewer).id);
  }

  private async managed(principal: Principal, id: string = principal.workspace_id): Promise<Workspace> {
    if (id !== principal.workspace_id && !this.isOperator(principal)) throw notFound('workspace', id);
    return this.workspaces.managed(principal.workspace_id, id);
  }

  /** Their row is locked first, so that a removal or a sign-in either comes before this check, or finds the new key. */
  private async checkOwnersRole(
    sql: Sql,
    { id }: Actor,
    { workspace_id, role }: Pick<ApiKey, 'workspace_id' | 'role'>,
  ): Promise<void> {
    await this.database.locking(sql.selectFrom('people').select('id').where('id', '=', id)).execute();
    const held = await sql
      .selectFrom('memberships')
      .select('role')
      .where('person_id', '=', id)
      .where('workspace_id', '=', workspace_id)
      .executeTakeFirst();
    if (!held)
      throw new ApiError(403, 'workspace_id: You are not in this workspace, so no key there can be yours.');
    if (!includesRole(held.role, role))
      throw new ApiError(403, `role: A key of yours cannot be above your own role, which is ${held.role}.`);
  }
}
