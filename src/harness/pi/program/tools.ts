// pi's own tools, carried out with the agent's. The model sees pi's names, inputs and answers, and clients the agent's calls.

import { MAX_TIMEOUT_MS, WORKSPACE } from '../../../runner/protocol.js';
import type { PiContent } from '../protocol.js';
import { edit, read } from './file-tools.js';
import type { Inputs, Pi, PiTool } from './package.js';
import { ask, giveUp } from './server.js';
import { Steps, saying } from './steps.js';

const TRUNCATION = /Output is truncated to .*?temp file\./;
const OUR_TRUNCATION = 'Long output is cut in the middle, and saved whole to a temp file.';

export function ownTools(pi: Pi): PiTool[] {
  const shell = pi.createBashToolDefinition(WORKSPACE, { exposeSessionEnvironment: false });
  return [
    carriedOut(pi.createReadToolDefinition(WORKSPACE), (steps, input) => read(pi, steps, input)),
    carriedOut({ ...shell, description: shell.description.replace(TRUNCATION, OUR_TRUNCATION) }, bash),
    carriedOut(pi.createEditToolDefinition(WORKSPACE), (steps, input) => edit(pi, steps, input)),
    carriedOut(pi.createWriteToolDefinition(WORKSPACE), write),
  ];
}

/** The server describes it to the model, and checks its input. */
export function agentsTool(name: string): PiTool {
  const parameters = { type: 'object', properties: {} } as const;
  return {
    name,
    description: name,
    parameters,
    execute: (callId) => ask('result', { callId }).catch(giveUp),
  };
}

function carriedOut<Input>(
  tool: PiTool<Input>,
  run: (steps: Steps, input: Input) => Promise<PiContent[]>,
): PiTool<Input & { hand?: unknown }> {
  return {
    ...tool,
    // A call may depend on an earlier one, which may be waiting to be confirmed.
    executionMode: 'sequential',
    async execute(callId, input) {
      const steps = new Steps(callId, input.hand);
      const { content, isError } = await run(steps, input).then(
        (said) => ({ content: said, isError: false }),
        ({ message }: Error) => ({ content: saying(message), isError: true }),
      );
      return { content: [...content, ...steps.notes], isError };
    },
  };
}

/** Under pi each command starts afresh in the working folder, has one stream of output, and by default has no time limit. */
async function bash(steps: Steps, { command, timeout }: Inputs['bash']): Promise<PiContent[]> {
  if (timeout !== undefined && timeout <= 0)
    throw new Error('Invalid timeout: give a number of seconds above 0, or none.');
  const timeout_ms = Math.min(Math.ceil((timeout ?? Number.POSITIVE_INFINITY) * 1000), MAX_TIMEOUT_MS);
  const input = { command: `(cd ${WORKSPACE} || exit\n${command}\n) 2>&1`, timeout_ms };
  const output = await steps.take('bash', input).catch(({ message }: Error) => {
    throw new Error(
      message
        .replace(/(^|\n)\[exit code (\d+)\]$/, '$1$1Command exited with code $2')
        .replace(
          /(^|\n)\[The command timed out .*\]$/,
          `$1$1Command timed out after ${timeout_ms / 1000} seconds`,
        ),
    );
  });
  return [output];
}

async function write(steps: Steps, { path, content }: Inputs['write']): Promise<PiContent[]> {
  await steps.take('write', { file_path: path, content });
  return saying(`Successfully wrote to ${path}`);
}
