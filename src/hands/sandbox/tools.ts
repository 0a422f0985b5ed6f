import * as z from 'zod';
import type { ToolDefinition } from '../../model/model.js';
import type { ToolCall } from '../../runner/protocol.js';
import { describeIssues } from '../../wire/parse.js';
import { SANDBOX_TOOLS } from '../../wire/tools.js';
import { bashInput, JOB_FIELDS } from './bash-input.js';

const MAX_INT32 = 2 ** 31 - 1;

const path = z.string().min(1).describe('Absolute, or from /workspace');
const folder = z.string().optional();
const limit = z.int32().min(1).optional();
const include_ignored = z.boolean().optional();

// The names are the API's, and so are the fields, but for `OWN_FIELDS`. Every request repeats the descriptions,
// so they say only what a field's name does not, and what no result or error would say in time.
const TOOLS = {
  bash: bashInput,
  read: z
    .object({
      file_path: path,
      view_range: z
        .array(z.int32())
        .refine(({ length }) => length === 0 || length === 2, 'Must be [first line, last line]')
        .optional()
        .describe('[first, last] line, from 1. Last 0 means the end'),
      line_numbers: z.boolean().optional().describe('By default, only in a range'),
    })
    .describe('Reads a text file, image or PDF.'),
  write: z
    .object({ file_path: path, content: z.string() })
    .describe('Creates or overwrites a file, and makes its folders.'),
  edit: z
    .object({
      file_path: path,
      old_string: z.string(),
      new_string: z.string(),
      replace_all: z.boolean().optional(),
    })
    .describe('Replaces exact text, which must be unique unless replace_all.'),
  glob: z
    .object({
      pattern: z.string().min(1).describe('Such as src/**/*.ts'),
      path: folder,
      limit,
      include_ignored,
    })
    .describe('Finds files, newest first. Skips ignored files unless nothing else matches.'),
  grep: z
    .object({
      pattern: z.string().min(1),
      path: folder,
      glob: z.string().optional().describe('Such as *.{js,ts} or !*.md'),
      ignore_case: z.boolean().optional(),
      context: z.int().min(0).max(100).optional().describe('Lines around each match'),
      files_only: z.boolean().optional(),
      limit,
      include_ignored,
    })
    .describe('Searches files for a regex. Skips ignored files unless nothing else matches.'),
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
  const {
    description,
    properties: all = {},
    required,
  } = z.toJSONSchema(TOOLS[name], { override: dropObviousBounds });
  const properties = Object.fromEntries(fieldsOf(name, dialect).map((field) => [field, all[field]]));
  return { name, description, input_schema: { type: 'object', properties, required } };
}

/** No sensible call breaks these, so the model is not told of them. A call is still checked against them. */
function dropObviousBounds({ jsonSchema }: { jsonSchema: z.core.JSONSchema.BaseSchema }): void {
  delete jsonSchema.minLength;
  delete jsonSchema.minimum;
  if (jsonSchema.maximum === MAX_INT32) delete jsonSchema.maximum;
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
