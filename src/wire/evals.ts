// Cuttle's own routes for evals: what a client asks for, and what it is told.

import * as z from 'zod';
import { modelParams, overridable, version } from './agents.js';
import type { EvalReport } from './eval-report.js';
import { pageParams, repeated } from './paging.js';
import { list, resourceName, text } from './parse.js';
import { resourcesParams } from './resources.js';
import { type Budget, budget, harness } from './sessions.js';
import type { Timestamp } from './time.js';
import type { UsageAmounts } from './usage.js';

export const MAX_RUNS = 10_000;

/** Runs are found by these names, so a database must be able to hold them as they are. */
const name = resourceName(100).refine(
  (given) => !/[\0\p{Cs}]/u.test(given),
  'Must have no NUL, and no half of a surrogate pair',
);
const message = text(1, 500_000);

const relativePath = text(1, 1024).refine(
  (path) => path.split('/').every((part) => !['', '.', '..'].includes(part) && !part.includes('\0')),
  'Must be a path within the workspace, such as src/main.py',
);

/** The text of files, by their paths in /workspace. */
const files = z.record(relativePath, z.string());

/** A gzipped tar that was uploaded to the Files API. */
const folder = z.strictObject({ file_id: z.string() });

/** How a run is judged. A case has a `check` or a `rubric`. */
const judging = {
  check: text(1, 100_000).nullish(),
  check_files: files.nullish(),
  check_folder: folder.nullish(),
  check_timeout_seconds: z.int().min(1).max(3600).nullish(),
  rubric: text(1, 100_000).nullish(),
};

/** Several prompts are turns of one conversation. */
const prompt = z.union([message, list(message, 1, 200)]);

const pastEvent = z.strictObject({ session: z.string(), event: z.string().nullish() });

export const evalCase = z.strictObject({
  name,
  /** The id of a saved case, which gives whatever this one leaves out. */
  saved: z.string().nullish(),
  from: pastEvent.nullish(),
  prompt: prompt.nullish(),
  files: files.nullish(),
  folder: folder.nullish(),
  resources: resourcesParams.nullish(),
  environment: z.string().nullish(),
  vaults: list(z.string(), 0, 50).nullish(),
  ...judging,
});

export const evalVariant = z.strictObject({
  name,
  agent: z.string().nullish(),
  version: version.nullish(),
  model: modelParams.nullish(),
  harness,
  /** The `cuttle.context.` settings, without that prefix. */
  context: z.record(z.string(), z.string()).nullish(),
  ...overridable,
});

export const evalCreate = z
  .strictObject({
    name: name.nullish(),
    cases: list(evalCase, 1, 1000),
    variants: list(evalVariant, 1, 20),
    repeat: z.int().min(1).max(100).default(1),
    concurrency: z.int().min(1).max(64).default(4),
    budget,
    environment: z.string().nullish(),
    /** A run that reaches either limit is stopped, and its work is judged as it stands. */
    timeout_seconds: z.int().min(1).max(86_400).default(1800),
    max_steps: z.int().min(1).max(10_000).default(200),
    /** The model that judges rubrics, so that every variant has the same one. */
    judge_model: modelParams.nullish(),
  })
  .refine(({ cases, variants, repeat }) => cases.length * variants.length * repeat <= MAX_RUNS, {
    path: ['repeat'],
    error: `An eval has at most ${MAX_RUNS} runs: its cases, times its variants, times this`,
  });

export const savedCaseCreate = z.strictObject({
  name,
  from: pastEvent,
  prompt: prompt.nullish(),
  ...judging,
});

export const evalListQuery = z.strictObject(pageParams(20, 100));

export const evalRunListQuery = z.strictObject({
  ...pageParams(100, 1000),
  case: name.optional(),
  variant: name.optional(),
  statuses: repeated(z.enum(['waiting', 'running', 'judging', 'passed', 'failed', 'unjudged']), 6),
});

export type EvalCreate = z.output<typeof evalCreate>;
export type EvalCase = z.output<typeof evalCase>;
export type EvalVariant = z.output<typeof evalVariant>;
export type SavedCaseCreate = z.output<typeof savedCaseCreate>;
export type EvalListQuery = z.output<typeof evalListQuery>;
export type EvalRunListQuery = z.output<typeof evalRunListQuery>;

export type Verdict = 'passed' | 'failed' | 'unjudged';

/** One try of one variant at one case. */
export interface EvalRun {
  type: 'eval_run';
  id: string;
  case: string;
  variant: string;
  /** From 1. */
  attempt: number;
  status: 'waiting' | 'running' | 'judging' | Verdict;
  session_id: string | null;
  /** A sentence on why it failed, or could not be judged. */
  reason: string | null;
  /** The end of what the check printed, or the judge's explanation. */
  output: string | null;
  /** The limit that stopped the agent, if one did. */
  stopped_by: 'timeout' | 'max_steps' | 'own_error' | null;
  /** What the agent spent, without the judge, and without the past that a case goes on from. */
  usage: UsageAmounts;
  /** Its requests to the model. */
  steps: number;
  /** The agent's time, without the judge's. */
  seconds: number;
}

export interface Eval extends EvalReport {
  type: 'eval';
  id: string;
  name: string | null;
  status: 'running' | 'completed' | 'budget_reached' | 'canceled';
  repeat: number;
  concurrency: number;
  budget: Budget | null;
  /** All that it spent, its judges included. */
  usage: UsageAmounts;
  progress: { total: number; running: number; ended: number };
  created_at: Timestamp;
  ended_at: Timestamp | null;
}

/** An event of a session, kept with its files, for evals to go on from. */
export interface SavedCase extends Pick<SavedCaseCreate, 'name' | 'from' | 'prompt' | 'check' | 'rubric'> {
  type: 'eval_case';
  id: string;
  created_at: Timestamp;
}
