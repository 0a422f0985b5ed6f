import type { Expression, ExpressionBuilder, SqlBool } from 'kysely';
import { inBatches } from '../store/batches.js';
import type { Caller } from '../store/caller.js';
import type { Content, Contents } from '../store/contents.js';
import { withDamageNamed } from '../store/damage.js';
import type { Database, Sql } from '../store/database.js';
import { fileRow, newFile } from '../store/file-rows.js';
import { readPage } from '../store/pages.js';
import { type FileRow, fromJson, type Schema } from '../store/schema.js';
import { ApiError, invalid, notFound } from '../wire/errors.js';
import { type FileListQuery, type FilePage, type FileResource, MAX_FILE_BYTES } from '../wire/files.js';
import { isId, timeOf } from '../wire/ids.js';
import { encodeCursor } from '../wire/paging.js';
import { after, now } from '../wire/time.js';

/** The files that sessions leave in their outputs folder, which are kept in their checkpoints. */
interface Outputs {
  listOutputs(workspaceId: string, sessionId: string): Promise<void>;
  readOutput(
    workspaceId: string,
    stored: { size: number; chunks: string[] },
    name: string,
  ): AsyncIterable<Buffer>;
}

interface Parts {
  database: Database;
  contents: Contents;
  checkpoints: Outputs;
}

export interface ReceivedFile {
  filename: string;
  mime_type: string;
  content: Content;
  expires_in_seconds?: number;
}

/** A file whose bytes are content, which other files may share. */
export interface StoredFile {
  file: FileResource;
  contentId: string;
  /** Set for one that the server made for its own use. Only a list by its session or its id has it. */
  isUnlisted?: boolean;
}

export interface OpenFile {
  file: FileResource;
  /** Nothing is read until it is iterated. */
  bytes: AsyncIterable<Buffer>;
}

/** Uploads, and the files of sessions: their outputs, and their copies of what they mount. */
export class Files {
  constructor(private readonly parts: Parts) {}

  /** Stores the bytes of an upload. Give the result to `create` if all goes well, and then in any case to `discardUnused`. */
  receive(workspaceId: string, bytes: AsyncIterable<Buffer>): Promise<Content> {
    return this.parts.contents.write(workspaceId, bytes);
  }

  /** It stays if a file was made of it. If this fails, the next collection erases it. */
  async discardUnused({ id }: Content): Promise<void> {
    await this.parts.contents.discard(id).catch(() => {});
  }

  create({ workspaceId, receipt }: Caller, upload: ReceivedFile): Promise<FileResource> {
    const { content, expires_in_seconds: seconds } = upload;
    const file = newFile({ ...upload, size_bytes: content.size });
    if (seconds !== undefined) file.expires_at = after(file.created_at, seconds * 1000);
    return this.parts.database.write(async (sql) => {
      await this.add(sql, workspaceId, { file, contentId: content.id });
      await receipt?.(sql, file);
      return file;
    });
  }

  async get(workspaceId: string, id: string): Promise<FileResource> {
    return fromJson((await this.current(workspaceId, id)).body);
  }

  async list(workspaceId: string, query: FileListQuery): Promise<FilePage> {
    const { read } = this.parts.database;
    const { scope_id = '' } = query;
    const sessions = read.selectFrom('sessions').select('id').where('workspace_id', '=', workspaceId);
    if (isId(scope_id) && (await sessions.where('id', '=', scope_id).executeTakeFirst()))
      await this.parts.checkpoints.listOutputs(workspaceId, scope_id);
    return readFilePage(read, workspaceId, query);
  }

  /** For a session that began with files. If this fails, the first request for them does it. */
  async listOutputs(workspaceId: string, sessionId: string): Promise<void> {
    await this.parts.checkpoints.listOutputs(workspaceId, sessionId).catch(() => {});
  }

  /** Answers 404 for a file that is missing or has expired. */
  async open(workspaceId: string, id: string): Promise<OpenFile> {
    const row = await this.current(workspaceId, id);
    return { file: unexpired(row), bytes: this.bytesOf(row) };
  }

  async download(workspaceId: string, id: string): Promise<OpenFile> {
    const opened = await this.open(workspaceId, id);
    if (opened.file.downloadable) return opened;
    throw invalid(
      `Only a session's outputs can be downloaded, and ${id} was uploaded`,
      'file_not_downloadable',
    );
  }

  /** A session's own copy of a file, with a new id and no expiry. It exists once it is given to `add`, with its scope. */
  async copy(workspaceId: string, id: string): Promise<StoredFile> {
    const row = await this.current(workspaceId, id);
    const file = newFile(unexpired(row));
    if (file.size_bytes > MAX_FILE_BYTES)
      throw invalid(`The file ${id} is over 500 MB, so it cannot be mounted.`);
    const contentId = row.content_id ?? (await this.parts.contents.write(workspaceId, this.bytesOf(row))).id;
    return { file, contentId };
  }

  /** The session of a copy must exist by now. */
  async add(sql: Sql, workspaceId: string, { file, contentId, isUnlisted }: StoredFile): Promise<void> {
    const archived_at = isUnlisted ? file.created_at : null;
    await sql
      .insertInto('files')
      .values(fileRow(workspaceId, file, { content_id: contentId, archived_at }))
      .execute();
    await this.parts.contents.hold(sql, contentId, file.id);
  }

