import type { Files } from '../../catalog/files.js';
import { copySome } from '../../catalog/memory/copy.js';
import { memoriesOf } from '../../catalog/memory/rows.js';
import type { MemoryStores } from '../../catalog/memory/stores.js';
import { MemoryWriter } from '../../catalog/memory/writer.js';
import type { Resources } from '../../catalog/resources.js';
import type { Config } from '../../config/config.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import type { Database, Sql } from '../../store/database.js';
import { hasEnded, inputsOf } from '../../wire/dream-facts.js';
import type { DreamError } from '../../wire/dreams.js';
import { ApiError, ifFound } from '../../wire/errors.js';
import type { MemoryStore, StoreCreate } from '../../wire/memory.js';
import { after, now, type Timestamp } from '../../wire/time.js';
import type { BackgroundSessions, TextFile } from '../background/background-sessions.js';
import type { NextStep, TaskKind, TaskRef } from '../background/task-driver.js';
import { internalError, removalFor } from './obstacles.js';
import { planFor, TRANSCRIPTS } from './plan.js';
import { dreamsIn, dreamUsage, type SavedDream, saveDream } from './rows.js';
import { transcriptOf } from './transcripts.js';

const KEEPS_FAILING = internalError(
  "The server could not start it. Its log has the cause, under this dream's id.",
);
/** A session of which so many calls fail, and none works, has had no sandbox. */
const CALLS_CHECKED = 20;

interface Parts {
  config: Pick<Config, 'dreams'>;
  database: Database;
  log: SessionLog;
  files: Files;
  memoryStores: MemoryStores;
  background: BackgroundSessions;
}

/** Undoes a step that another node has taken, or whose dream has been canceled. */
class Overtaken extends Error {}

/**
 * The life of a dream. It chooses its store, copies the input there, starts its session, ends with that session, and
 * lets go of what it held. Each step commits together with the record of it, so none is taken twice.
 */
export class DreamSteps implements TaskKind {
  private readonly stored: Resources<SavedDream>;

  constructor(private readonly parts: Parts) {
    this.stored = dreamsIn(parts.database);
  }

  unfinished(): Promise<TaskRef[]> {
    const dreams = this.parts.database.read.selectFrom('dreams');
    return dreams.select(['id', 'workspace_id as workspaceId']).where('live', '=', 1).execute();
  }

  async step(task: TaskRef, keepsFailing: boolean): Promise<NextStep> {
    const saved = await this.stored.get(task.workspaceId, task.id);
    if (!saved.is_live) return 'none';
    if (saved.session_id !== null) return this.follow(task, saved, saved.session_id);
    if (hasEnded(saved)) return this.abandon(task, saved);
    const error =
      (await this.obstacleTo(task, saved)) ??
      (keepsFailing ? KEEPS_FAILING : await this.prepare(task, saved));
    if (error) await this.change(task, (dream) => (dream.session_id === null ? ended(dream, error) : dream));
    return 'now';
  }

  /** Takes a step towards its session. Gives the reason if there can be none. */
  private async prepare(task: TaskRef, { target }: SavedDream): Promise<DreamError | undefined> {
    try {
      if (target === null) await this.change(task, (saved, sql) => this.begin(sql, task, saved));
      else if (target.to_copy.length > 0)
        await this.change(task, (saved, sql) => this.copy(sql, task, saved));
      else await this.startSession(task, target.store_id);
      return undefined;
    } catch (error) {
      if (error instanceof Overtaken) return undefined;
      if (!(error instanceof ApiError && error.status < 500)) throw error;
      const saved = await this.stored.get(task.workspaceId, task.id);
      return (await this.obstacleTo(task, saved)) ?? internalError(`It could not start. ${error.message}`);
    }
  }

  /** The copy is of the input as it is at this moment, however long the copying takes. */
  private async begin(sql: Sql, { workspaceId }: TaskRef, saved: SavedDream): Promise<SavedDream> {
    if (saved.status !== 'pending') return saved;
    const { memoryStores, config } = this.parts;
    const input = await memoryStores.get(workspaceId, inputsOf(saved).storeId, sql);
    const memories = await memoriesOf(sql, input.id);
    const { max_store_mb } = config.dreams;
    if (memories.reduce((total, { size }) => total + size, 0) > max_store_mb * 2 ** 20) {
      const message = `The memory store ${input.id} holds over ${max_store_mb} MB. Split it, or raise dreams.max_store_mb in the server's config file.`;
      return ended(saved, { type: 'input_memory_store_too_large', message });
    }
    if (saved.output_behavior.type === 'update_existing')
      return { ...saved, status: 'running', target: { store_id: input.id, to_copy: [] } };
    const copy = await memoryStores.add(sql, workspaceId, copyOf(input, saved));
    const to_copy = memories.map(({ version_id }) => version_id);
    return { ...saved, status: 'running', target: { store_id: copy.id, to_copy } };
  }

  private async copy(sql: Sql, { workspaceId }: TaskRef, saved: SavedDream): Promise<SavedDream> {
    const { target, key_id } = saved;
    if (hasEnded(saved) || !target?.to_copy.length) return saved;
    const author = { workspaceId, memoryActor: { type: 'api_actor', api_key_id: key_id } } as const;
    const writer = await MemoryWriter.open(sql, this.parts.memoryStores, author, target.store_id);
    return { ...saved, target: { ...target, to_copy: await copySome(sql, writer, target.to_copy) } };
  }

