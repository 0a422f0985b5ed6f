import { setTimeout as sleep } from 'node:timers/promises';
import { settledBy } from '../base/deadline.js';
import type { Waker } from '../harness/harness.js';
import { type SessionLog, type Staged, StaleEpochError } from '../session/log/log.js';
import { waitingFor } from '../session/rules/draft.js';
import { retryTimeOf, type SessionState } from '../session/state/state.js';
import { isNotFound, messageOf } from '../wire/errors.js';
import { fromNow, now, type Timestamp } from '../wire/time.js';
import { Claim, LONG_WAIT_MS } from './claim.js';
import { type RuntimeParts, runThreads } from './turn.js';

const FIRST_RETRY_MS = 100;
const MAX_RETRY_MS = 5000;
/** A store that is out of reach must not keep a session from moving, or a server from stopping. */
const SIGN_OFF_MS = 500;
const CLAIM_ENDED = new Error('The claim on this session has ended.');

/** A session that this process is working on. An idle session has no such record. */
interface Active {
  claim?: Claim;
  /** Whether the session was woken since it was last taken, and so must be looked at again. */
  woken: boolean;
  /** The last failure of the store, while the session waits to be taken again. */
  failure?: { message: string; at: Timestamp };
  /** Set once it is to be given up: `soon` is when nothing is in flight that would have to be done again. */
  leaving?: 'soon' | 'now';
  /** When it should next be run, if it was given up with work left. */
  resumeAt?: Timestamp;
  done?: Promise<void>;
}

/** Sees to it that every session with work has one harness. */
export class Orchestrator implements Waker {
  private readonly active = new Map<string, Active>();
  private readonly closing = new AbortController();

  constructor(
    private readonly log: SessionLog,
    private readonly parts: RuntimeParts & { node?: string },
  ) {
    parts.metrics.gauge('sessions_active', 'Sessions that this server is working on', () => this.active.size);
  }

  wake(sessionId: string, claimed?: Staged<unknown>): void {
    if (this.closing.signal.aborted) return;
    if (this.nudge(sessionId)) return;
    const active: Active = { woken: true };
    this.active.set(sessionId, active);
    active.done = this.work(sessionId, active, claimed);
  }

  /** Tells a session's harness, if it is here, that there is new input. */
  nudge(sessionId: string): boolean {
    const running = this.active.get(sessionId);
    if (running) running.woken = true;
    // A failed refresh releases the claim, and `work` takes it from there.
    running?.claim?.refresh().catch(() => {});
    return running !== undefined;
  }

  /** Wakes a session, and resolves when this process has done with it: with a time, if it is to be run again then. */
  async run(sessionId: string, claimed?: Staged<unknown>): Promise<Timestamp | undefined> {
    this.wake(sessionId, claimed);
    const active = this.active.get(sessionId);
    await active?.done;
    // A wake that came as it was leaving has not been looked at.
    return active && !active.woken ? active.resumeAt : now();
  }

  /** Gives a session up where it stands. Its commands keep running, for the next harness to collect. */
  letGo(sessionId: string, when: 'soon' | 'now'): void {
    const active = this.active.get(sessionId);
    if (!active) return;
    active.leaving = when;
    active.resumeAt = now();
    this.leaveIfDue(active);
  }

  /** Whether giving it up now would lose nothing. */
  canLeave(sessionId: string): boolean {
    const claim = this.active.get(sessionId)?.claim;
    return claim !== undefined && !isInFlight(claim.head.state);
  }

  /** Wakes every session that had work when the last server stopped. */
  async recover(): Promise<void> {
    for (const sessionId of await this.log.withWork()) {
      this.parts.metrics.recovered('harness');
      this.wake(sessionId);
    }
  }

  /** Whether a harness has the session, and if not, what last kept one from it. */
  holding(sessionId: string): { held: boolean; failure?: Active['failure'] } {
    const active = this.active.get(sessionId);
    return { held: active?.claim !== undefined, failure: active?.failure };
  }

  /** Lets go of every session where it stands. Commands keep running, for the next server to collect. */
  async close(): Promise<void> {
    this.closing.abort(new Error('The server is shutting down.'));
    for (const { claim } of this.active.values()) claim?.release(this.closing.signal.reason);
    await Promise.all([...this.active.values()].map(({ done }) => done));
  }

  private async work(sessionId: string, active: Active, claimed?: Staged<unknown>): Promise<void> {
    const { signal } = this.closing;
    let delay = FIRST_RETRY_MS;
    for (let change = claimed; active.woken && !active.leaving && !signal.aborted; change = undefined) {
      active.woken = false;
      try {
        await this.runUntilIdle(sessionId, active, change);
      } catch (error) {
        const notOurs = error instanceof StaleEpochError || isNotFound(error);
        if (notOurs || active.leaving || signal.aborted) continue;
        this.parts.logger.error(
          { session: sessionId, err: error },
          'session stopped by a failure; will resume',
        );
        active.failure = { message: messageOf(error), at: now() };
        active.woken = true;
        await sleep(delay, undefined, { signal }).catch(() => {});
        delay = Math.min(delay * 2, MAX_RETRY_MS);
      }
    }
    this.active.delete(sessionId);
  }

  private async runUntilIdle(sessionId: string, active: Active, claimed?: Staged<unknown>): Promise<void> {
    const woken = performance.now();
    const claim = await Claim.take(this.log, sessionId, claimed, this.parts.node);
    if (!claim || this.closing.signal.aborted) return;
    this.parts.metrics.observe('queue_delay', performance.now() - woken);
    active.claim = claim;
    claim.on('change', () => this.leaveIfDue(active));
    try {
      this.leaveIfDue(active);
      if (active.woken) await claim.refresh();
      await runThreads(claim, this.parts);
      claim.remember();
    } finally {
      // Nothing that this claim began may write once it is over.
      claim.release(CLAIM_ENDED);
      active.claim = undefined;
      if (active.leaving || this.closing.signal.aborted)
        await settledBy(AbortSignal.timeout(SIGN_OFF_MS), [claim.signOff()]);
    }
  }

  private leaveIfDue(active: Active): void {
    const { claim } = active;
    if (!claim) return;
    const retryAt = this.parts.node ? retryTimeOf(claim.head.state) : undefined;
    if (retryAt && retryAt > fromNow(LONG_WAIT_MS) && !waitingFor(claim.head).includes('user.interrupt'))
      Object.assign(active, { leaving: 'now', resumeAt: retryAt });
    if (active.leaving === 'now' || (active.leaving && !isInFlight(claim.head.state)))
      claim.release(CLAIM_ENDED);
  }
}

function isInFlight({ threads }: SessionState): boolean {
  return Object.values(threads).some(
    ({ request, calls }) => request !== null || calls.some(({ started }) => started),
  );
}
