import * as z from 'zod';
import type { ToolDefinition } from '../../model/model.js';
import type { ToolCall } from '../../runner/protocol.js';
import { describeIssues } from '../../wire/parse.js';
import { SANDBOX_TOOLS } from '../../wire/tools.js';
import { bashInput, JOB_FIELDS } from './bash-input.js';

const path = z.string().min(1).describe('Absolute, or relative to /workspace');
const folder = z.string().optional().describe('Where to search. /workspace by default');
const limit = z.int32().min(1).optional();
const include_ignored = z
  .boolean()
  .optional()
  .describe(
    'Also look in node_modules and in what git ignores. Otherwise that is done only if nothing else matches',
  );

// The names are the API's, and so are the fields, but for `OWN_FIELDS`.
const TOOLS = {
  bash: bashInput,
  read: z
    .object({
      file_path: path,
      view_range: z
        .array(z.int32())
        .refine(({ length }) => length === 0 || length === 2, 'Must be [first line, last line]')
        .optional()
        .describe('[first line, last line], from 1. A last line of 0 means the end'),
      line_numbers: z
        .boolean()
        .optional()
        .describe('Start each line with its number and a tab. By default only a part of a file has them'),
    })
    .describe('Reads a text file, an image (PNG, JPEG, GIF, WebP) or a PDF.'),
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
    .object({
      pattern: z.string().min(1).describe('A relative pattern, such as src/**/*.ts'),
      path: folder,
      limit: limit.describe('The most files to list'),
      include_ignored,
    })
    .describe('Lists up to 200 files that match a pattern, newest first.'),
  grep: z
    .object({
      pattern: z.string().min(1).describe('A regular expression'),
      path: folder,
      glob: z.string().optional().describe('Which files to search, such as *.ts, src/**/*.{js,ts} or !*.md'),
      ignore_case: z.boolean().optional(),
      context: z
        .int()
        .min(0)
        .max(100)
        .optional()
        .describe('How many lines to show before and after each match'),
      files_only: z.boolean().optional().describe('List only the paths of the files that match'),
      limit: limit.describe('The most matches to list. 100 by default'),
      include_ignored,
    })
    .describe('Searches the contents of files, and lists each match as path:line:text.'),
};

type ToolName = keyof typeof TOOLS;

/** What only Cuttle's runner takes. The SDK's worker, or an old `cuttle worker`, would ignore these. */
const OWN_FIELDS: Partial<Record<ToolName, string[]>> = {
  bash: Object.keys(JOB_FIELDS),
  read: ['line_numbers'],
  glob: ['limit', 'include_ignored'],
  grep: ['glob', 'ignore_case', 'context', 'files_only', 'limit', 'include_ignored'],
};

/** Whose fields a tool has: those of the hosted tools, or all that Cuttle's runner takes. */
export type ToolDialect = 'hosted' | 'cuttle';

const definitions: Record<ToolDialect, Partial<Record<ToolName, ToolDefinition>>> = {
  hosted: {},
  cuttle: {},
};

export function sandboxToolDefinition(name: ToolName, dialect: ToolDialect): ToolDefinition {
  definitions[dialect][name] ??= define(name, dialect);
  return definitions[dialect][name];
}

function define(name: ToolName, dialect: ToolDialect): ToolDefinition {
  const { description, properties: all = {}, required } = z.toJSONSchema(TOOLS[name]);
  const properties = Object.fromEntries(fieldsOf(name, dialect).map((field) => [field, all[field]]));
  return { name, description, input_schema: { type: 'object', properties, required } };
}

function fieldsOf(name: ToolName, dialect: ToolDialect): string[] {
  const lacking = dialect === 'hosted' ? OWN_FIELDS[name] : undefined;
  return Object.keys(TOOLS[name].shape).filter((field) => !lacking?.includes(field));
}

/** What to tell a model that gave one of these tools a field which it does not take. */
export function unknownFields(
  tool: string,
  input: Record<string, unknown>,
  dialect: ToolDialect,
): string | undefined {
  const name = SANDBOX_TOOLS.find((each) => each === tool);
  if (!name) return undefined;
  const fields = fieldsOf(name, dialect);
  const unknown = Object.keys(input).filter((field) => input[field] !== null && !fields.includes(field));
  if (unknown.length === 0) return undefined;
  const taker = dialect === 'hosted' ? "this hand's worker" : 'it';
  return `${name}: Nothing was done, because ${taker} does not take ${unknown.join(', ')}. It takes ${fields.join(', ')}.`;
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
  const refusal = unknownFields(name, given, 'cuttle');
  if (refusal) return refusal;
  const input = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null));
  const result = toolCall.safeParse({ name, input });
  return result.success ? result.data : `${name}: ${describeIssues(result.error)}`;
}

/** Of a tool that is not one of ours, nothing is known. */
export function canWrite(name: string): boolean {
  return name !== 'read' && name !== 'glob' && name !== 'grep';
}
