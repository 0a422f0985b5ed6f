import { hash } from 'node:crypto';
import type { Database, Sql } from '../store/database.js';
import { type PageQuery, readPage } from '../store/pages.js';
import { fromJson, type PersonRow } from '../store/schema.js';
import type { KeyRole, Membership } from '../wire/access.js';
import type { Actor } from '../wire/actors.js';
import { notFound } from '../wire/errors.js';
import { isId, newId } from '../wire/ids.js';
import type { Page } from '../wire/paging.js';
import type { Person } from '../wire/people.js';
import { now } from '../wire/time.js';
import { type AuditSource, addAuditRecords } from './audit.js';
import type { ApiKey, Keys, NewKey } from './keys.js';
import type { Workspaces } from './workspaces.js';

/** Who the provider says that someone is. */
export type Account = Pick<Person, 'issuer' | 'subject' | 'name' | 'email'>;

type Profile = Account & Pick<Person, 'signed_in_at'>;
type SignInTerms = Pick<ApiKey, 'sign_in' | 'expires_at'>;
type Refusal = 'removed' | 'unmapped';

export type SignInRequest = Omit<AuditSource, 'workspaceId' | 'actor'>;

/**
 * Those who have signed in with the provider. No key of theirs is ever above their role in its workspace:
 * whatever changes their roles, or makes them a key, first locks their row.
 */
export class People {
  constructor(
    private readonly database: Database,
    private readonly workspaces: Workspaces,
    private readonly keys: Keys,
  ) {}

  /**
   * Gives them exactly these roles, by workspace, and a sign-in to the first. With none, a stranger is not stored.
   * A refusal is recorded in the default workspace, whose admins decide who gets in.
   * `narrowed` has the ids of the keys that this revoked or lowered.
   */
  signIn(
    account: Account,
    roles: Map<string, KeyRole>,
    terms: SignInTerms,
    request: SignInRequest,
  ): Promise<{ key?: NewKey; refusal?: Refusal; narrowed: string[] }> {
    const known = hash('sha256', JSON.stringify([account.issuer, account.subject]), 'base64url');
    const body = JSON.stringify({ ...account, signed_in_at: now() } satisfies Profile);
    const [first] = roles.keys();
    return this.database.write(async (sql) => {
      if (first !== undefined)
        await sql
          .insertInto('people')
          .values({ id: newId('user'), created_at: now(), account: known, body })
          .onConflict((conflict) => conflict.column('account').doNothing())
          .execute();
      const row = await this.database
        .locking(sql.selectFrom('people').selectAll().where('account', '=', known))
        .executeTakeFirst();
      const owner: Actor = { type: 'user', id: row?.id ?? 'unknown', name: account.name };
      const refuse = async (reason: Refusal): Promise<Refusal> => {
        await addAuditRecords(sql, { ...request, workspaceId: this.workspaces.defaultId, actor: owner }, [
          { action: 'sign_in_refused', resource: { type: 'user', id: row?.id ?? null }, reason },
        ]);
        return reason;
      };
      if (!row) return { refusal: await refuse('unmapped'), narrowed: [] };
      if (row.archived_at !== null) return { refusal: await refuse('removed'), narrowed: [] };
      const narrowed = await this.setRoles(sql, owner, roles);
      if (first === undefined) return { refusal: await refuse('unmapped'), narrowed };
      await sql.updateTable('people').set({ body }).where('id', '=', row.id).execute();
      return { key: await this.issueSignIn(sql, owner, first, terms), narrowed };
    });
  }

  signInTo(id: string, workspaceId: string, terms: SignInTerms): Promise<NewKey> {
    return this.database.write(async (sql) =>
      this.issueSignIn(sql, ownerOf(await this.lock(sql, id)), workspaceId, terms),
    );
  }

  async get(id: string): Promise<Person> {
    const query = this.database.read.selectFrom('people').selectAll().where('id', '=', id);
    const row = isId(id) ? await query.executeTakeFirst() : undefined;
    if (!row) throw notFound('person', id);
    return toPerson(row, await this.workspacesOf(id));
  }

