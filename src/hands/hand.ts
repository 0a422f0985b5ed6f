import * as z from 'zod';
import type { ToolDefinition } from '../model/model.js';
import { MAX_TAIL_CHARACTERS, type OutputPiece } from '../runner/output-tail.js';
import type { OpenThreads } from '../runner/protocol.js';
import type { VisitRequest } from '../runner/visit-protocol.js';
import type { ProvisionedSandbox } from '../session/events.js';
import type { HeldHand, Recipe } from '../session/held-hand.js';
import type { SetupProblem } from '../store/damage.js';
import type { PreparationStep } from '../wire/diagnosis.js';
import type { SessionError } from '../wire/events.js';
import type { ToolResult } from '../wire/tool-result.js';

/** Anything that runs tools. A harness does not know what it is or where. */
export interface Hand {
  /** Runs a call, or collects one that had started. A dead hand is an error result, never a throw. */
  execute(name: string, input: Record<string, unknown>, call: Execution): Promise<HandResult>;
  /** Ends a call that has started, and gives whatever came of it. */
  cancel(call: HandCall): Promise<HandResult>;
  /** Waits for more of what a started call prints. Gives nothing once there is no more to be had. */
  output?(request: OutputRequest, signal: AbortSignal): Promise<OutputPiece | undefined>;
  /** Saves the files, if the hand is still at the generation that these calls ran in. */
  checkpoint(generation: number, calls: string[]): Promise<SaveResult>;
  /** The session has gone idle, so the hand may give up its sandbox. */
  idle(): void;
}

/** A stream that a person opens into a hand's sandbox. */
export interface Visit {
  request: VisitRequest;
  /**
   * One that `wakes` is given a new sandbox if the hand has none. One that `stays` is not, but keeps a running one from
   * being ended, as the first does. One that `peeks` does not count as a use of it.
   */
  presence: 'wakes' | 'stays' | 'peeks';
}

/** A hand is a record of its own. Sessions hold it by name, and it lasts until the last lets go. */
export interface HandRecord {
  id: string;
  workspaceId: string;
  /** The id of the session that it was made for. */
  madeFor: string;
  recipe: Recipe;
  generation: number;
  savedGeneration: number | null;
  /** Why its last sandbox ended. */
  ending: string | null;
  sandboxId: string | null;
  problems: SetupProblem[];
}

/** How a sandbox ended. All but the reason is known only if it was saved first. */
export interface SandboxEnding {
  reason: string;
  checkpointId?: string | null;
  hadJobs?: boolean;
}

/** The sessions that hold a hand. */
export interface Holders {
  /** Whether one has a call there whose result is not in its log yet. */
  awaitResults(handId: string): Promise<boolean>;
  tell(handId: string, ending: SandboxEnding): Promise<void>;
  /** Has their logs name a checkpoint that no call asked for. */
  noteCheckpoint(handId: string, saved: { checkpointId: string | null; atRest?: boolean }): Promise<void>;
}

/** With `tools`, a hand offers those in place of the sandbox tools. */
export interface HandOffer extends HeldHand, Partial<OwnTools> {
  /** Set while its calls are for the SDK's worker, which knows only the hosted tools. */
  isForSdk?: boolean;
}

/** The tools of a hand that is not a shell. */
export interface OwnTools {
  tools: ToolDefinition[];
  /** What their MCP server says of how to use them. */
  instructions?: string;
}

export interface HandResult extends ToolResult {
  /** Set if it was the hand that failed, and not the tool. It holds no content of the session's. */
  fault?: string;
  /** Set if the shell has lost a folder or variables that later commands may have been written for. */
  shellLost?: true;
  /** Only in a result for a script: what a model would have been told beside the data. */
  remarks?: string[];
}

export type SaveResult =
  { checkpointId: string | null; tooDeep?: boolean; atRest?: boolean } | { failed: string };

export interface HandCall {
  /** The id of the call's event. A hand runs each id at most once. */
  id: string;
  sessionId: string;
  threadId: string;
  /** A hand refuses a session's older epochs. */
  epoch: number;
  /** Set if the log says that the call has started, to the generation that `starting` was given. */
  generation?: number;
  /** The thread's calls that have no result in the log. A hand may forget all its others. */
  open: string[];
  /** What the thread's shell is saved under. A fork's thread has the name of its parent's. */
  caller?: string;
  /** Set for any thread but the first of the session that the hand was made for. */
  isGuest?: boolean;
  /** Set if a script is to read the result, which must then be whole and plain, or else an error. */
  isForScript?: boolean;
  /** A hand may free what it keeps for the session's other threads. */
  threads?: OpenThreads;
}

export interface OutputRequest extends Pick<HandCall, 'id' | 'sessionId' | 'threadId'> {
  generation: number;
  /** How many characters the asker has had. */
  offset: number;
}

/** How a runner or a worker answers that. */
export const nextOutput = z.object({
  piece: z.object({ text: z.string().max(MAX_TAIL_CHARACTERS), offset: z.int().min(0) }).optional(),
});

export interface Execution extends HandCall {
  /** Stops the waiting, and rejects. The call itself goes on. */
  signal: AbortSignal;
  /** The environment's variables, on a worker, whose own recipes have none. */
  env?: Record<string, string>;
  /** Commits the intent. The call has no effect before this resolves. */
  starting(sandbox: StartingSandbox): Promise<void>;
  /** Until then, is told what the call waits for, and is given nothing if that work is broken off. */
  preparing?(step: StepUnderWay | undefined): void;
}

/** A step in getting a sandbox ready. */
export interface StepUnderWay {
  step: PreparationStep;
  description: string;
  /** How long it has lasted. Another machine's clock may not agree with ours, so no time of day is given. */
  ms: number;
}

/** The sandbox that a call is about to run in. */
export interface StartingSandbox {
  generation: number;
  /** The latest checkpoint, the calls that it names, and a generation all of whose calls are in a checkpoint. */
  checkpointId?: string;
  saved: string[];
  savedGeneration?: number | null;
  /** What to tell a model that knew an earlier generation, if its files were not simply restored. */
  replacement?: string;
  /** Why the sandbox before it ended. */
  ending?: string;
  /** Whether the checkpoints of this one hold its shells. */
  keepsShells?: boolean;
  /** Whether it has to do without files whose stored copy is damaged. */
  lacksFiles?: boolean;
  /** Set if it was made for this call. */
  provisioned?: ProvisionedSandbox;
  /** What went wrong in setting it up. */
  problems: SessionError[];
  projectNotes?: ProjectNotes;
}

/** What to tell a model of the instructions and the skills that a sandbox's projects bring. */
export interface ProjectNotes {
  instructions?: string;
  skills?: string;
}
