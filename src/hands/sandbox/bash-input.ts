// What the `bash` tool takes.

import * as z from 'zod';
import { DEFAULT_TIMEOUT_MS, JOB_WAIT_MS, MAX_TIMEOUT_MS } from '../../runner/protocol.js';

const milliseconds = z.int().min(0).max(MAX_TIMEOUT_MS).optional();

/** Beside the API's own fields. Only Cuttle's runner heeds these. */
export const JOB_FIELDS = {
  run_in_background: z
    .boolean()
    .optional()
    .describe(
      'Start a job in a copy of the shell, with no default timeout: for servers, long builds and programs that read input. ' +
        'A later result says when it ends. Wait with wait_for or wait_ms, not sleep',
    ),
  job: z.string().optional().describe("A job's id, in place of command. Gives new output"),
  input: z.string().optional().describe("For the job's stdin. End lines with \\n"),
  close_input: z.boolean().optional(),
  stop: z.boolean().optional().describe('End the job'),
  wait_for: z.string().optional().describe('Exact text to await from the job'),
  wait_ms: milliseconds.describe(
    `Longest wait for the job, which runs on. Default ${JOB_WAIT_MS.plain}, or ${JOB_WAIT_MS.forText} with wait_for`,
  ),
};

/** Some models fill in every field, so one that is empty, false or 0 conflicts with nothing. */
export const bashInput = z
  .object({
    command: z.string().optional(),
    restart: z.boolean().optional().describe('First end the shell and its jobs'),
    timeout_ms: milliseconds.describe(`Default ${DEFAULT_TIMEOUT_MS}`),
    ...JOB_FIELDS,
  })
  .superRefine((given, context) => {
    const refuse = (fields: (keyof typeof given)[], message: string): void => {
      for (const field of fields)
        if (given[field]) context.addIssue({ code: 'custom', path: [field], message });
    };
    if (given.job)
      return refuse(
        ['command', 'restart', 'run_in_background'],
        'cannot go with job. Make it a call of its own, or use input to send the job text',
      );
    refuse(['input', 'stop'], 'needs job, the id that run_in_background gave');
    if (!given.run_in_background)
      refuse(['close_input', 'wait_for', 'wait_ms'], 'needs run_in_background or job');
  })
  .describe(
    'Runs a command in a shell whose directory and variables persist. No terminal or stdin. Long output is cut, and saved to a file.',
  );
