import { EventEmitter, setMaxListeners } from 'node:events';
import { frozen } from '../base/frozen.js';
import { Mutex } from '../base/mutex.js';
import type { LoggedEvent } from '../session/events.js';
import { isLight, lightened } from '../session/light-events.js';
import type { Access, Commit, SessionLog, Staged } from '../session/log/log.js';
import type { Draft } from '../session/rules/draft.js';
import {
  type EventQuery,
  type FoundEvents,
  resolveSlice,
  type SessionHead,
  type Slice,
} from '../session/session.js';
import { hasWork, retryTimeOf, type SessionState, threadOf } from '../session/state/state.js';
import { AS_SYSTEM } from '../store/caller.js';

/** A longer wait for a retry is spent with no harness, if the host can time it. */
export const LONG_WAIT_MS = 2000;

/**
 * One epoch's hold on a session: the right to write, and a copy of each running thread's recent events that is kept
 * in step. If the store fails or a newer epoch appears, the claim is released, and all work under it stops.
 */
export class Claim extends EventEmitter<{ change: [] }> {
  head: SessionHead;
  /**
   * Each from its horizon on. What lies before that has been summarised, so the cost of a turn does not grow with it.
   * Harnesses and later turns share these events, so they are frozen.
   */
  private readonly loaded = new Map<string, LoggedEvent[]>();
  /** The threads whose events are at hand with the bytes of their media. The others' are light copies. */
  private readonly whole = new Set<string>();
  private readonly released = new AbortController();
  private readonly steps = new Mutex();
  /** The events of the last change, and when it and all before it will be on disk. */
  private latest: LoggedEvent[];
  private durable: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly log: SessionLog,
    change: Staged<unknown>,
    private readonly hasTimers: boolean,
  ) {
    super();
    this.setMaxListeners(0);
    setMaxListeners(0, this.signal);
    this.head = change.head;
    this.latest = change.events;
    this.awaitDisk(change);
  }

  /** Takes the session over if it has work, and no other node than `node` holds it. `claimed` is a change that has just started a new epoch for this. */
  static async take(
    log: SessionLog,
    sessionId: string,
    claimed?: Staged<unknown>,
    node?: string,
  ): Promise<Claim | undefined> {
    const isFree = ({ state, holder = node }: Pick<SessionHead, 'state' | 'holder'>): boolean =>
      hasWork(state) && (node === undefined || holder === node);
    const change =
      claimed ?? (await log.stage(sessionId, (draft) => isFree(draft) && takeOver(draft, node), AS_SYSTEM));
    return isFree(change.head)
      ? new Claim(log, change, node !== undefined)
      : change.durable.then(() => undefined);
  }

  get signal(): AbortSignal {
    return this.released.signal;
  }

  private get access(): Access {
    return { workspaceId: this.head.workspaceId, epoch: this.head.epoch };
  }

  /** Keeps a thread's recent events at hand from now on. A thread's `form` never changes, since its harness does not. */
  async load(threadId: string, form: 'light' | 'whole'): Promise<void> {
    if (this.loaded.has(threadId)) return;
    await this.inTurn(async () => {
      if (form === 'whole') this.whole.add(threadId);
      const { head, latest } = this;
      const stored = { from: threadOf(head.state, threadId).horizon, to: head.state.length - latest.length };
      const { events, to } = this.log.recent.recall(head.id, threadId, stored);
      const unseen = await this.read({ from: to, to: stored.to }, form, threadId);
      const own = latest.filter((event) => event.thread_id === threadId && event.position >= stored.from);
      this.loaded.set(threadId, events.concat([...unseen, ...own].map((event) => this.toKeep(event))));
    });
  }

  eventsOf(threadId: string): readonly LoggedEvent[] {
    return this.loaded.get(threadId) ?? [];
  }

  /** Saves the next claim from reading again what this one has. All must be durable. */
  remember(): void {
    const { id, state } = this.head;
    for (const [threadId, events] of this.loaded)
      this.log.recent.remember(
        id,
        threadId,
        { from: threadOf(state, threadId).horizon, to: state.length },
        events,
      );
  }

  /** Changes the session, and resolves once that is on disk. */
  async commit<Result>(decide: (draft: Draft) => Result): Promise<Result> {
    const { result, durable } = await this.stage(decide);
    await durable;
    return result;
  }

  /**
   * Changes the session, and may resolve before that is on disk, so that the next change can share
   * its sync. That is safe while nothing leaves the process: a later `commit` covers all before it.
   * If `decide` throws, nothing has changed and the store is well, so the claim stands and the caller gets the error.
   */
  async stage<Result>(decide: (draft: Draft) => Result): Promise<Staged<Result>> {
    let refused: { error: unknown } | undefined;
    const ifStillHeld = (draft: Draft): Result => {
      // While this waited for the store, a change that it builds on may have failed to reach the disk.
      this.signal.throwIfAborted();
      try {
        return decide(draft);
      } catch (error) {
        refused = { error };
        throw error;
      }
    };
    const change = await this.inTurn(async () => {
      const staged = await this.log
        .stage(this.head.id, ifStillHeld, this.access)
        .catch((error: unknown) => (refused && refused.error === error ? undefined : Promise.reject(error)));
      if (!staged) return undefined;
      this.awaitDisk(staged);
      await this.follow(staged);
      return staged;
    });
    if (!change) throw refused?.error;
    return change;
  }

  /** Resolves when all its changes so far are on disk, where other processes can see them. */
  async synced(): Promise<void> {
    await this.durable;
  }

  /** Catches up with what clients have sent. */
  refresh(): Promise<void> {
    return this.inTurn(async () => {
      await this.durable;
      await this.follow({
        head: await this.log.getHead(this.head.id, this.access),
        events: [],
      });
    });
  }

  /** A thread's events in any slice of the log, whole. */
  async slice(threadId: string, slice: Slice): Promise<LoggedEvent[]> {
    const { head } = this;
    const { from, to } = resolveSlice(slice, head.state.length);
    const recent = this.eventsOf(threadId).filter(({ position }) => position >= from && position < to);
    const { horizon } = threadOf(head.state, threadId);
    const events = await this.read({ from, to: Math.min(to, horizon) }, 'whole', threadId);
    for (const event of recent) events.push(isLight(event) ? await this.wholeAt(event.position) : event);
    return events;
  }

  /** The event at a position as the store has it, with the bytes of its media. */
  async wholeAt(position: number): Promise<LoggedEvent> {
    const { head, durable } = this;
    try {
      await durable;
      const [event] = await this.log.eventsOf(head, { from: position, to: position + 1 });
      if (!event) throw new Error(`The log of ${head.id} has no event at position ${position}.`);
      return event;
    } catch (error) {
      this.release(error);
      throw error;
    }
  }

  async search(query: EventQuery & { threadId?: string }): Promise<FoundEvents> {
    const { head, durable } = this;
    await durable;
    return this.log.search(head, query);
  }

  async find(eventId: string): Promise<LoggedEvent | undefined> {
    const { head, durable } = this;
    await durable;
    return (await this.log.findEvents(head, [eventId]))[0];
  }

  /** Stops waiting for something slow, if the claim is released meanwhile. */
  unlessReleased(work: Promise<void>): Promise<void> {
    const { signal } = this;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const released = (): void => reject(signal.reason);
      signal.addEventListener('abort', released);
      work.then(resolve, reject).finally(() => signal.removeEventListener('abort', released));
    });
  }

  /** Once it is released, logs that its work was given up on purpose. Without that, the next harness's takeover reads as a crash. */
  async signOff(): Promise<void> {
    if (!hasHarness(this.head.state, this.hasTimers)) return;
    await this.log.commit(
      this.head.id,
      (draft) => hasHarness(draft.state, this.hasTimers) && draft.append({ type: 'harness.left' }),
      this.access,
    );
  }

  release(reason: unknown): void {
    this.released.abort(reason);
  }

  private inTurn<Result>(step: () => Promise<Result>): Promise<Result> {
    return this.steps.run(async () => {
      this.signal.throwIfAborted();
      return step().catch((error: unknown) => {
        this.release(error);
        throw error;
      });
    });
  }

  private awaitDisk({ durable }: Staged<unknown>): void {
    this.durable = durable;
    durable.catch((error: unknown) => this.release(error));
  }

  private toKeep(event: LoggedEvent): LoggedEvent {
    return frozen(this.whole.has(event.thread_id) ? event : lightened(event));
  }

  private async read(
    slice: Required<Slice>,
    form: 'light' | 'whole',
    threadId?: string,
  ): Promise<LoggedEvent[]> {
    if (slice.from >= slice.to) return [];
    const { log } = this;
    const head = { ...this.head, state: { ...this.head.state, length: slice.to } };
    // A change that is in the same sync as ours cannot be read before that.
    const last = await log.lightEventsOf(head, { from: slice.to - 1, to: slice.to });
    if (last.length === 0) await this.durable;
    return form === 'light' ? log.lightEventsOf(head, slice, threadId) : log.eventsOf(head, slice, threadId);
  }

  private async follow({ head, events }: Omit<Commit<unknown>, 'result'>): Promise<void> {
    const missed = await this.read(
      { from: this.head.state.length, to: head.state.length - events.length },
      this.whole.size > 0 ? 'whole' : 'light',
    );
    for (const event of [...missed, ...events]) this.loaded.get(event.thread_id)?.push(this.toKeep(event));
    for (const [threadId, recent] of this.loaded) {
      const horizon = head.state.threads[threadId]?.horizon;
      if (horizon === undefined) this.loaded.delete(threadId);
      else if ((recent[0]?.position ?? horizon) < horizon)
        this.loaded.set(
          threadId,
          recent.filter(({ position }) => position >= horizon),
        );
    }
    [this.head, this.latest] = [head, events];
    this.emit('change');
  }
}

function takeOver(draft: Draft, node: string | undefined): void {
  draft.takeOver();
  draft.holder = node;
  if (hasHarness(draft.state, node !== undefined))
    draft.append({ type: 'harness.took_over', epoch: draft.epoch });
}

/** Whether, by the log, a harness is at work or is waiting to try a request again. */
function hasHarness(state: SessionState, hasTimers: boolean): boolean {
  const retryAt = retryTimeOf(state);
  if (retryAt === undefined) return state.underway;
  return !hasTimers || Date.parse(retryAt) - Date.parse(state.statusSince) <= LONG_WAIT_MS;
}
