import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { startChores } from '../base/chores.js';
import { onClockJump } from '../base/clock.js';
import { settledBy } from '../base/deadline.js';
import type { Orchestrator } from '../runtime/orchestrator.js';
import type { Staged } from '../session/log/log.js';
import { now, type Timestamp } from '../wire/time.js';
import { inTurn, overShare, type Shares } from './fair-shares.js';
import type { Backlog, Holdings, SessionRef } from './holdings.js';
import type { Membership } from './membership.js';
import type { Handlers } from './methods.js';
import type { Wakes } from './wakes.js';

/** How often it looks at the queue, for a workspace that it owes a place or an offer that never came; and at what it holds. */
const [LOOKS_PER_LEASE, SWEEPS_PER_LEASE] = [10, 2];
/** It takes no more at a time, so that the sessions of a dead node are spread over the rest. */
const BATCH = 50;
/** The wait before it tries again for sessions whose rows were locked. */
const LOCKED_MS = 20;
const MAX_TIMER_MS = 2 ** 31 - 1;

interface Parts {
  orchestrator: Orchestrator;
  holdings: Holdings;
  wakes: Wakes;
  membership: Membership;
  logger: Logger;
  maxSessions: number;
  leaseMs: number;
}

/** Runs the sessions that this node holds, takes more while it has room, and releases those that it cannot keep. */
export class HarnessHost {
  private readonly running = new Map<string, { workspaceId: string; done: Promise<void> }>();
  /** Those that wait to try a model request again. They are held, but take no place. */
  private readonly resting = new Map<string, NodeJS.Timeout>();
  /** Each is woken once it is released, so a wake meanwhile is not lost. */
  private readonly releasing = new Map<string, Promise<void>>();
  /** While sessions wait in the queue, no other goes ahead of them. */
  private hasBacklog = false;
  private isLooking = false;
  private mustLookAgain = false;
  private isOpen = false;
  private stops: (() => void)[] = [];

  constructor(private readonly parts: Parts) {}

  readonly handlers: Handlers = {
    'session.wake': (session) => void this.wake(session),
    'session.offer': (session) => {
      if (this.admit(session)) return true;
      this.hasBacklog = true;
      if (this.room > 0) void this.look();
      return false;
    },
    'session.holding': (id) => this.parts.orchestrator.holding(id),
  };

  /** Whether a session that has just got work can start here at once. */
  get takesMore(): boolean {
    return this.room > 0 && !this.hasBacklog;
  }

  async begin(): Promise<void> {
    const { membership, holdings, logger, leaseMs } = this.parts;
    this.isOpen = true;
    membership.on('lapsed', () => this.letGo('now'));
    membership.on('regained', () => this.sweep().catch(this.failed));
    membership.on('gone', ({ id }) => holdings.releaseIfGone(id).then(() => this.look(), this.failed));
    this.stops = [
      startChores(leaseMs / LOOKS_PER_LEASE, logger, { queue: () => this.look().then(() => this.share()) }),
      startChores(leaseMs / SWEEPS_PER_LEASE, logger, { sweep: () => this.sweep() }),
      onClockJump(() => this.endRests()),
    ];
    await holdings
      .releaseOrphans()
      .then(() => this.sweep())
      .catch(this.failed);
    void this.look();
  }

  /** For a session that this node holds. */
  wake(session: SessionRef, claimed?: Staged<unknown>): void {
    if (!this.admit(session, claimed)) void this.release(session.id);
  }

  /** Each session leaves once no model request or MCP call of its own is in flight, or else at the deadline. */
  async drain(deadline: AbortSignal): Promise<void> {
    this.isOpen = false;
    for (const stop of this.stops) stop();
    this.letGo('soon');
    this.endRests();
    const runs = [...this.running.values()].map(({ done }) => done);
    await settledBy(deadline, [...runs, ...this.releasing.values()]);
    this.letGo('now');
  }

  private get room(): number {
    const { membership, maxSessions } = this.parts;
    return this.isOpen && membership.holdsLease ? maxSessions - this.running.size : 0;
  }

  private get shares(): Shares {
    const shares: Shares = new Map();
    for (const [id, { workspaceId }] of this.running)
      if (!shares.get(workspaceId)?.push(id)) shares.set(workspaceId, [id]);
    return shares;
  }

  private readonly failed = (error: unknown): void =>
    this.parts.logger.warn({ err: error }, 'could not take or release sessions');

