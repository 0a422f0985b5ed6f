// Cuttle's own commands in a sandbox. They have a shell apart from any agent's.

import { randomUUID } from 'node:crypto';
import { shellQuote } from '../../runner/quoting.js';
import type { SessionError } from '../../wire/events.js';
import type { ToolResult } from '../../wire/tool-result.js';
import type { RunnerClient } from '../sandbox/runner-client.js';

const SHOWN_CHARACTERS = 4000;

export interface CommandOptions {
  timeoutMs: number;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

/** Each runs in a subshell, so that none changes the folder or the variables of the next. */
export async function runCommand(
  runner: RunnerClient,
  command: string,
  { timeoutMs, env = {}, signal }: CommandOptions,
): Promise<ToolResult> {
  const input = { command: `(eval -- ${shellQuote(command)})`, timeout_ms: timeoutMs };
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
export function problem(what: string, output: string): SessionError {
  const half = SHOWN_CHARACTERS / 2;
  const shown =
    output.length > SHOWN_CHARACTERS ? `${output.slice(0, half)}\n[...]\n${output.slice(-half)}` : output;
  return {
    type: 'unknown_error',
    message: `${what}\n${shown}`.toWellFormed(),
    retry_status: { type: 'retrying' },
  };
}
