// `exec_command` and `write_stdin`, as jobs of `bash`. Codex's own sessions would end with its process, which is at each
// approval. A session's id is its job's, as a number, so any process can go on with it.

import { posix } from 'node:path';
import * as z from 'zod';
import { WORKSPACE } from '../../runner/protocol.js';
import { shellQuote } from '../../runner/quoting.js';
import { abridged } from '../../session/event-text.js';
import { isCall, isNestedCall, type LoggedEvent, latestCompaction } from '../../session/events.js';
import { parse } from '../../wire/parse.js';
import type { Steps } from './steps.js';

/** As Codex describes them to the model. */
const WAITS = {
  start: { usual: 10_000, least: 250, most: 30_000 },
  write: { usual: 250, least: 250, most: 30_000 },
  poll: { usual: 5000, least: 5000, most: 300_000 },
};

const [INTERRUPT, END_OF_INPUT] = ['\x03', '\x04'];
const CHARACTERS_PER_TOKEN = 4;

/** The line after a job's output. Those about other jobs have their commands in brackets. */
const STATUS = /\n\[(?<problem>.+ )?job_(?<id>[\da-f]{8}) (?<state>[^(].*)\.\]$/gm;

const limits = { yield_time_ms: z.number().nullish(), max_output_tokens: z.number().positive().nullish() };
const command = z.object({
  cmd: z.string().min(1),
  workdir: z.string().nullish(),
  shell: z.string().nullish(),
  tty: z.boolean().nullish(),
  ...limits,
});
const typing = z.object({ session_id: z.int().min(0), chars: z.string().nullish(), ...limits });
const call = z.discriminatedUnion('name', [
  z.object({ name: z.literal('exec_command'), input: command }),
  z.object({ name: z.literal('write_stdin'), input: typing }),
]);

export interface CommandResult {
  output: string;
  wall_time_seconds: number;
  exit_code?: number;
  session_id?: number;
}

export async function runCommand(
  given: unknown,
  steps: Steps,
  events: readonly LoggedEvent[],
): Promise<CommandResult> {
  const { name, input } = parse(call, given);
  const start = Date.now();
  const { text } = await steps.run(
    'bash',
    name === 'exec_command' ? toStart(input, events) : toAttend(input),
  );
  const status = [...text.matchAll(STATUS)].at(-1);
  if (!status?.groups) throw new Error(inSessions(text));
  const { problem, id = '', state = '' } = status.groups;
  const code = /^ended with exit code (\d+)$/.exec(state)?.[1];
  const isRunning = state === 'is running';
  const isPlain = !problem && (isRunning || code !== undefined);
  steps.note(inSessions(text.slice(status.index + (isPlain ? status[0].length : 0))).trim());
  const output = text.slice(0, status.index).replace(/^\(no new output\)$/, '');
  return {
    output: input.max_output_tokens
      ? abridged(output, input.max_output_tokens * CHARACTERS_PER_TOKEN)
      : output,
    wall_time_seconds: (Date.now() - start) / 1000,
    exit_code: code === undefined ? undefined : Number(code),
    session_id: isRunning ? Number.parseInt(id, 16) : undefined,
  };
}

/** In the words that Codex's models know. */
export function describeResult({ output, wall_time_seconds, exit_code, session_id }: CommandResult): string {
  return [
    `Wall time: ${wall_time_seconds} seconds`,
    ...(exit_code === undefined ? [] : [`Process exited with code ${exit_code}`]),
    ...(session_id === undefined ? [] : [`Process running with session ID ${session_id}`]),
    `Output:\n${output}`,
  ].join('\n');
}

function toStart(input: z.infer<typeof command>, events: readonly LoggedEvent[]): object {
  const { cmd, workdir, shell, tty, yield_time_ms } = input;
  const folder = posix.resolve(WORKSPACE, workdir ?? '');
  const enter = folder !== WORKSPACE || mayHaveMoved(events) ? `cd ${shellQuote(folder)} || exit\n` : '';
  const run = shell && posix.basename(shell) !== 'bash' ? `${shellQuote(shell)} -c ${shellQuote(cmd)}` : cmd;
  const wait_ms = within(WAITS.start, yield_time_ms);
  return { command: enter + run, run_in_background: true, wait_ms, ...(!tty && { close_input: true }) };
}

function toAttend({ session_id, chars, yield_time_ms }: z.infer<typeof typing>): object {
  const job = `job_${session_id.toString(16).padStart(8, '0')}`;
  if (!chars) return { job, wait_ms: within(WAITS.poll, yield_time_ms) };
  if (chars === INTERRUPT) return { job, stop: true };
  const wait_ms = within(WAITS.write, yield_time_ms);
  if (!chars.endsWith(END_OF_INPUT)) return { job, input: chars, wait_ms };
  return { job, input: chars.slice(0, -1), close_input: true, wait_ms };
}

/** A job starts where the thread's shell is, and only a model's own call of `bash` can have taken that elsewhere. */
function mayHaveMoved(events: readonly LoggedEvent[]): boolean {
  return (
    latestCompaction(events) !== undefined ||
    events.some((event) => isCall(event) && event.name === 'bash' && !isNestedCall(event))
  );
}

function within({ usual, least, most }: typeof WAITS.start, asked: number | null | undefined): number {
  return Math.round(Math.min(Math.max(asked ?? usual, least), most));
}

function inSessions(text: string): string {
  return text.replace(/job_([\da-f]{8})/g, (_, id: string) => `session ${Number.parseInt(id, 16)}`);
}
