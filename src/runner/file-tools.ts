// The file tools are the SDK's own, so they behave here exactly as they do on a self-hosted worker.

import { ToolError } from '@anthropic-ai/sdk/lib/tools/ToolError';
import * as toolset from '@anthropic-ai/sdk/tools/agent-toolset/node';
import { Spool } from './output.js';
import { type FileToolCall, HOME, type RunnerResult, textResult, WORKSPACE } from './protocol.js';
import { firstCharacters } from './shorten.js';

const MAX_CHARACTERS = 100_000;
const NOTE_CHARACTERS = 200;

const context = { workdir: WORKSPACE, allowedRoots: ['/mnt', '/tmp', '/var/tmp', HOME] };

const TOOLS = {
  read: toolset.betaReadTool(context),
  write: toolset.betaWriteTool(context),
  edit: toolset.betaEditTool(context),
  glob: toolset.betaGlobTool(context),
  grep: toolset.betaGrepTool(context),
};

export async function runFileTool({ name, input }: FileToolCall, signal: AbortSignal): Promise<RunnerResult> {
  const toolUse = { type: 'tool_use', id: name, name, input } as const;
  try {
    return outcomeOf(await TOOLS[name].run(input, { toolUse, toolUseBlock: toolUse, signal }), false);
  } catch (error) {
    if (error instanceof ToolError && !signal.aborted) return outcomeOf(error.content, true);
    throw error;
  }
}

function outcomeOf(content: string | unknown[], isError: boolean): RunnerResult {
  if (typeof content !== 'string') return { content, isError };
  if (content.length <= MAX_CHARACTERS) return textResult(content, isError);
  const spool = new Spool();
  spool.write(Buffer.from(content));
  const beginning = firstCharacters(content, MAX_CHARACTERS - NOTE_CHARACTERS);
  return textResult(`${beginning}\n[Cut here. ${spool.close()}]`, isError);
}
