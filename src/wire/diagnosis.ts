import type { Attention, SessionResource, SessionStatus } from './sessions.js';
import type { SpendLimit } from './spend-limits.js';
import type { Timestamp } from './time.js';

type Part = 'client' | 'queue' | 'harness' | 'model' | 'hand';
export type LastError = { message: string; at: Timestamp };

export interface Wait {
  part: Part;
  /** The hand's, if the part is one. */
  name?: string;
  reason: string;
  /** Set if it is a child, an advisor or a grader that waits. */
  session_thread_id?: string;
  /** The calls that are waited for. */
  event_ids?: string[];
  retry_at?: Timestamp;
}

/** In the order in which a sandbox goes through them. */
export const PREPARATION_STEPS = ['room', 'packages', 'start', 'restore', 'mount', 'clone', 'setup'] as const;
export type PreparationStep = (typeof PREPARATION_STEPS)[number];
export const MAX_STEP_DESCRIPTION = 300;

/** What is being done to get a hand's sandbox ready. */
export interface HandPreparation {
  hand: string;
  step: PreparationStep;
  /** For a person to read. It may name packages, a repository or a program. */
  description: string;
  /** When the step began. */
  since: Timestamp;
}

/** What a session waits on. It holds no message and no call's content, so an operator can read it without reading the session. */
export interface Diagnosis {
  type: 'session_diagnosis';
  session_id: string;
  status: SessionStatus;
  /** Tells a session that failed, or that needs a person, from one that has finished. */
  attention: Attention | null;
  waiting_on: Wait | null;
  /** The monthly limit that holds it, if one does. */
  spend_limit?: SpendLimit;
  /** The calls, on any thread, that are the client's to answer. */
  awaited_event_ids: string[];
  since: Timestamp;
  /** For each hand that a call has waited a while for. The step that has lasted longest is first. */
  preparing: HandPreparation[];
  /** Of the part that is waited on. */
  last_error: LastError | null;
  errors: Partial<Record<Part, LastError>>;
}

/** A session in a list that was asked to include this. */
export type DiagnosedSession = SessionResource & { diagnosis: Diagnosis };
