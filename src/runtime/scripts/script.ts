// A script is a model's JavaScript. All that it can do is make requests of its owner, and all that it learns is the
// answers. So the same answers in the same order bring it to the same place, and its owner need keep nothing else.

import { MB } from '../../base/units.js';

export interface Program {
  /** The body of an async function. */
  source: string;
  /** Where its clock starts, in milliseconds. That also seeds `Math.random`. */
  startedAt: number;
  /** Its functions that give a promise of an answer. A name with a dot, such as `tools.read`, is a method of an object. */
  asks: readonly string[];
  /** Its functions that get no answer. */
  tells: readonly string[];
  /**
   * If set, it ends as a Node program does: once it has returned and has all its answers, or at a rejection that nothing handles.
   * Otherwise only a script that returns nothing while it has calls open ends so.
   */
  outlivesReturn?: boolean;
}

/** One call of one of those functions. They are numbered from 0, in the order made. */
export interface ScriptRequest {
  number: number;
  name: string;
  /** As they read back from JSON. */
  args: unknown[];
}

/** What a request came to: a value that fits JSON, or an error to throw. The script's clock moves to `at`. */
export type Answer = { to: number; at: number } & ({ value: unknown } | { error: string });

/** What the script returned, as JSON if it returned anything; or why it failed. */
export type ScriptEnd = { returned: string | undefined } | { error: string };

export interface Step {
  requests: ScriptRequest[];
  end?: ScriptEnd;
}

export interface Script {
  /**
   * Gives it these answers one by one, starting it first if need be, and resolves once it can only wait.
   * It rejects only if the script's signal aborts or no process can be had, and never for what a script does.
   */
  step(answers: readonly Answer[]): Promise<Step>;
}

/** The signal must abort once the script is no longer wanted. */
export type OpenScript = (program: Program, signal: AbortSignal) => Script;

/** Both are JSON. */
export interface SchemaQuestion {
  schema: string;
  json: string;
}

/** The ways in which the value does not fit, or why the schema cannot be used. */
export type SchemaVerdict = { faults: string[] } | { unusable: string };

export type CheckSchema = (question: SchemaQuestion, signal: AbortSignal) => Promise<SchemaVerdict>;

export const SCRIPT_LIMITS = {
  memoryBytes: 128 * MB,
  /** Of computing, over its whole life. Waiting is free. */
  cpuSeconds: 5,
  /** For one step, by the clock. One long call of a built-in function can only be stopped this way. */
  stepSeconds: 30,
  requests: 10_000,
  /** Of JSON: in one request or in what it returns, and in all of those together. */
  valueCharacters: MB,
  allCharacters: 32 * MB,
  /** Of JSON in all its answers, which are kept for a replay. */
  answerCharacters: 128 * MB,
};

export type ScriptLimits = typeof SCRIPT_LIMITS;
