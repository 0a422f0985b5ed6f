import type { MessagesRequest } from '../../src/model/stand-in/request.js';
import type { LoggedEvent } from '../../src/session/events.js';
import type { SentEvent } from '../../src/session/rules/input.js';
import type { Role } from './scenario.js';

/** A call, as the sandbox that ran it saw it. */
export interface CallRun {
  id: string;
  /** Unique to one tool use of the model's. */
  label: string;
  threadId: string;
  writes: boolean;
  epoch: number;
  /** How many events were on disk when it began. */
  logLength: number;
  /** The changes that it found in the files, as the ids of the calls that made them. */
  found: string[];
  /** What it gave, unless the sandbox died first. */
  output?: string;
  sandbox: { generation: number; alive: boolean };
}

/** What really happened in a trial, noted from outside the runtime. */
export class History {
  /** `waiting` has the ids of the events that each left in the inbox. */
  readonly commits: { server: number; epoch: number; events: LoggedEvent[]; waiting: string[] }[] = [];
  readonly acknowledged: { event: SentEvent; onDisk: boolean }[] = [];
  readonly published: { event: LoggedEvent; onDisk: boolean }[] = [];
  /** A response's text begins with the number of its request here. */
  readonly requests: { body: MessagesRequest; fault: string | undefined; role: Role; threadId: string }[] =
    [];
  readonly runs: CallRun[] = [];
}
