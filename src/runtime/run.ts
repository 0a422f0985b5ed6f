import { once, setMaxListeners } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import { resolveModel } from '../model/capabilities.js';
import type { SideUsage, ToolUse } from '../model/model.js';
import { callIdOf, isResult, type LoggedEvent, type ResultEvent } from '../session/events.js';
import type { HeldHand } from '../session/held-hand.js';
import { type Draft, type ThreadDraft, waitingFor } from '../session/rules/draft.js';
import { PROMPTS } from '../session/rules/turns.js';
import type { WorkflowTask } from '../session/rules/workflow-agents.js';
import type { Bearer, EventQuery, FoundEvents } from '../session/session.js';
import { isAtBudget } from '../session/state/budget.js';
import { roleOf } from '../session/state/roles.js';
import { hasWork, threadOf } from '../session/state/state.js';
import { hasAsyncTools } from '../session/state/tasks.js';
import { agentOf, handsOf } from '../session/state/thread-agents.js';
import type { ThreadState } from '../session/state/thread-state.js';
import type { ModelConfig } from '../wire/agents.js';
import { type ToolResult, toolResult } from '../wire/tool-result.js';
import type { Claim } from './claim.js';

export type RunStop = 'returned' | 'interrupted' | 'waiting' | 'released';

/** The reason on a harness's signal. */
class RunStopped extends Error {
  override name = 'AbortError';
}

/** Every run ends in one of these ways. To make an error takes a stack trace, which would say nothing here. */
const STOPS: Record<RunStop, RunStopped> = {
  returned: new RunStopped('This run of the harness is over (returned).'),
  interrupted: new RunStopped('This run of the harness is over (interrupted).'),
  waiting: new RunStopped('This run of the harness is over (waiting).'),
  released: new RunStopped('This run of the harness is over (released).'),
};

export class KeyConflictError extends Error {
  constructor(key: string) {
    super(`The key "${key}" was already used in this turn, for an effect with other input.`);
  }
}

/** One call of a harness's `run`: what its effects share, and the reasons for which it is stopped. */
export class Run {
  /** Resolves with the first reason to stop. From then on no effect can write. */
  readonly stopped: Promise<RunStop>;
  private readonly controller = new AbortController();
  private announceStop: (stop: RunStop) => void = () => {};

  /** The calls of the responses that the harness has been given, until it makes them. */
  readonly unclaimed: ToolUse[] = [];
  /** What the model request in flight has used so far. It is logged if the request does not finish. */
  unfinished: (() => SideUsage) | undefined;
  private ordinal = 0;
  private readonly running = new Map<string, { input: unknown; result: Promise<unknown> }>();
  private waiting = 0;
  /** How much is under way `beside` the harness. */
  private sideWork = 0;
  /** What the harness, or work beside it, threw. */
  failure: { error: unknown } | undefined;

  readonly agent: ReturnType<typeof agentOf>;
  private turn: number;
  /** The claim's list of the thread's events, and how many of them the next two cover. */
  private indexed: { events?: readonly LoggedEvent[]; count: number } = { count: 0 };
  private readonly keyed = new Map<string, LoggedEvent>();
  private readonly results = new Map<string, ResultEvent>();
  /** The keys of the first so many of that list, from every turn. */
  private allKeys: { events: readonly LoggedEvent[]; count: number; keys: Set<string> } | undefined;

