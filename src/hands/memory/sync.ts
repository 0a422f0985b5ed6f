// A sandbox's writable memory stores, as its server or worker sees them: updated before each call, and written back after it.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { Mutex } from '../../base/mutex.js';
import type { Requests, ToolCall } from '../../runner/protocol.js';
import { inBatches } from '../../store/batches.js';
import { textContent } from '../../wire/content.js';
import type { AttachedStore } from '../../wire/memory.js';
import { list } from '../../wire/parse.js';
import type { HandCall, HandRecord, HandResult } from '../hand.js';
import type { RunnerClient } from '../sandbox/runner-client.js';
import { canWrite } from '../sandbox/tools.js';
import { type HandStores, type ListedMemory, MAX_TEXTS } from './hand-stores.js';
import { newsAmong, shownBy } from './readings.js';
import { namesMemory, type RunningCall, RunningCalls, runningCall } from './running-calls.js';
import { notSaved, type SavingCall } from './saves.js';
import { memoryBatch, memoryPath } from './schemas.js';

/** Enough for the largest store, so only a folder that never stops changing meets it. */
const MAX_BATCHES = 200;
const MAX_NOTES = 10;
/** The longest that a call keeps the folders to itself. It then goes on beside the others. */
const TURN_MS = 2000;
const CONTESTED =
  'changed while this command ran beside another thread. If this command wrote to it, read it to see that no change was lost.';
const CUT_SHORT = 'The sandbox was lost before all the changes that this call made to memory were saved.';

/** What a folder was last given. `asOf` is set while it is known to hold just that. */
interface Given {
  memories: ListedMemory[];
  asOf?: string;
}

class SandboxLost extends Error {}

/** A failure to reach the stores is thrown, so that no result is logged before its changes are stored. */
export class MemorySync {
  private readonly writable: AttachedStore[];
  private readonly given = new Map<AttachedStore, Given>();
  private readonly running = new RunningCalls();
  /** Every step with the folders takes a turn. A call that names a memory keeps it until its changes are stored. */
  private readonly turns = new Mutex();
  /** The call that ended last. The runner offers a refused file once for each. */
  private lastEnded = '';
  private batchesSaved = 0;
  /** What came of the changes that were saved between calls, for the next result. */
  private readonly jobsNotes = new Set<string>();

  constructor(
    private readonly stores: HandStores,
    private readonly hand: HandRecord,
    private readonly runner: RunnerClient,
  ) {
    this.writable = hand.recipe.memoryStores?.filter(({ access }) => access === 'read_write') ?? [];
  }

  /** Makes a call, and gives its result with whatever the agent must know about its memory. */
  async around(ref: HandCall, tool: ToolCall, run: () => Promise<HandResult>): Promise<HandResult> {
    if (this.writable.length === 0) return run();
    const call = runningCall(ref, tool);
    const mustSave = (result: HandResult): boolean => canWrite(tool.name) && !result.fault;
    try {
      const { outcome, saved } = await this.turns.run(async () => {
        await this.prepare(call, tool);
        this.running.add(call);
        const outcome = this.watch(ref, tool, run);
        const result = call.namesMemory
          ? await Promise.race([outcome, sleep(TURN_MS, undefined, { ref: false })])
          : undefined;
        return {
          outcome,
          saved: result && mustSave(result) ? await this.save(call, result, call.saver) : undefined,
        };
      });
      const result = await outcome;
      return saved ?? (mustSave(result) ? await this.saveLate(call, result) : result);
    } finally {
      this.running.remove(call);
    }
  }

  async afterCancel(ref: SavingCall, result: HandResult): Promise<HandResult> {
    return this.writable.length === 0 ? result : this.saveLate(runningCall(ref), result);
  }

  /** Brings the folders up to date, for a person who is about to see them. */
  async refresh(): Promise<void> {
    if (this.writable.length > 0)
      await this.turns.run(() => this.forEachStore((store) => this.update(store)));
  }

  /** Saves what background jobs have written since the last call. A command that is running will do so as it ends. */
  async saveJobsWork(): Promise<void> {
    if (this.writable.length === 0) return;
    await this.turns.run(async () => {
      if (this.running.hasCommands) return;
      const { sessionId = this.hand.madeFor, threadId = '', open = [] } = this.running.lastCommand ?? {};
      const isGuess = this.running.hasCompany({ sessionId, threadId });
      const saver = { id: randomUUID(), sessionId, threadId, open, isGuess };
      const before = this.batchesSaved;
      await this.forEachStore((store) => this.writeBack(store, saver));
      // With nothing to save, a worker can end its sandbox while the server is away.
      if (this.batchesSaved === before) return;
      for (const note of await this.stores.notesOn(saver.id)) this.jobsNotes.add(note);
    });
  }

  /** Stores what others have written to the folders, before this call can overwrite it, and brings them up to date. */
  private async prepare(call: RunningCall, tool: ToolCall): Promise<void> {
    await this.forEachStore((store) => this.update(store));
    call.namesMemory = namesMemory(
      tool,
      [...this.given.values()].flatMap(({ memories }) => memories),
    );
    if (!call.namesMemory && !(canWrite(tool.name) && this.running.hasCompany(call.saver))) return;
    const author = this.running.likeliestAuthor(call);
    const isGuess = author === call || this.running.hasCompany(author.saver);
    await this.forEachStore(async (store) => {
      await this.writeBack(store, { ...author.saver, isGuess });
      await this.update(store);
    });
  }

