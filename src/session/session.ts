import * as z from 'zod';
import type { Actor } from '../wire/actors.js';
import type { Metadata } from '../wire/metadata.js';
import type { Order } from '../wire/paging.js';
import { describeIssues } from '../wire/parse.js';
import type { Privacy } from '../wire/privacy.js';
import type { AgentSnapshot, Budget } from '../wire/sessions.js';
import type { PinnedSkill } from '../wire/skills.js';
import type { Payer, SpendLimit } from '../wire/spend-limits.js';
import type { Timestamp } from '../wire/time.js';
import type { LoggedEvent, WaitingEvent } from './events.js';
import type { HeldHand } from './held-hand.js';
import type { SessionState } from './state/state.js';

/** What a session was asked to be. */
export interface SessionDefinition extends AgentSnapshot {
  vaultIds: string[];
  /** Set if one of those was private when it was made. It never changes. */
  privacy?: Privacy;
  /** The main one comes first. Its environment and resources are what the API shows as the session's. */
  hands: [HeldHand, ...HeldHand[]];
  budget: Budget | null;
  /** Whether its models had prices when it was made. If not, it shows no cost, not even before its first request. */
  priced: boolean;
  /** Set if its agents go on while calls are open. */
  asyncTools?: true;
  primaryThreadId: string;
  /** Who created, forked or imported it. For a deployment's run, that is the deployment. Format 1 did not keep it. */
  createdBy?: Actor;
  /** Whoever last gave it work. */
  payer?: Payer;
  /** Set if a run of a deployment made it. */
  deploymentId?: string;
  /** Set if it is a trial: a session that an eval or a saved case made, whose id this is. */
  trialOf?: string;
  /** Set if it judges the files that an eval's agent left. It then takes no instructions or skills from them. */
  isJudge?: true;
  /** For a run of an eval: after this many answers from its models, it stops as at its budget. */
  maxSteps?: number;
  title: string | null;
  metadata: Metadata;
}

/** Its agent's and its roster's. Every hand that is made for it has them all. */
export function skillsOf({ hands: [main] }: SessionDefinition): PinnedSkill[] {
  return main.recipe.skills ?? [];
}

/** Input that has been acknowledged, and that its thread has not taken up. */
export interface InboxEntry {
  number: number;
  size: number;
  threadId: string;
  event: WaitingEvent;
}

/** A session at one moment, without its log. */
export interface SessionHead {
  id: string;
  workspaceId: string;
  createdAt: Timestamp;
  epoch: number;
  /** In a cluster, the node that may run it. With work and no holder, it waits for one. */
  holder?: string;
  /** The first position that it wrote itself. Earlier ones it shares with the session it came from. */
  tailStart: number;
  definition: SessionDefinition;
  state: SessionState;
  inbox: InboxEntry[];
  /** A monthly limit that it was under at its last change. If any was reached, it is that one. */
  limit?: SpendLimit;
}

/** Whom a session token is issued to: the harness of one thread, in one epoch. */
export interface Bearer extends Pick<SessionHead, 'id' | 'epoch'> {
  threadId: string;
}

export interface Session extends SessionHead {
  events: LoggedEvent[];
}

/** A slice of a log. Negative positions count from the end, and `to` is exclusive. */
export interface Slice {
  from?: number;
  to?: number;
}

export interface EventQuery extends Slice {
  /** Words that an event's text must all contain, in any case. */
  query?: string;
  types?: readonly string[];
  order?: Order;
  limit: number;
}

export interface FoundEvents {
  events: LoggedEvent[];
  /** Whether others match, beyond the last of these. */
  more: boolean;
}

const position = z.int().optional();
const slice = z.strictObject({ from: position, to: position }).default({});

/** For one that comes from a user's code. */
export function checkedSlice(given: unknown): Slice {
  const { data, error } = slice.safeParse(given);
  if (error) throw new TypeError(`getEvents takes {from, to}. ${describeIssues(error)}`);
  return data;
}

export function resolveSlice({ from = 0, to }: Slice, length: number): Required<Slice> {
  const clamp = (position: number): number =>
    position < 0 ? Math.max(length + position, 0) : Math.min(position, length);
  return { from: clamp(from), to: clamp(to ?? length) };
}
