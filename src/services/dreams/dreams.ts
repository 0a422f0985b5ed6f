import type { MemoryStores } from '../../catalog/memory/stores.js';
import { newResource, type Resources, unarchived } from '../../catalog/resources.js';
import { NOTHING_USED } from '../../session/state/usage.js';
import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import { readPage } from '../../store/pages.js';
import { fromJson } from '../../store/schema.js';
import { hasEnded, inputsOf } from '../../wire/dream-facts.js';
import type { Dream, DreamCreate, DreamListQuery } from '../../wire/dreams.js';
import { ApiError, invalid, notFound } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import type { Page } from '../../wire/paging.js';
import { now } from '../../wire/time.js';
import type { BackgroundSessions } from '../background/background-sessions.js';
import type { TaskDriver } from '../background/task-driver.js';
import { missingSession } from './obstacles.js';
import { dreamsIn, dreamUsage, type SavedDream, saveDream, toDream } from './rows.js';

interface Parts {
  database: Database;
  memoryStores: MemoryStores;
  background: BackgroundSessions;
  driver: TaskDriver;
}

/** What clients can do with dreams. Each call only commits what is wanted, and `DreamSteps` then does it. */
export class Dreams {
  private readonly stored: Resources<SavedDream>;

  constructor(private readonly parts: Parts) {
    this.stored = dreamsIn(parts.database);
  }

  async create(caller: Caller, keyId: string, params: DreamCreate): Promise<Dream> {
    const { workspaceId } = caller;
    const { storeId, sessionIds } = inputsOf(params);
    const output_behavior = params.output_behavior ?? { type: 'create_new' };
    const isInPlace = output_behavior.type === 'update_existing';
    if (isInPlace && output_behavior.memory_store_id !== storeId)
      throw invalid('output_behavior.memory_store_id: Must be the memory store that inputs names.');
    return this.commit(caller, async (sql) => {
      unarchived('memory store', await this.parts.memoryStores.get(workspaceId, storeId, sql));
      const missing = await missingSession(sql, workspaceId, sessionIds);
      if (missing !== undefined) throw notFound('session', missing);
      if (isInPlace) await requireUnheld(sql, storeId);
      return {
        type: 'dream',
        ...newResource(newId('drm')),
        status: 'pending',
        inputs: params.inputs,
        model: { id: params.model.id, speed: 'standard' },
        instructions: params.instructions ?? null,
        output_behavior,
        outputs: [],
        session_id: null,
        usage: dreamUsage(NOTHING_USED),
        error: null,
        ended_at: null,
        key_id: keyId,
        payer: caller.payer,
        target: null,
        is_live: true,
      };
    });
  }

  async get(workspaceId: string, id: string): Promise<Dream> {
    return this.shown(workspaceId, await this.stored.get(workspaceId, id));
  }

  async list(workspaceId: string, query: DreamListQuery): Promise<Page<Dream>> {
    const { statuses, memory_store_id } = query;
    let rows = this.parts.database.read
      .selectFrom('dreams')
      .selectAll()
      .where('workspace_id', '=', workspaceId);
    if (statuses) rows = rows.where('status', 'in', statuses);
    if (memory_store_id !== undefined) rows = rows.where('store_id', '=', memory_store_id);
    const { data, next_page } = await readPage('dreams', rows, query);
    const shown = data.map(({ body }) => this.shown(workspaceId, fromJson<SavedDream>(body)));
    return { data: await Promise.all(shown), next_page };
  }

  async cancel(caller: Caller, id: string): Promise<Dream> {
    const { usage } = await this.get(caller.workspaceId, id);
    return this.commit(caller, async (sql) => {
      const saved = await this.stored.get(caller.workspaceId, id, sql);
      if (!hasEnded(saved)) return { ...saved, status: 'canceled', ended_at: now(), usage };
      if (saved.status === 'canceled') return saved;
      throw invalid(`The dream ${id} has already ${saved.status}, so it cannot be canceled.`);
    });
  }

  archive(caller: Caller, id: string): Promise<Dream> {
    return this.commit(caller, async (sql) => {
      const saved = await this.stored.get(caller.workspaceId, id, sql);
      if (hasEnded(saved)) return { ...saved, archived_at: saved.archived_at ?? now() };
      throw invalid(`The dream ${id} is ${saved.status}, so it cannot be archived. Cancel it first.`);
    });
  }

  private async commit(
    { workspaceId, receipt }: Caller,
    decide: (sql: Sql) => Promise<SavedDream>,
  ): Promise<Dream> {
    const { database, driver } = this.parts;
    const saved = await database.write(async (sql) => {
      const decided = await decide(sql);
      await saveDream(sql, workspaceId, decided);
      await receipt?.(sql, toDream(decided));
      return decided;
    });
    if (saved.is_live) driver.nudge({ id: saved.id, workspaceId });
    return toDream(saved);
  }

  /** While it is live, its usage is its session's. It keeps a copy at the end, since the session may be deleted. */
  private async shown(workspaceId: string, saved: SavedDream): Promise<Dream> {
    const { is_live, session_id } = saved;
    const head = is_live && session_id && (await this.parts.background.find(workspaceId, session_id));
    return toDream(head ? { ...saved, usage: dreamUsage(head.state) } : saved);
  }
}

/** The caller has locked the store, so two requests cannot both find it free. */
async function requireUnheld(sql: Sql, storeId: string): Promise<void> {
  const live = sql.selectFrom('dreams').select('body').where('live', '=', 1).where('store_id', '=', storeId);
  const holder = (await live.execute())
    .map(({ body }) => fromJson<SavedDream>(body))
    .find(({ output_behavior }) => output_behavior.type === 'update_existing');
  if (!holder) return;
  const advice = hasEnded(holder)
    ? 'It has ended, and is finishing its last writes. Try again in a moment.'
    : 'Wait until it ends, or cancel it.';
  throw new ApiError(409, `The dream ${holder.id} is writing to the memory store ${storeId}. ${advice}`);
}
