// The file tools. They take every input that the hosted ones take, and see just what the agent's shell sees.

import { getSystemErrorMap } from 'node:util';
import { type FileToolCall, textResult } from '../protocol.js';
import { edit } from './edit.js';
import { glob } from './glob.js';
import { grep } from './grep.js';
import { nearestPath } from './near-misses.js';
import { type Reading, read } from './read.js';
import { write } from './write.js';

export async function runFileTool(tool: FileToolCall, signal: AbortSignal): Promise<Reading> {
  try {
    const outcome = await run(tool, signal);
    return typeof outcome === 'string' ? textResult(outcome, false) : outcome;
  } catch (error) {
    if (signal.aborted || !(error instanceof Error)) throw error;
    const path = 'file_path' in tool.input ? tool.input.file_path : tool.input.path;
    return textResult([tool.name, path, explained(error, path)].filter(Boolean).join(': '), true);
  }
}

function run({ name, input }: FileToolCall, signal: AbortSignal): string | Promise<string | Reading> {
  switch (name) {
    case 'read':
      return read(input, signal);
    case 'write':
      return write(input);
    case 'edit':
      return edit(input);
    case 'glob':
      return glob(input, signal);
    case 'grep':
      return grep(input, signal);
  }
}

/** Node's own message would name the path that the runner came by. */
function explained(error: NodeJS.ErrnoException, path = ''): string {
  const [, reason] = [...getSystemErrorMap().values()].find(([code]) => code === error.code) ?? [];
  if (!reason) return error.message;
  const near = error.code === 'ENOENT' && nearestPath(path);
  return near ? `${reason}. Did you mean ${JSON.stringify(near)}?` : reason;
}