  /** Runs the call, and records what it showed the thread. */
  private async watch(call: HandCall, tool: ToolCall, run: () => Promise<HandResult>): Promise<HandResult> {
    const { stores } = this;
    const folders = [...this.given];
    const result = await run();
    if (tool.name !== 'bash' && (tool.name !== 'read' || result.isError)) return result;
    const shown = { output: result.text, isRepeat: call.generation !== undefined };
    const knowledge = await stores.knownTo(call);
    for (const [store, { memories }] of folders) {
      const news = { folder: store.mount_path, memories: newsAmong(memories, knowledge) };
      if (news.memories.length === 0) continue;
      const read = await shownBy((ids) => stores.texts(store, ids), news, tool, shown);
      if (read.length > 0)
        await stores.recordRead(
          store,
          read.map(({ version_id }) => version_id),
          call,
        );
    }
    return result;
  }

  /** For a call that did not have the folders to itself. */
  private saveLate(call: RunningCall, result: HandResult): Promise<HandResult> {
    return this.turns.run(() => {
      const { saver } = this.running.likeliestAuthor(call);
      return this.save(call, result, { ...saver, isGuess: this.running.hasCompany(saver) });
    });
  }

  private async save(call: RunningCall, result: HandResult, author: SavingCall): Promise<HandResult> {
    this.lastEnded = call.saver.id;
    const unfit: string[] = [];
    const isWhole = await this.forEachStore(async (store) =>
      unfit.push(...(await this.writeBack(store, author))),
    );
    this.running.remove(call);
    const notes = [
      ...new Set([
        ...this.jobsNotes,
        ...(isWhole ? [] : [CUT_SHORT]),
        ...(await this.stores.notesOn(call.saver.id)),
        ...[...call.contested].map((file) => `${JSON.stringify(file)} ${CONTESTED}`),
        ...unfit,
      ]),
    ];
    this.jobsNotes.clear();
    if (notes.length === 0) return result;
    const rest = notes.length > MAX_NOTES ? [`And ${notes.length - MAX_NOTES} more files like these.`] : [];
    const note = `[Memory: ${[...notes.slice(0, MAX_NOTES), ...rest].join('\n')}]`;
    if (result.remarks) return { ...result, remarks: [...result.remarks, note] };
    return { ...result, content: [...result.content, ...textContent(note)] };
  }

  /** Says whether the sandbox lasted. */
  private async forEachStore(step: (store: AttachedStore) => Promise<unknown>): Promise<boolean> {
    try {
      for (const store of this.writable) await step(store);
      return true;
    } catch (error) {
      if (error instanceof SandboxLost) return false;
      throw error;
    }
  }

  private async update(store: AttachedStore): Promise<void> {
    const listing = await this.stores.list(store, this.given.get(store)?.asOf);
    if (!listing) return;

    const [{ asOf, memories }, folder] = [listing, store.mount_path];
    const hashes = memories.map(({ path, sha256 }): [string, string] => [path, sha256]);
    const differing = new Set(
      await this.ask('memoryCompare', { folder, hashes }, list(memoryPath, 0, 20_000)),
    );
    let left = differing.size;
    for (const some of inBatches(
      memories.filter(({ path }) => differing.has(path)),
      MAX_TEXTS,
    )) {
      const texts = await this.stores.texts(
        store,
        some.map(({ version_id }) => version_id),
      );
      const files = some.flatMap(({ path, version_id }): [string, string][] => {
        const text = texts.get(version_id);
        return text === undefined ? [] : [[path, text]];
      });
      left -= await this.ask('memoryWrite', { folder, files }, z.int());
    }
    this.given.set(store, { memories, asOf: left === 0 ? asOf : undefined });
  }

  /** Gives a note on each file that cannot be a memory. */
  private async writeBack(store: AttachedStore, saver: SavingCall): Promise<string[]> {
    // A trial's changes stay in its folder, since the runner overwrites none that has not been taken.
    if (this.hand.recipe.isTrial) return [];
    const folder = store.mount_path;
    for (let count = 1; ; count++) {
      const next = await this.ask('memoryChanges', { folder, callId: this.lastEnded }, memoryBatch);
      if (next.changes.length > 0) {
        delete this.given.get(store)?.asOf;
        const refused = await this.stores.save(store, next, saver);
        this.batchesSaved += 1;
        this.running.contest(
          next.changes.map(({ path }) => folder + path),
          saver,
        );
        await this.ask('memoryConfirm', { folder, number: next.number, refused }, z.unknown());
      }
      if (!next.more) return next.unfit.map(([path, reason]) => notSaved(folder + path, reason));
      if (count === MAX_BATCHES)
        return [`${folder} keeps changing, so its latest changes are not saved yet.`];
    }
  }

  private async ask<Name extends keyof Requests, Answer>(
    name: Name,
    body: Requests[Name],
    answer: z.ZodType<Answer>,
  ): Promise<Answer> {
    try {
      return answer.parse(await this.runner.ask(name, body));
    } catch {
      this.runner.close('it stopped');
      throw new SandboxLost();
    }
  }
}
