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
      'For a server, a long build or a program that reads input. Starts the command as a job, in a copy of the ' +
        'shell, and gives its id and first output. It has no timeout unless you give one. A later bash result says when it has ended. ' +
        'To wait for it, use wait_for or wait_ms, not sleep',
    ),
  job: z.string().optional().describe("A job's id, in place of command. Gives its new output and status"),
  input: z.string().optional().describe('With job: text for its stdin. End a line with \\n'),
  close_input: z.boolean().optional().describe("Close the job's stdin, after any input"),
  stop: z.boolean().optional().describe('With job: end it and all that it started'),
  wait_for: z.string().optional().describe("Return once the job's new output has this exact text"),
  wait_ms: milliseconds.describe(
    `The longest to wait for the job to end or print wait_for. It then runs on. ${JOB_WAIT_MS.plain} by default, or ${JOB_WAIT_MS.forText} with wait_for`,
  ),
};

/** Some models fill in every field, so one that is empty, false or 0 conflicts with nothing. */
export const bashInput = z
  .object({
    command: z.string().optional(),
    restart: z.boolean().optional().describe('First end the shell and its jobs, and start a new one'),
    timeout_ms: milliseconds.describe(`End the command after this long. ${DEFAULT_TIMEOUT_MS} by default`),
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
    'Runs a command in a persistent bash shell. The directory, variables and background jobs last between ' +
      'calls. There is no terminal, and stdin is empty. Long output is cut, and saved whole to a file.',
  );