  constructor(
    readonly claim: Claim,
    readonly threadId: string,
    /** Set for an agent of a workflow run. */
    readonly task?: WorkflowTask,
  ) {
    this.agent = { ...agentOf(claim.head, threadId), ...(task?.system && { system: task.system }) };
    this.turn = this.thread.turn ?? claim.head.state.length;
    this.stopped = new Promise((resolve) => {
      this.announceStop = resolve;
    });
    const { signal } = this;
    setMaxListeners(0, signal);
    const check = (): void => {
      if (claim.signal.aborted) this.stop('released');
      else if (waitingFor(claim.head, threadId).includes('user.interrupt')) this.stop('interrupted');
    };
    claim.on('change', check);
    claim.signal.addEventListener('abort', check);
    signal.addEventListener('abort', () => {
      claim.off('change', check);
      claim.signal.removeEventListener('abort', check);
    });
    check();
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  get thread(): ThreadState {
    return threadOf(this.claim.head.state, this.threadId);
  }

  /** The agent's, or the one that the turn has fallen back on. That one has its own defaults, but no right to leave the region. */
  get model(): ModelConfig {
    const { model } = this.agent;
    const fallback = this.thread.fallback?.model ?? model.id;
    return fallback === model.id
      ? model
      : { ...resolveModel({ id: fallback }), inference_geo: model.inference_geo };
  }

  get hands(): HeldHand[] {
    return handsOf(this.claim.head, this.threadId);
  }

  get isAsync(): boolean {
    return hasAsyncTools(this.claim.head, this.threadId);
  }

  /** Whether something in the thread's inbox asks for an answer. */
  get hasPrompt(): boolean {
    const waiting = waitingFor(this.claim.head, this.threadId);
    return PROMPTS.some((type) => waiting.includes(type));
  }

  get bearer(): Bearer {
    const { id, epoch } = this.claim.head;
    return { id, epoch, threadId: this.threadId };
  }

  stop(stop: RunStop): void {
    if (this.signal.aborted) return;
    this.announceStop(stop);
    this.controller.abort(STOPS[stop]);
  }

  fail(error: unknown): void {
    if (!this.signal.aborted) this.failure = { error };
    this.stop('returned');
  }

  /** Ends the harness's part in a turn that has yielded. A primary thread's tasks go on, and a child's end with its report. */
  yieldTurn(): never {
    if (!this.isAsync || this.thread.origin) this.stop('returned');
    this.signal.throwIfAborted();
    throw new RunStopped('This turn has yielded.');
  }

  /** Takes up the turn that has just started. Its keys are its own. */
  followTurn(): void {
    this.turn = this.thread.turn ?? this.turn;
    this.indexed = { count: 0 };
    this.ordinal = 0;
    this.unclaimed.length = 0;
  }

  /** Does work that is no effect of the harness's. Meanwhile the run does not stop to wait. */
  beside(work: () => Promise<void>): void {
    this.sideWork += 1;
    work()
      .then(() => {
        this.sideWork -= 1;
        this.claim.emit('change');
      })
      .catch((error: unknown) => this.fail(error));
  }

  /** The claim's `commit` and `stage`, on this thread. Each rejects if the run has been stopped by the time that its transaction starts. */
  commit<Result>(decide: (thread: ThreadDraft) => Result): Promise<Result> {
    return this.claim.commit((draft) => decide(this.threadIfRunning(draft)));
  }

  async stage(decide: (thread: ThreadDraft) => unknown): Promise<void> {
    await this.claim.stage((draft) => decide(this.threadIfRunning(draft)));
  }

  /**
   * Performs an effect under its key. `perform` must first look for that key in the log, with `logged`.
   * The result is a copy, so a harness that changes it does not change the log.
   */
  effect<Result>(
    given: string | undefined,
    input: unknown,
    perform: (key: string) => Promise<Result>,
  ): Promise<Result> {
    const key = given ?? `#${this.ordinal++}`;
    const twin = this.running.get(key);
    const result = (async (): Promise<Result> => {
      this.signal.throwIfAborted();
      if (typeof key !== 'string') throw new TypeError("An effect's key must be a string.");
      if (twin && !isDeepStrictEqual(twin.input, input)) throw new KeyConflictError(key);
      if (twin) await twin.result;
      return structuredClone(await perform(key));
    })();
    if (!twin) this.running.set(key, { input, result });
    const done = (): void => {
      if (!twin) this.running.delete(key);
      this.stopIfOnlyWaiting();
    };
    // This also keeps an effect that a harness never awaited from ending the process when it rejects.
    result.then(done, done);
    return result;
  }

  /** The event that this turn logged under a key. */
  logged(key: string): LoggedEvent | undefined {
    this.index();
    return this.keyed.get(key);
  }

  /** Whether any turn did, as far back as the latest summary. */
  everLogged(key: string): boolean {
    const events = this.claim.eventsOf(this.threadId);
    if (events !== this.allKeys?.events) this.allKeys = { events, count: 0, keys: new Set() };
    const { count, keys } = this.allKeys;
    for (const event of events.slice(count)) if (event.key !== undefined) keys.add(event.key);
    this.allKeys.count = events.length;
    return keys.has(key);
  }

  findEvents(query: EventQuery): Promise<FoundEvents> {
    return this.claim.search({ ...query, threadId: this.threadId });
  }

  /** The thread's, as far back as the latest summary. */
  events(): LoggedEvent[] {
    return [...this.claim.eventsOf(this.threadId)];
  }

  /** That of a call which has ended in this turn. */
  resultOf(callId: string): ToolResult {
    this.index();
    const result = this.results.get(callId);
    return toolResult(result?.content ?? [], result?.is_error ?? false);
  }

  /** Waits for the session to change. If that is all that any effect is doing, the run stops and the session idles. */
  async awaitClient(): Promise<void> {
    this.waiting += 1;
    this.stopIfOnlyWaiting();
    try {
      await once(this.claim, 'change', { signal: this.signal });
    } finally {
      this.waiting -= 1;
    }
  }

  /** At its budget the run stops, once the calls that are running have ended. It is run again when the budget changes. */
  async awaitBudget(): Promise<void> {
    while (isAtBudget(this.claim.head)) {
      if (this.sideWork === 0) this.stop('waiting');
      await once(this.claim, 'change', { signal: this.signal });
    }
  }

  /** Waits for an advisor or a grader. If the budget has stopped that, this run stops too. */
  async awaitAides(isDone: () => boolean): Promise<void> {
    while (!isDone()) {
      const { head } = this.claim;
      const isStalled = !Object.values(head.state.threads).some(
        (each) => roleOf(each).isAide && hasWork(each),
      );
      if (isStalled && isAtBudget(head) && this.sideWork === 0) this.stop('waiting');
      await once(this.claim, 'change', { signal: this.signal });
    }
  }

  private threadIfRunning(draft: Draft): ThreadDraft {
    this.signal.throwIfAborted();
    return draft.thread(this.threadId);
  }

  private stopIfOnlyWaiting(): void {
    if (this.waiting === 0 || this.sideWork > 0) return;
    // The harness first gets the chance to start whatever it does next.
    setImmediate(() => {
      if (this.waiting > 0 && this.waiting >= this.running.size && this.sideWork === 0) this.stop('waiting');
    });
  }

  private index(): void {
    const events = this.claim.eventsOf(this.threadId);
    if (events !== this.indexed.events) {
      this.indexed = { events, count: events.findLastIndex(({ position }) => position < this.turn) + 1 };
      this.keyed.clear();
      this.results.clear();
    }
    for (const event of events.slice(this.indexed.count)) {
      if (event.key !== undefined) this.keyed.set(event.key, event);
      if (isResult(event)) this.results.set(callIdOf(event), event);
    }
    this.indexed.count = events.length;
  }
}

/** A value as it will read back from the log, and no longer the harness's to change. */
export function asLogged<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value));
}