  /** The server's admins see everyone. Other admins see their own workspace's people, and only the roles there. */
  async list(callerId: string, query: PageQuery): Promise<Page<Person>> {
    const { read } = this.database;
    const isOperator = callerId === this.workspaces.defaultId;
    const everyone = read.selectFrom('people').selectAll();
    const members = read.selectFrom('memberships').select('person_id').where('workspace_id', '=', callerId);
    const rows = isOperator ? everyone : everyone.where('id', 'in', members);
    const { data, next_page } = await readPage('people', rows, query);
    const people = data.map(async (row) => {
      const workspaces = await this.workspacesOf(row.id);
      return toPerson(row, isOperator ? workspaces : workspaces.filter(({ id }) => id === callerId));
    });
    return { data: await Promise.all(people), next_page };
  }

  async workspacesOf(id: string, sql: Sql = this.database.read): Promise<Membership[]> {
    const rows = await sql
      .selectFrom('memberships')
      .innerJoin('workspaces', 'workspaces.id', 'memberships.workspace_id')
      .select(['id', 'name', 'role'])
      .where('person_id', '=', id)
      .where('archived_at', 'is', null)
      .orderBy('created_at')
      .execute();
    return rows.map((row) => ({ ...row, name: fromJson<string>(row.name) }));
  }

  /** By their groups at their latest sign-in. */
  async mayWrite(id: string, workspaceId: string): Promise<boolean> {
    const held = (await this.workspacesOf(id)).find((workspace) => workspace.id === workspaceId);
    return held !== undefined && held.role !== 'read_only';
  }

  /** `revoked` has the ids of all their keys and sign-ins. */
  remove(id: string): Promise<{ person: Person; revoked: string[] }> {
    return this.database.write(async (sql) => {
      const row = await this.lock(sql, id);
      const archived_at = row.archived_at ?? now();
      await sql.updateTable('people').set({ archived_at }).where('id', '=', id).execute();
      const revoked = await this.setRoles(sql, ownerOf(row), new Map());
      return { person: toPerson({ ...row, archived_at }, []), revoked };
    });
  }

  /** They may sign in again. Their old keys stay revoked. */
  restore(id: string): Promise<Person> {
    return this.database.write(async (sql) => {
      const row = await this.lock(sql, id);
      await sql.updateTable('people').set({ archived_at: null }).where('id', '=', id).execute();
      return toPerson({ ...row, archived_at: null }, await this.workspacesOf(id, sql));
    });
  }

  private async lock(sql: Sql, id: string): Promise<PersonRow> {
    const query = this.database.locking(sql.selectFrom('people').selectAll().where('id', '=', id));
    const row = isId(id) ? await query.executeTakeFirst() : undefined;
    if (!row) throw notFound('person', id);
    return row;
  }

  private async setRoles(sql: Sql, owner: Actor, roles: Map<string, KeyRole>): Promise<string[]> {
    await sql.deleteFrom('memberships').where('person_id', '=', owner.id).execute();
    for (const [workspace_id, role] of roles)
      await sql.insertInto('memberships').values({ person_id: owner.id, workspace_id, role }).execute();
    return this.keys.fitToRoles(sql, owner, roles);
  }

  private async issueSignIn(
    sql: Sql,
    owner: Actor,
    workspaceId: string,
    terms: SignInTerms,
  ): Promise<NewKey> {
    const role = (await this.workspacesOf(owner.id, sql)).find(({ id }) => id === workspaceId)?.role;
    if (!role) throw notFound('workspace', workspaceId);
    const name = terms.sign_in === 'cli' ? 'Command line sign-in' : 'Console sign-in';
    const fields = { name, workspace_id: workspaceId, role, requests_per_minute: null, owner };
    return this.keys.issue(sql, { ...fields, ...terms });
  }
}

function ownerOf({ id, body }: PersonRow): Actor {
  return { type: 'user', id, name: fromJson<Profile>(body).name };
}

function toPerson({ id, created_at, archived_at, body }: PersonRow, workspaces: Membership[]): Person {
  return { type: 'user', id, ...fromJson<Profile>(body), workspaces, created_at, archived_at };
}
