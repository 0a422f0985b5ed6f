// A session at one of its events: what the model was sent, and the files.

import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import * as z from 'zod';
import { handName, MAIN_HAND } from './hands.js';
import { type Page, pageParams } from './paging.js';
import type { Timestamp } from './time.js';

/** Why there is nothing to show, or not all. */
export interface Unavailable<Code extends string> {
  code: Code;
  message: string;
}

export interface RequestSpan {
  /** That of its `span.model_request_start`. */
  id: string;
  position: number;
  thread_id: string;
  sent_at: Timestamp;
  /** Whether the event that was asked about is part of it, or of its response. */
  produced_event: boolean;
  /** Whether it is no part of the conversation, as a request for a summary is not. */
  is_aside: boolean;
  /** `unanswered` if it is in flight, or was cut off. */
  status: 'answered' | 'failed' | 'unanswered';
  usage: Record<`${'input' | 'output' | 'cache_creation_input' | 'cache_read_input'}_tokens`, number> | null;
}

/** In the form of the Messages API. */
export interface SentRequest {
  model: string;
  system: Messages.TextBlockParam[];
  tools: Messages.Tool[];
  /** Null if they cannot be rebuilt exactly. */
  messages: Messages.MessageParam[] | null;
}

export interface EventRequest {
  type: 'event_request';
  span: RequestSpan | null;
  request: SentRequest | null;
  unavailable: Unavailable<'no_request' | 'outside_conversation' | 'not_rebuildable'> | null;
  /** The starts of the thread's neighbouring requests. */
  previous_id: string | null;
  next_id: string | null;
}

/** The last event before a call ran. */
export interface CallStart {
  type: 'call_start';
  /** If it `never_started`, the event is the last before its result. While it is `waiting`, that is the end of the log. */
  status: 'started' | 'never_started' | 'waiting';
  /** Null if it runs on none. */
  hand: string | null;
  event_id: string;
  position: number;
  result_position: number | null;
}

export const savedPath = z.string().max(12_500).startsWith('/', 'Must start with "/"');

const place = {
  hand: handName.default(MAIN_HAND),
  path: savedPath.default('/'),
};

export const eventFileQuery = z.strictObject(place);
export const eventFolderQuery = z.strictObject({
  ...place,
  name_contains: z.string().max(255).default(''),
  ...pageParams(200, 1000),
});

export type EventFileQuery = z.output<typeof eventFileQuery>;
export type EventFolderQuery = z.output<typeof eventFolderQuery>;

export type SavedFile = {
  /** For people. A byte that is not UTF-8 reads as U+FFFD. */
  name: string;
  /** For the next request. It is exact: `%XX` stands for a byte. */
  path: string;
  modified_at: Timestamp | null;
  /** The permission bits. */
  mode: number | null;
} & ({ type: 'file'; size_bytes: number } | { type: 'symlink'; target: string } | { type: 'folder' });

export interface EventFolder extends Page<SavedFile> {
  /** How many entries all its pages have. */
  total: number;
  hand: string;
  /** Every hand that the session held at the event. */
  hands: string[];
  checkpoint: { id: string; created_at: Timestamp } | null;
  unavailable: Unavailable<'no_checkpoint' | 'files_expired' | 'files_on_worker' | 'files_not_saved'> | null;
}
