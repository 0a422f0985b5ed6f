// Which version of each memory a thread knows. A folder is updated between calls, so a rewrite that was composed
// from an earlier reading looks, on disk, like a change to the latest version. Only this record tells the two apart.

import { posix } from 'node:path';
import { absolutePath } from '../../runner/files/given-path.js';
import { type CallRef, MAX_WHOLE_READ_BYTES, type ToolCall } from '../../runner/protocol.js';
import type { Sql } from '../../store/database.js';
import type { MemoryRow } from '../../store/schema.js';
import type { HandRecord } from '../hand.js';

export const MAX_CANDIDATES = 100;
/** A shorter text could be in any output by chance. */
const TELLING_LENGTH = 16;

/** The file that a file tool names. */
export function fileOf(tool: ToolCall | undefined): string | undefined {
  return tool && 'file_path' in tool.input ? posix.resolve(absolutePath(tool.input.file_path)) : undefined;
}

export type ThreadRef = Pick<CallRef, 'sessionId' | 'threadId'>;

/** A fork's threads have the ids of its parent's. */
export function readerOf({ sessionId, threadId }: ThreadRef): string {
  return `${sessionId}/${threadId}`;
}

/** A thread knows the versions that there were at its `beginning`, and those that it has read or written since. */
export interface Knowledge {
  beginning: string;
  versionIds: string[];
}

type Memory = Pick<MemoryRow, 'version_id' | 'path' | 'size' | 'updated_at'>;

/** Those that the thread does not know as they are. */
export function newsAmong(memories: Memory[], { beginning, versionIds }: Knowledge): Memory[] {
  const known = new Set(versionIds);
  return memories.filter(({ updated_at, version_id }) => updated_at > beginning && !known.has(version_id));
}

/** What one thread has read on one hand. */
export class Readings {
  constructor(
    private readonly sql: Sql,
    private readonly hand: HandRecord,
    private readonly thread: ThreadRef,
  ) {}

  /** The last that the thread read or wrote, or else the one that there was before it could read any. */
  async knownVersion(memory: MemoryRow): Promise<string | undefined> {
    const reading = await this.readings()
      .where('memory_id', '=', memory.id)
      .orderBy('reader', 'desc')
      .executeTakeFirst();
    if (reading) return reading.version_id;
    const version = await this.sql
      .selectFrom('memory_versions')
      .select('id')
      .where('store_id', '=', memory.store_id)
      .where('memory_id', '=', memory.id)
      .where('created_at', '<=', await this.beginning())
      .orderBy('created_at', 'desc')
      .limit(1)
      .executeTakeFirst();
    return version?.id;
  }

  async record({ id, version_id }: Pick<MemoryRow, 'id' | 'version_id'>): Promise<void> {
    const { workspaceId: workspace_id, id: hand_id } = this.hand;
    await this.sql
      .insertInto('memory_readings')
      .values({ workspace_id, hand_id, reader: readerOf(this.thread), memory_id: id, version_id })
      .onConflict((row) => row.columns(['hand_id', 'reader', 'memory_id']).doUpdateSet({ version_id }))
      .execute();
  }

  async knowledge(): Promise<Knowledge> {
    const readings = await this.readings().execute();
    return { beginning: await this.beginning(), versionIds: readings.map(({ version_id }) => version_id) };
  }

  private readings() {
    return this.sql
      .selectFrom('memory_readings')
      .select('version_id')
      .where('hand_id', '=', this.hand.id)
      .where('reader', 'in', [readerOf(this.thread), '']);
  }

  /** When the hand was made, or the log began if that is earlier: a fork remembers what its parent read. */
  private async beginning(): Promise<string> {
    const { sql, hand, thread } = this;
    const made = sql.selectFrom('hands').select('created_at').where('id', '=', hand.id);
    const prefix = await sql
      .selectFrom('log_prefixes')
      .select('segment_id')
      .where('session_id', '=', thread.sessionId)
      .where('from_position', '=', 0)
      .executeTakeFirst();
    const began = sql
      .selectFrom('events')
      .select('processed_at')
      .where('segment_id', '=', prefix?.segment_id ?? thread.sessionId)
      .where('position', '=', 0);
    const { created_at } = await made.executeTakeFirstOrThrow();
    return (
      (await began.where('processed_at', '<', created_at).executeTakeFirst())?.processed_at ?? created_at
    );
  }
}

/** Of these memories in `folder`, those that a call has shown whole. A call that is repeated after a crash may give an earlier text. */
export async function shownBy(
  textsOf: (versionIds: string[]) => Promise<Map<string, string>>,
  { folder, memories }: { folder: string; memories: Memory[] },
  tool: ToolCall,
  { output, isRepeat }: { output: string; isRepeat: boolean },
): Promise<Memory[]> {
  const opened = memories.filter(({ path }) => folder + path === fileOf(tool));
  const isPage = tool.name === 'read' && Boolean(tool.input.view_range?.length || tool.input.line_numbers);
  if (tool.name === 'read' && !isPage && !isRepeat)
    return opened.filter(({ size }) => size <= MAX_WHOLE_READ_BYTES);
  const shown = isPage ? output.replace(/^\d+\t/gm, '') : output;

  const isNamed = ({ path }: Memory): boolean =>
    tool.name !== 'bash' || (tool.input.command?.includes(posix.basename(path)) ?? false);
  const room = Buffer.byteLength(output) + TELLING_LENGTH;
  const candidates = (tool.name === 'bash' ? memories : opened)
    .filter(({ size }) => size <= room)
    .sort((a, b) => Number(isNamed(b)) - Number(isNamed(a)))
    .slice(0, MAX_CANDIDATES);
  const texts = await textsOf(candidates.map(({ version_id }) => version_id));
  return candidates.filter((memory) => {
    const text = texts.get(memory.version_id)?.trim();
    return text !== undefined && shown.includes(text) && (text.length >= TELLING_LENGTH || isNamed(memory));
  });
}