  private async startSession(task: TaskRef, storeId: string): Promise<void> {
    const { log, files, memoryStores, background } = this.parts;
    const { id, workspaceId } = task;
    const unstarted = async (sql?: Sql): Promise<SavedDream> => {
      const saved = await this.stored.get(workspaceId, id, sql);
      if (hasEnded(saved) || saved.session_id !== null) throw new Overtaken();
      return saved;
    };
    const saved = await unstarted();
    const transcripts: TextFile[] = [];
    try {
      // Ids begin with the time, so these are oldest first.
      for (const sessionId of inputsOf(saved).sessionIds) {
        const text = transcriptOf(log, await log.getHead(sessionId, { workspaceId }));
        const path = `${TRANSCRIPTS}/${String(transcripts.length + 1).padStart(3, '0')}-${sessionId}.txt`;
        transcripts.push({ path, content: await files.receive(workspaceId, text) });
        await unstarted();
      }
      const plan = planFor(saved, await memoryStores.get(workspaceId, storeId), transcripts);
      await background.start({ workspaceId, payer: saved.payer }, plan, async (sql, session_id) => {
        const outputs = [{ type: 'memory_store', memory_store_id: storeId } as const];
        await saveDream(sql, workspaceId, { ...(await unstarted(sql)), session_id, outputs });
      });
    } catch (error) {
      for (const { content } of transcripts) await files.discardUnused(content);
      throw error;
    }
  }

  /** Its status commits with the archiving of its session, so whoever sees the stream end finds the dream ended. */
  private async follow(task: TaskRef, saved: SavedDream, sessionId: string): Promise<NextStep> {
    const { background } = this.parts;
    const head = await background.find(task.workspaceId, sessionId);
    if (!head) return this.settle(task, internalError(`Its session, ${sessionId}, was deleted.`));
    const outcome = hasEnded(saved) ? null : await this.outcomeOf(task, saved, head);
    if (outcome === undefined) {
      const { storeId, sessionIds } = inputsOf(saved);
      const inputs = [storeId, ...sessionIds, ...saved.outputs.map(({ memory_store_id }) => memory_store_id)];
      return { sessions: [sessionId], inputs, until: this.deadlineOf(saved) };
    }
    const isClosed = await background.close(head, async (sql, { state }) => {
      const current = await this.stored.get(task.workspaceId, task.id, sql);
      await saveDream(sql, task.workspaceId, { ...ended(current, outcome), usage: dreamUsage(state) });
    });
    if (!isClosed) return { sessions: [sessionId] };
    await background.release(head);
    return this.settle(task, outcome);
  }

  /** Null if it has done its work, and nothing while it is still at it. */
  private async outcomeOf(
    task: TaskRef,
    saved: SavedDream,
    head: SessionHead,
  ): Promise<DreamError | null | undefined> {
    const { database, log, background } = this.parts;
    const ending = await background.endingOf(head);
    if (ending?.type !== 'finished') {
      const cut = ending && internalError(`Its session did not finish. ${ending.reason}`);
      return (await this.obstacleTo(task, saved)) ?? cut;
    }
    const removal = await removalFor(database.read, task.workspaceId, saved);
    const { events } = await log.search(head, { types: ['agent.tool_result'], limit: CALLS_CHECKED });
    const hasWorked = events.some((event) => event.type === 'agent.tool_result' && !event.is_error);
    const unread = `Its model read nothing, since it made no tool call that worked. See the session ${head.id}.`;
    return removal ?? (hasWorked ? null : internalError(unread));
  }

  /** A dream that ends before its session starts has named no output, so its copy would be found by nobody. */
  private async abandon(task: TaskRef, { target, output_behavior }: SavedDream): Promise<NextStep> {
    if (target && output_behavior.type === 'create_new')
      await ifFound(this.parts.memoryStores.delete(task.workspaceId, target.store_id));
    return this.settle(task, null);
  }

  private async settle(task: TaskRef, error: DreamError | null): Promise<NextStep> {
    await this.change(task, (saved) => ({ ...ended(saved, error), target: null, is_live: false }));
    return 'none';
  }

  private async obstacleTo({ workspaceId }: TaskRef, saved: SavedDream): Promise<DreamError | undefined> {
    const { database, config } = this.parts;
    const removal = await removalFor(database.read, workspaceId, saved);
    if (removal || now() < this.deadlineOf(saved)) return removal;
    const message = `It took over ${config.dreams.timeout_seconds} s. Give it fewer sessions, or raise dreams.timeout_seconds in the server's config file.`;
    return { type: 'timeout', message };
  }

  private deadlineOf({ created_at }: SavedDream): Timestamp {
    return after(created_at, Math.round(this.parts.config.dreams.timeout_seconds * 1000));
  }

  /** Saves what `decide` makes of the dream as it stands, with no other writer in between. */
  private change(
    { id, workspaceId }: TaskRef,
    decide: (saved: SavedDream, sql: Sql) => SavedDream | Promise<SavedDream>,
  ): Promise<void> {
    return this.parts.database.write(async (sql) =>
      saveDream(sql, workspaceId, await decide(await this.stored.get(workspaceId, id, sql), sql)),
    );
  }
}

/** The first ending is final. */
function ended(saved: SavedDream, error: DreamError | null): SavedDream {
  return hasEnded(saved)
    ? saved
    : { ...saved, status: error ? 'failed' : 'completed', error, ended_at: now() };
}

/** It has a name of its own, since the command line finds a store by its name. */
function copyOf({ name, description }: MemoryStore, { id }: SavedDream): StoreCreate {
  const stem = [...name.replace(/ \(dream \w{6}\)$/, '')].slice(0, 240).join('');
  return { name: `${stem} (dream ${id.slice(-6)})`, description };
}
