// Cuttle's own commands in a sandbox. They have a shell apart from any agent's.

import { randomUUID } from 'node:crypto';
import { shellQuote } from '../../runner/quoting.js';
import type { SessionError } from '../../wire/events.js';
import { sessionWarning } from '../../wire/events.js';
import type { ToolResult } from '../../wire/tool-result.js';
import type { RunnerClient } from '../sandbox/runner-client.js';
import { type BeginStep, describeSetup } from './preparation.js';

const SHOWN_CHARACTERS = 4000;
const COMMAND_MS = 10 * 60_000;

export interface CommandOptions {
  timeoutMs: number;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

/** Runs a command, and gives the first 16 KiB that it prints. */
export type StartOfOutput = (command: string) => Promise<Buffer>;

/** Each runs in a subshell, so that none changes the folder or the variables of the next. */
export async function runCommand(
  runner: RunnerClient,
  command: string,
  { timeoutMs, env = {}, signal }: CommandOptions,
): Promise<ToolResult> {
  const input = {
    command: `(eval -- ${shellQuote(command)})`,
    timeout_ms: timeoutMs,
    withoutNews: true,
  } as const;
  const call = { id: randomUUID(), sessionId: 'setup', threadId: 'setup', epoch: 0, open: [], env };
  try {
    return await runner.call(
      'execute',
      { ...call, tool: { name: 'bash', input } },
      { workMs: timeoutMs, signal },
    );
  } catch {
    signal?.throwIfAborted();
    runner.close('it stopped');
    throw new Error(`The sandbox was lost: ${await runner.closed}.`);
  }
}

/** A failure that the sandbox goes on in spite of. The API has no type of its own for these. */
export function setupProblem(what: string, output: string): SessionError {
  const half = SHOWN_CHARACTERS / 2;
  const shown =
    output.length > SHOWN_CHARACTERS ? `${output.slice(0, half)}\n[...]\n${output.slice(-half)}` : output;
  return sessionWarning(`${what}\n${shown}`.toWellFormed());
}

/** Runs an environment's `setup`, up to the first command that fails. */
export async function runSetup(
  runner: RunnerClient,
  commands: string[],
  begin: BeginStep,
  options: Omit<CommandOptions, 'timeoutMs'>,
): Promise<SessionError[]> {
  for (const [index, command] of commands.entries()) {
    begin('setup', describeSetup(command, index, commands.length));
    const { isError, text } = await runCommand(runner, command, { ...options, timeoutMs: COMMAND_MS });
    if (!isError) continue;
    const rest = index + 1 < commands.length ? ', so those after it did not run' : '';
    const what = `The environment's setup command ${index + 1} of ${commands.length} failed${rest}:`;
    return [setupProblem(`${what}\n$ ${command.slice(0, 500)}`, text)];
  }
  return [];
}

/** Every process that a command started has a limit on file locks as its mark. A process may fork meanwhile, so it goes round again. */
const STOP_JOBS = `for round in 1 2 3; do for folder in /proc/[0-9]*; do
  pid=\${folder#/proc/}
  [ $pid != $$ ] && [ $pid != $BASHPID ] && grep -qE '^Max file locks +[0-9]' $folder/limits && kill -STOP $pid
done; done 2>/dev/null`;

/** A runner of the first version does not pause its sandbox for a checkpoint. Before its last one, the processes are stopped for good. */
export async function stopJobs(runner: RunnerClient): Promise<void> {
  await runCommand(runner, STOP_JOBS, { timeoutMs: 30_000 });
}
