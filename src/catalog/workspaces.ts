import type { Caller } from '../store/caller.js';
import type { Database } from '../store/database.js';
import { lockInstallation } from '../store/migrate.js';
import { type PageQuery, readPage } from '../store/pages.js';
import { invalid, notFound } from '../wire/errors.js';
import { isId, newId } from '../wire/ids.js';
import type { Page } from '../wire/paging.js';
import { now, nowAfter, type Timestamp } from '../wire/time.js';

export interface Workspace {
  type: 'workspace';
  id: string;
  name: string;
  created_at: Timestamp;
  archived_at: Timestamp | null;
}

/** The id of the workspace that the server's own key acts in: the oldest, made on first start. */
export function defaultWorkspace(database: Database): Promise<string> {
  return database.write(async (sql) => {
    await lockInstallation(sql);
    const oldest = await sql
      .selectFrom('workspaces')
      .select('id')
      .orderBy('created_at')
      .limit(1)
      .executeTakeFirst();
    if (oldest) return oldest.id;
    const id = newId('wrkspc');
    await sql.insertInto('workspaces').values({ id, name: '"default"', created_at: now() }).execute();
    return id;
  });
}

/** Workspaces share nothing. The admins of the default one manage them all, and other admins only their own. */
export class Workspaces {
  constructor(
    private readonly database: Database,
    readonly defaultId: string,
  ) {}

  async create({ receipt }: Caller, name: string): Promise<Workspace> {
    // The default one must stay the oldest, whatever this node's clock says.
    const created_at = nowAfter((await this.managed(this.defaultId)).created_at);
    const row = { id: newId('wrkspc'), name: JSON.stringify(name), created_at, archived_at: null };
    return this.database.write(async (sql) => {
      await sql.insertInto('workspaces').values(row).execute();
      await receipt?.(sql, toWorkspace(row));
      return toWorkspace(row);
    });
  }

  /** A workspace that an admin of `callerId` may manage. Any other does not exist, as far as it can tell. */
  async managed(callerId: string, id: string = callerId): Promise<Workspace> {
    const row = isId(id) ? await this.visibleTo(callerId).where('id', '=', id).executeTakeFirst() : undefined;
    if (!row) throw notFound('workspace', id);
    return toWorkspace(row);
  }

  /** The id of the workspace with this id, or else of the oldest with this name. It is never an archived one. */
  async idOf(nameOrId: string): Promise<string | undefined> {
    const found = await this.visibleTo(this.defaultId)
      .where('archived_at', 'is', null)
      .where(({ or, eb }) => or([eb('id', '=', nameOrId), eb('name', '=', JSON.stringify(nameOrId))]))
      .orderBy('created_at')
      .execute();
    return (found.find(({ id }) => id === nameOrId) ?? found[0])?.id;
  }

  async list(callerId: string, query: PageQuery): Promise<Page<Workspace>> {
    const { data, next_page } = await readPage('workspaces', this.visibleTo(callerId), query);
    return { data: data.map(toWorkspace), next_page };
  }

  /** Its keys stop working, and `ArchivedWorkspaces` ends its sessions. Its data stays. */
  async archive(callerId: string, id: string): Promise<Workspace> {
    const workspace = await this.managed(callerId, id);
    if (id === this.defaultId) throw invalid('The default workspace cannot be archived.');
    const archived_at = workspace.archived_at ?? now();
    await this.database.write((sql) =>
      sql.updateTable('workspaces').set({ archived_at }).where('id', '=', id).execute(),
    );
    return { ...workspace, archived_at };
  }

  private visibleTo(callerId: string) {
    const rows = this.database.read
      .selectFrom('workspaces')
      .select(['id', 'name', 'created_at', 'archived_at']);
    return callerId === this.defaultId ? rows : rows.where('id', '=', callerId);
  }
}

function toWorkspace(row: Omit<Workspace, 'type'>): Workspace {
  return { type: 'workspace', ...row, name: JSON.parse(row.name) };
}
