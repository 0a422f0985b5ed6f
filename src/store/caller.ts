// For whom the store is read or changed: one workspace, or the server itself.

import type { Actor } from '../wire/actors.js';
import type { Payer } from '../wire/spend-limits.js';
import type { Sql } from './database.js';

/**
 * Stands in place of a workspace, and so skips the check that a row belongs to one. It is for the server's own work
 * and the operator's. Never give it with an id that came from a client.
 */
export const AS_SYSTEM: unique symbol = Symbol('as system');

/** Who is making a change. */
export interface Caller {
  workspaceId: string;
  /** Unset in the server's own work. */
  actor?: Actor;
  isAdmin?: boolean;
  hasIdempotencyKey?: true;
  /** Whom the work that it starts is charged to. */
  payer?: Payer;
  /**
   * Call it in the transaction of the change, with the answer. It writes the audit record, and keeps the answer
   * for an Idempotency-Key. It throws if a twin of the request got there first, and so undoes this one.
   */
  receipt?(sql: Sql, answer: unknown, sessionId?: string): Promise<void>;
}

class Undone extends Error {}

/** Refuses or answers as `change` would, and leaves no trace of it: it is undone just before its commit. */
export async function rehearse<Answer>(
  workspaceId: string,
  change: (caller: Caller) => Promise<Answer>,
): Promise<unknown> {
  const receipt: Caller['receipt'] = (_, answer) =>
    Promise.reject(new Undone('Only a rehearsal.', { cause: answer }));
  return change({ workspaceId, receipt }).catch((error: unknown) => {
    if (error instanceof Undone) return error.cause;
    throw error;
  });
}
