import type { BetaManagedAgentsDeletedMemory } from '@anthropic-ai/sdk/resources/beta/memory-stores/memories';
import type { Caller } from '../../store/caller.js';
import type { Database } from '../../store/database.js';
import { fromJson, type MemoryRow } from '../../store/schema.js';
import { invalid, notFound } from '../../wire/errors.js';
import { isId } from '../../wire/ids.js';
import {
  type Memory,
  type MemoryCreate,
  type MemoryListItem,
  type MemoryListQuery,
  type MemoryUpdate,
  type MemoryView,
  pageSize,
} from '../../wire/memory.js';
import type { Page } from '../../wire/paging.js';
import type { MemoryStores } from './stores.js';
import { type MemoryAuthor, MemoryWriter } from './writer.js';

const CURSOR = 'memories:';

/** What clients can do with the memories of a store. */
export class Memories {
  constructor(
    private readonly database: Database,
    private readonly stores: MemoryStores,
  ) {}

  create(
    caller: Caller & MemoryAuthor,
    storeId: string,
    params: MemoryCreate,
    view: MemoryView,
  ): Promise<Memory> {
    return this.write(caller, storeId, view, (writer) => writer.create(params.path, params.content));
  }

  update(
    caller: Caller & MemoryAuthor,
    storeId: string,
    id: string,
    { path, content, precondition }: MemoryUpdate,
    view: MemoryView,
  ): Promise<Memory> {
    return this.write(caller, storeId, view, async (writer) => {
      const memory = await writer.get(id);
      const text = content ?? (await writer.read(memory));
      return writer.update(memory, path ?? memory.path, text, precondition?.content_sha256);
    });
  }

  async delete(
    author: MemoryAuthor,
    storeId: string,
    id: string,
    expected: string | undefined,
  ): Promise<BetaManagedAgentsDeletedMemory> {
    await this.database.write(async (sql) => {
      const writer = await MemoryWriter.open(sql, this.stores, author, storeId);
      await writer.delete(await writer.get(id), expected);
    });
    return { type: 'memory_deleted', id };
  }

  async get(workspaceId: string, storeId: string, id: string, view: MemoryView): Promise<Memory> {
    await this.stores.get(workspaceId, storeId);
    const [memory] = isId(id) ? await this.read(storeId, 'memories.id', [id], view) : [];
    if (!memory) throw notFound('memory of this store', id);
    return memory;
  }

  /** By path. The paths are sorted here, since each database has its own idea of their order. */
  async list(workspaceId: string, storeId: string, query: MemoryListQuery): Promise<Page<MemoryListItem>> {
    await this.stores.get(workspaceId, storeId);
    const { path_prefix: prefix, depth, page, view } = query;
    const after = page === undefined ? '' : pathIn(page);
    const all = this.database.read.selectFrom('memories').select('path').where('store_id', '=', storeId);
    const within = (await all.execute()).map(({ path }) => path).filter((path) => path.startsWith(prefix));
    const rolledUp = (path: string): string => path.slice(0, path.indexOf('/', prefix.length) + 1) || path;
    const rest = [...new Set(depth === 0 ? within : within.map(rolledUp))]
      .filter((path) => path > after)
      .sort();

    const paths = rest.slice(0, pageSize(query));
    const memories = await this.read(storeId, 'memories.path', paths, view);
    return {
      data: paths.flatMap((path): MemoryListItem[] =>
        path.endsWith('/')
          ? [{ type: 'memory_prefix', path }]
          : memories.filter((each) => each.path === path),
      ),
      next_page: rest.length > paths.length ? Buffer.from(CURSOR + paths.at(-1)).toString('base64url') : null,
    };
  }

  private async read(
    storeId: string,
    column: 'memories.id' | 'memories.path',
    values: string[],
    view: MemoryView,
  ): Promise<Memory[]> {
    if (values.length === 0) return [];
    const rows = await this.database.read
      .selectFrom('memories')
      .innerJoin('memory_versions', 'memory_versions.id', 'version_id')
      .selectAll('memories')
      .$if(view === 'full', (query) => query.select('content'))
      .where('memories.store_id', '=', storeId)
      .where(column, 'in', values)
      .execute();
    return rows.map((row) => ({ ...toMemory(row), content: fromJson<string | null>(row.content ?? 'null') }));
  }

  private write(
    caller: Caller & MemoryAuthor,
    storeId: string,
    view: MemoryView,
    change: (writer: MemoryWriter) => Promise<MemoryRow>,
  ): Promise<Memory> {
    return this.database.write(async (sql) => {
      const writer = await MemoryWriter.open(sql, this.stores, caller, storeId);
      const row = await change(writer);
      // A receipt holds no content, since a redaction would not reach it.
      await caller.receipt?.(sql, toMemory(row));
      return { ...toMemory(row), content: view === 'full' ? await writer.read(row) : null };
    });
  }
}

function pathIn(cursor: string): string {
  const text = Buffer.from(cursor, 'base64url').toString();
  if (!text.startsWith(CURSOR)) throw invalid('page: Not a cursor of this list. Pass a next_page value.');
  return text.slice(CURSOR.length);
}

function toMemory({
  id,
  store_id,
  version_id,
  path,
  sha256,
  size,
  created_at,
  updated_at,
}: MemoryRow): Memory {
  return {
    type: 'memory',
    id,
    memory_store_id: store_id,
    memory_version_id: version_id,
    path,
    content: null,
    content_sha256: sha256,
    content_size_bytes: size,
    created_at,
    updated_at,
  };
}
