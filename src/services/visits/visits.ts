import type { Duplex } from 'node:stream';
import { addAbortSignal } from 'node:stream';
import type { Visit } from '../../hands/hand.js';
import { type HeldHand, traitsOf } from '../../session/held-hand.js';
import type { Feed, Notice } from '../../session/log/feed.js';
import type { SessionLog } from '../../session/log/log.js';
import type { SessionHead } from '../../session/session.js';
import { ApiError, invalid, messageOf, notFound, quote } from '../../wire/errors.js';
import { MAIN_HAND } from '../../wire/hands.js';

/** A hand, as a client names it. */
export interface HandAddress {
  workspaceId: string;
  sessionId: string;
  hand: string;
}

/** Reaches the hand's sandbox wherever it is. Gives nothing if none is running, and none was to be woken. */
export type ReachHand = (hand: HeldHand, visit: Visit, signal: AbortSignal) => Promise<Duplex | undefined>;

/** Streams of bytes between people and the sandboxes of their sessions. */
export class Visits {
  constructor(private readonly parts: { log: SessionLog; feed: Feed; reach: ReachHand }) {}

  /** Throws the refusal, if the hand is of a kind or in a state that takes no visit. */
  async check({ workspaceId, sessionId, hand }: HandAddress): Promise<HeldHand> {
    return visitedHand(await this.parts.log.getHead(sessionId, { workspaceId }), hand);
  }

  /**
   * Whoever asks must have been found fit to. The stream fails when `signal` aborts, and when the session is archived
   * or deleted, or lets go of the hand.
   */
  async open(address: HandAddress, visit: Visit, signal: AbortSignal): Promise<Duplex> {
    const { feed, reach } = this.parts;
    const stream = await reach(await this.check(address), visit, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      throw new ApiError(409, messageOf(error), 'visit_failed');
    });
    if (!stream) throw new ApiError(409, 'This hand has no sandbox running.', 'no_sandbox');
    const recheck = (): void =>
      void this.check(address).catch((error: unknown) => error instanceof ApiError && stream.destroy(error));
    stream.once(
      'close',
      feed.subscribe(address.sessionId, (notice) => mayEndVisits(notice) && recheck()),
    );
    // A sandbox may have taken long to start.
    if (visit.presence === 'wakes') recheck();
    return addAbortSignal(signal, stream);
  }
}

function visitedHand({ id, definition, state }: SessionHead, name: string): HeldHand {
  const hand = definition.hands.find((each) => each.name === name);
  if (!hand) throw notFound('hand of this session', name);
  if (state.archivedAt !== null)
    throw invalid(`The session ${id} is archived, so it has no sandbox. Fork it, and go into the fork.`);
  const { runsOn } = traitsOf(hand.recipe);
  if (runsOn === 'program')
    throw invalid(
      `The hand ${quote(name)} is a function of the program that embeds Cuttle, so it has no sandbox.`,
    );
  if (runsOn === 'worker' && name === MAIN_HAND && state.servedBy === 'client')
    throw invalid(
      `The hand ${quote(name)} is left to an SDK worker, which takes only tool calls. Serve its environment with \`cuttle worker\`.`,
    );
  return hand;
}

function mayEndVisits(notice: Notice): boolean {
  if (notice.type !== 'committed') return notice.type === 'deleted' || notice.type === 'moved';
  return notice.events.some(({ type }) => type === 'session.archived' || type === 'hand.released');
}
