// The events and records of workflow runs, for the tables in public-events.ts and records.ts.

import * as z from 'zod';
import { counter, idSchema, word } from '../../wire/archive-values.js';
import { list } from '../../wire/parse.js';
import { texts } from './fields.js';

export const MAX_PHASES = 100;

const runId = idSchema('wrun');
const run = { workflow_run_id: runId };
const phase = { ...run, workflow_run_phase_id: idSchema('wrph') };

const ERRORS = ['timeout_error', 'program_error', 'thread_limit_error', 'unknown_error'] as const;
const error = z.strictObject({ type: z.enum([...ERRORS, 'max_workflow_runs_error']), message: word });

/** `call` is the number of the script's request that the thread serves. With no `member`, its agent is an inline one. */
export const workflowOrigin = z.strictObject({
  role: z.literal('workflow'),
  name: word,
  ...run,
  call: counter,
  member: word.optional(),
  is_retry: z.literal(true).optional(),
});

export const WORKFLOW_RECORDS = {
  'workflow.script': { ...run, script: z.string(), lifetime_seconds: z.number().positive().max(2_000_000) },
  /** The script has been given this many answers, and this many of its requests have had their effect. */
  'workflow.step': { ...run, answers: counter, requests: counter },
  /** The first record of an agent's thread, after `thread.opened`. `schema` is JSON. */
  'workflow.task': {
    ...run,
    workflow_run_phase_id: idSchema('wrph').nullable(),
    label: word.nullable(),
    system: z.string().optional(),
    schema: z.string().optional(),
  },
  /** Why what an agent said or handed in was not taken as its answer. */
  'workflow.rejection': { reason: z.string() },
  /** The script is given these in the log's order. With `is_json`, it gets the value that `text` stands for. */
  'workflow.answer': [
    { ...run, call: counter, text: z.string(), is_json: z.literal(true).optional() },
    { ...run, call: counter, error: z.string() },
  ] as const,
  /** The thread failed, and its task is to be given to a new one. */
  'workflow.retry': { ...run, call: counter },
  'workflow.interrupted': run,
  /** How the run ends, once its threads have stopped. `text` is the JSON that the script returned, or why it did not finish. */
  'workflow.result': {
    ...run,
    result: z.enum(['completed', 'stopped', ...ERRORS]),
    text: z.string().optional(),
    /** What else the agent is told: what the script printed, and calls that it did not wait for. */
    notes: z.string().optional(),
  },
  /** What the agent is told of a run that has ended. */
  'workflow.report': { ...run, content: texts },
};

export const WORKFLOW_EVENTS = {
  'workflow_run.created': {
    ...run,
    name: word,
    description: word.nullable(),
    phases: list(
      z.strictObject({ id: idSchema('wrph'), name: word, description: word.nullable() }),
      0,
      MAX_PHASES,
    ),
  },
  'workflow_run.status_running': run,
  'workflow_run.status_idle': run,
  'workflow_run.phase_started': phase,
  'workflow_run.phase_ended': { ...phase, phase_started_id: idSchema('sevt') },
  'workflow_run.error': { workflow_run_id: runId.nullable(), error },
  'workflow_run.status_ended': {
    ...run,
    result: z.discriminatedUnion('type', [
      z.strictObject({ type: z.enum(['completed', 'stopped']) }),
      z.strictObject({ type: z.literal('error'), error }),
    ]),
  },
};
