import type { SessionError } from '../../wire/events.js';
import type { RunnerClient } from '../sandbox/runner-client.js';
import { type CommandOptions, problem, runCommand } from './commands.js';

const COMMAND_MS = 10 * 60_000;

/** Runs an environment's `setup`, up to the first command that fails. */
export async function runSetup(
  runner: RunnerClient,
  commands: string[],
  options: Omit<CommandOptions, 'timeoutMs'>,
): Promise<SessionError[]> {
  for (const [index, command] of commands.entries()) {
    const { isError, text } = await runCommand(runner, command, { ...options, timeoutMs: COMMAND_MS });
    if (!isError) continue;
    const rest = index + 1 < commands.length ? ', so those after it did not run' : '';
    const what = `The environment's setup command ${index + 1} of ${commands.length} failed${rest}:`;
    return [problem(`${what}\n$ ${command.slice(0, 500)}`, text)];
  }
  return [];
}
