// What takes up the disk, and which sessions retention would erase.

import * as z from 'zod';
import { pageParams } from './paging.js';
import type { Attention } from './sessions.js';
import type { Timestamp } from './time.js';

const DAYS = 'Must be a number of days above 0, and at most 36500';

export const retentionDays = z.number(DAYS).positive(DAYS).max(36_500, DAYS);

export const retentionQuery = z.strictObject({
  ...pageParams(100, 1000),
  days: z.string().transform(Number).pipe(retentionDays).optional(),
});

export type RetentionQuery = z.output<typeof retentionQuery>;

export interface SizedSession {
  id: string;
  title: string | null;
  active_at: Timestamp;
  attention: Attention | null;
  /** Its own events, and what its checkpoints added to the store, as of its last activity. */
  bytes: number;
}

export interface SessionTotals {
  sessions: number;
  bytes: number;
}

export interface RetentionDryRun {
  type: 'retention_dry_run';
  /** What the server's config says. Null if it erases nothing. */
  configured_days: number | null;
  /** What this run tried. Null if no time was given or configured, in which case nothing is listed. */
  days: number | null;
  workspace: SessionTotals;
  /** In every workspace. Null for all but the server's admins. */
  server: SessionTotals | null;
  /** The workspace's, from the one that has been idle longest. */
  data: SizedSession[];
  next_page: string | null;
  /** Whether some sessions are still to be indexed, and so are left out. */
  is_indexing: boolean;
}

/** In bytes. */
export interface StorageParts {
  /** The events of sessions, which are in the database. */
  logs: number;
  checkpoints: number;
  files: number;
  skills: number;
  /** Every version of every memory. These are in the database too. */
  memory: number;
  /** Null if they cannot be measured. */
  sandboxes: number | null;
}

export interface StorageReport {
  type: 'storage';
  measured_at: Timestamp;
  workspace: StorageParts;
  /** Of every workspace, with the size of the whole database. Null for all but the server's admins. */
  server: (StorageParts & { database: number }) | null;
  largest_sessions: SizedSession[];
  /** Whether some sessions are still to be indexed, and so are left out. */
  is_indexing: boolean;
}
