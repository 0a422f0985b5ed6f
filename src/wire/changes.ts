// What changed in a hand's files between two events.

import * as z from 'zod';
import { handName, MAIN_HAND } from './hands.js';
import { savedPath } from './inspection.js';
import { flag, type Page, pageParams } from './paging.js';

const eventId = z.string().regex(/^\w{1,100}$/, 'Must be the id of an event');

const compared = z.strictObject({
  from: eventId.optional(),
  to: eventId.optional(),
  hand: handName.default(MAIN_HAND),
  path: savedPath.optional(),
  include_ignored: flag,
  include_git: flag,
});

export const changesQuery = compared.extend({ count_lines: flag, ...pageParams(200, 1000) });
export const diffQuery = compared.extend({ file: savedPath.optional() });

export type ComparedQuery = z.output<typeof compared>;
export type ChangesQuery = z.output<typeof changesQuery>;
export type DiffQuery = z.output<typeof diffQuery>;

interface Place {
  /** For the next request. It is absolute, and exact: `%XX` stands for a byte. */
  path: string;
  /** For people. It starts at the folder that was compared. A byte that is not UTF-8 reads as U+FFFD. */
  name: string;
}

/** A link's `target` is exact, as a `path` is. */
export type FileVersion = Place & { mode: number; size_bytes: number } & (
    | { type: 'file' }
    | { type: 'symlink'; target: string }
  );

export interface ChangedFile extends Place {
  /** A file that became a link, or the reverse, is `modified`. One that is `renamed` has the same content. */
  status: 'added' | 'deleted' | 'modified' | 'renamed';
  old: FileVersion | null;
  new: FileVersion | null;
  /** Given with `count_lines`. It is null for a binary file. */
  lines?: { added: number; removed: number } | null;
}

/** An event at which the routes for files give this side's content. It is null if the side has no files. */
interface ComparedPoint {
  event_id: string | null;
}

export interface SessionChanges extends Page<ChangedFile> {
  hand: string;
  hands: string[];
  /** The folder that was compared, at which the patch's names start. */
  path: string;
  from: ComparedPoint;
  to: ComparedPoint;
  /** How many files changed, on all pages. */
  total: number;
  /** The first 20 names that changed, and that git ignores. That of a folder ends in a slash. */
  ignored: string[];
  warning: string | null;
}
