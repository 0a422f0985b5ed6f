import * as z from 'zod';
import type { ToolDefinition } from '../../model/model.js';
import { DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS, type ToolCall } from '../../runner/protocol.js';
import { describeIssues } from '../../wire/parse.js';

const path = z.string().describe('Absolute, or relative to /workspace');
const folder = z.string().optional().describe('Where to search. /workspace by default');

// The names and fields are the API's, since a self-hosted worker runs the same calls as they are.
const TOOLS = {
  bash: z
    .object({
      command: z.string().optional(),
      restart: z.boolean().optional().describe('First end the shell and its jobs, and start a new one'),
      timeout_ms: z.int().min(0).max(MAX_TIMEOUT_MS).optional().describe(`${DEFAULT_TIMEOUT_MS} by default`),
    })
    .describe(
      'Runs a command in a persistent bash shell. The directory, variables and background jobs last between ' +
        'calls. There is no terminal, and stdin is empty. Long output is cut, and saved whole to a file.',
    ),
  read: z
    .object({
      file_path: path,
      view_range: z
        .array(z.int32())
        .optional()
        .describe('[first line, last line], from 1. A last line of 0 means the end'),
    })
    .describe('Reads a UTF-8 text file, an image (PNG, JPEG, GIF, WebP) or a PDF.'),
  write: z
    .object({ file_path: path, content: z.string() })
    .describe('Writes a text file, replacing it if it exists and making its folders if they do not.'),
  edit: z
    .object({
      file_path: path,
      old_string: z.string(),
      new_string: z.string(),
      replace_all: z.boolean().optional(),
    })
    .describe(
      'Replaces old_string in a file. It must match exactly, and only once unless replace_all is set.',
    ),
  glob: z
    .object({ pattern: z.string().describe('A relative pattern, such as src/**/*.ts'), path: folder })
    .describe('Lists up to 200 files that match a pattern, newest first.'),
  grep: z
    .object({ pattern: z.string().describe('A regular expression'), path: folder })
    .describe('Searches the contents of files, and lists each match as path:line:text.'),
};

type ToolName = keyof typeof TOOLS;

const definitions: Partial<Record<ToolName, ToolDefinition>> = {};

export function sandboxToolDefinition(name: ToolName): ToolDefinition {
  definitions[name] ??= define(name);
  return definitions[name];
}

function define(name: ToolName): ToolDefinition {
  const { description, properties, required } = z.toJSONSchema(TOOLS[name]);
  return { name, description, input_schema: { type: 'object', properties, required } };
}

const toolCall: z.ZodType<ToolCall> = z.discriminatedUnion('name', [
  z.object({ name: z.literal('bash'), input: TOOLS.bash }),
  z.object({ name: z.literal('read'), input: TOOLS.read }),
  z.object({ name: z.literal('write'), input: TOOLS.write }),
  z.object({ name: z.literal('edit'), input: TOOLS.edit }),
  z.object({ name: z.literal('glob'), input: TOOLS.glob }),
  z.object({ name: z.literal('grep'), input: TOOLS.grep }),
]);

/** The call, or what to tell the model about its input. Models write null for a field that they mean to leave out. */
export function parseToolCall(name: string, given: Record<string, unknown>): ToolCall | string {
  const input = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  const result = toolCall.safeParse({ name, input });
  return result.success ? result.data : `${name}: ${describeIssues(result.error)}`;
}

/** Of a tool that is not one of ours, nothing is known. */
export function canWrite(name: string): boolean {
  return name !== 'read' && name !== 'glob' && name !== 'grep';
}