  /** False if the session needs a place, and `mayStart` gives it none. */
  private admit(
    { id, workspaceId }: SessionRef,
    claimed?: Staged<unknown>,
    mayStart = this.takesMore,
  ): boolean {
    const { orchestrator } = this.parts;
    if (this.releasing.has(id) || orchestrator.nudge(id)) return true;
    if (!mayStart) return false;
    this.forgetRest(id);
    const done: Promise<void> = orchestrator.run(id, claimed).then((resumeAt) => {
      // A wake may have come between the end of that run and this.
      if (this.running.get(id)?.done !== done) return undefined;
      this.running.delete(id);
      if (this.hasBacklog) void this.look();
      if (resumeAt === undefined) return undefined;
      return this.isOpen && resumeAt > now() ? this.rest(id, resumeAt) : this.release(id);
    });
    this.running.set(id, { workspaceId, done });
    return true;
  }

  private rest(id: string, until: Timestamp): void {
    const wait = Math.min(Date.parse(until) - Date.now(), MAX_TIMER_MS);
    const resume = (): void => {
      this.forgetRest(id);
      this.parts.wakes.wake(id);
    };
    this.resting.set(id, setTimeout(resume, wait));
  }

  private forgetRest(id: string): void {
    clearTimeout(this.resting.get(id));
    this.resting.delete(id);
  }

  /** Whichever node takes each of them works out its wait anew. */
  private endRests(): void {
    for (const id of this.resting.keys()) void this.release(id);
  }

  private letGo(when: 'soon' | 'now'): void {
    for (const id of this.running.keys()) this.parts.orchestrator.letGo(id, when);
  }

  /** If this fails, the session is still this node's, and the sweep finds it. */
  private release(id: string): Promise<void> {
    const { holdings, membership, wakes } = this.parts;
    this.forgetRest(id);
    const released = holdings
      .release(membership.self.id, id)
      .finally(() => this.releasing.delete(id))
      .then(() => wakes.wake(id), this.failed);
    this.releasing.set(id, released);
    return released;
  }

  /** Fills its places from the queue. A call during a look leads to one more. It never fails. */
  private async look(): Promise<void> {
    this.mustLookAgain = true;
    if (this.isLooking) return;
    this.isLooking = true;
    try {
      while (this.room > 0 && this.mustLookAgain) {
        this.mustLookAgain = false;
        const backlogs = await this.parts.holdings.backlogs();
        this.hasBacklog = backlogs.length > 0;
        this.mustLookAgain ||= this.hasBacklog;
        if (this.hasBacklog && (await this.takeFrom(backlogs)) === 0) await sleep(LOCKED_MS);
      }
    } catch (error) {
      this.failed(error);
    }
    // A node that is full cannot tell what waits, so it looks before it gives away its next place.
    this.hasBacklog ||= this.mustLookAgain;
    this.isLooking = false;
  }

  /** Tells how many it got. */
  private async takeFrom(backlogs: Backlog[]): Promise<number> {
    const { holdings, membership } = this.parts;
    const each = Math.ceil(Math.min(this.room, BATCH) / backlogs.length);
    let count = 0;
    for (const { workspaceId } of inTurn(backlogs, this.shares)) {
      if (this.room <= 0 || count >= BATCH) break;
      const taken = await holdings.take(membership.self.id, workspaceId, Math.min(each, this.room));
      for (const session of taken)
        if (!this.admit(session, undefined, this.room > 0)) void this.release(session.id);
      count += taken.length;
    }
    return count;
  }

  private async share(): Promise<void> {
    const { holdings, orchestrator, maxSessions } = this.parts;
    if (this.running.size < maxSessions) return;
    const ids = overShare(await holdings.backlogs(), this.shares);
    const leaver = ids.find((id) => orchestrator.canLeave(id)) ?? ids[0];
    if (leaver) orchestrator.letGo(leaver, 'soon');
  }

  /** Makes up for wakes that never came, and takes up what this node held before it restarted or lost its lease. */
  private async sweep(): Promise<void> {
    const { holdings, membership } = this.parts;
    const known = new Set([...this.running.keys(), ...this.resting.keys()]);
    for (const session of await holdings.heldBy(membership.self.id)) {
      const isKnown = known.has(session.id) || this.running.has(session.id) || this.resting.has(session.id);
      if (!isKnown || session.inboxSize > 0) this.wake(session);
    }
  }
}