  async delete(workspaceId: string, id: string): Promise<{ id: string; type: 'file_deleted' }> {
    const { database, contents } = this.parts;
    const { content_id, output } = await this.current(workspaceId, id);
    await database.write(async (sql) => {
      // An output is still in its sandbox, and its row keeps it from being listed again.
      if (output === null) await this.erase(sql, id);
      else await sql.updateTable('files').set({ archived_at: now() }).where('id', '=', id).execute();
    });
    if (content_id !== null) await contents.discard(content_id).catch(() => {}); // Or the next collection does.
    return { id, type: 'file_deleted' };
  }

  /** Harmless if there is no such file. */
  async erase(sql: Sql, id: string): Promise<void> {
    await sql.deleteFrom('files').where('id', '=', id).execute();
    await this.parts.contents.release(sql, id);
  }

  /** Erases the copies of a session that is being deleted. The rows of its outputs go with its own. */
  async eraseScope(sql: Sql, sessionId: string): Promise<void> {
    const files = sql.selectFrom('files').select('id').where('scope_id', '=', sessionId);
    for (const { id } of await files.where('output', 'is', null).execute()) await this.erase(sql, id);
  }

  /** Lets go of the bytes of files that have expired. What is known of them stays until they are deleted. */
  async expire(): Promise<void> {
    const { database, contents } = this.parts;
    const due = await database.read
      .selectFrom('files')
      .select('id')
      .where('expires_at', '<=', now())
      .execute();
    for (const ids of inBatches(due.map(({ id }) => id))) {
      await database.write(async (sql) => {
        await sql
          .updateTable('files')
          .set({ content_id: null, expires_at: null })
          .where('id', 'in', ids)
          .execute();
        for (const id of ids) await contents.release(sql, id);
      });
    }
  }

  /** An output is checked against the latest checkpoint, which is what keeps its chunks. */
  private async current(workspaceId: string, id: string): Promise<FileRow> {
    const row = await this.find(workspaceId, id);
    if (row.output === null || row.scope_id === null) return row;
    await this.parts.checkpoints.listOutputs(workspaceId, row.scope_id);
    return this.find(workspaceId, id);
  }

  private async find(workspaceId: string, id: string): Promise<FileRow> {
    const query = this.parts.database.read
      .selectFrom('files')
      .selectAll()
      .where('workspace_id', '=', workspaceId)
      .where('id', '=', id)
      .where(isUndeleted);
    const row = isId(id) ? await query.executeTakeFirst() : undefined;
    if (!row) throw notFound('file', id);
    return row;
  }

  private bytesOf({ workspace_id, content_id, chunks, body }: FileRow): AsyncIterable<Buffer> {
    const { contents, checkpoints } = this.parts;
    const { id, filename, size_bytes: size } = fromJson<FileResource>(body);
    const name = `the file ${id} (${JSON.stringify(filename)})`;
    if (chunks === null) return withDamageNamed(name, contents.read(content_id ?? ''));
    return checkpoints.readOutput(workspace_id, { size, chunks: fromJson(chunks) }, name);
  }
}

/** An output's row is archived when it is deleted. Any other archived row is that of an unlisted file. */
function isUndeleted(where: ExpressionBuilder<Schema, 'files'>): Expression<SqlBool> {
  return where('archived_at', 'is', null).or('output', 'is', null);
}

function unexpired({ id, body }: FileRow): FileResource {
  const file = fromJson<FileResource>(body);
  if (file.expires_at === null || file.expires_at > now()) return file;
  throw new ApiError(
    404,
    `The file ${id} expired at ${file.expires_at}. Upload it again.`,
    'file_expired',
  ).because('file missing');
}

const LIST = 'files';
const DEFAULT_LIMIT = 20;

/** Newest first. The answer suits both ways of paging: by `page`, and by `after_id` or `before_id`. */
async function readFilePage(sql: Sql, workspaceId: string, query: FileListQuery): Promise<FilePage> {
  const { ids, scope_id, before_id } = query;
  let rows = sql
    .selectFrom('files')
    .select(['id', 'created_at', 'body'])
    .where('workspace_id', '=', workspaceId)
    .where(isUndeleted);
  // What could name nothing is not sent to the database.
  const known = (id: string): string => (isId(id) ? id : '');
  if (ids) rows = rows.where('id', 'in', ids.map(known));
  if (scope_id !== undefined) rows = rows.where('scope_id', '=', known(scope_id));

  const limit = ids?.length ?? query.limit ?? DEFAULT_LIMIT;
  const include_archived = ids !== undefined || scope_id !== undefined;
  const found = await readPage(LIST, rows, { limit, include_archived, page: query.page ?? cursorAt(query) });
  const data = found.data.map(({ body }) => fromJson<FileResource>(body));
  return {
    data,
    next_page: found.next_page,
    has_more: (before_id ? found.prev_page : found.next_page) !== null,
    first_id: data[0]?.id ?? null,
    last_id: data.at(-1)?.id ?? null,
  };
}

/** A file's id says when it was made, so a client may delete each page before it asks for the next. */
function cursorAt({ after_id, before_id }: FileListQuery): string | undefined {
  const id = after_id ?? before_id;
  if (id === undefined) return undefined;
  const time = timeOf('file', id);
  if (!time) throw invalid(`${after_id ? 'after_id' : 'before_id'}: Not the id of a file.`);
  return encodeCursor({ list: LIST, order: 'desc', time, id, backward: id === before_id });
}
