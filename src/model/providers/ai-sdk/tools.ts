// A tool's definition, as the vendors take it.

import type { LanguageModelV3FunctionTool } from '@ai-sdk/provider';
import * as z from 'zod';
import { shortened } from '../../cross-provider.js';
import type { ToolDefinition } from '../../model.js';
import type { Protocol } from './protocols.js';

const MAX_FUNCTION_NAME = 64;

const record = z.object({ properties: z.looseObject({}), required: z.array(z.string()) });

/** A name that every vendor takes. Gemini wants a letter first, and a model may have called a tool by any name at all. */
export function functionName(toolName: string): string {
  return shortened(toolName.replace(/[^\w-]/g, '_').replace(/^(?![a-z_])/i, '_'), MAX_FUNCTION_NAME);
}

export function toFunction(
  { name, description, input_schema, strict }: ToolDefinition,
  { strictTools }: Protocol,
): LanguageModelV3FunctionTool {
  const schema = {
    ...input_schema,
    required: input_schema.required ?? undefined,
    properties: input_schema.properties ?? {},
  };
  const inputSchema = JSON.parse(JSON.stringify(schema, spelledOut));
  return {
    type: 'function',
    name: functionName(name),
    description,
    inputSchema,
    strict: strict ?? strictTools,
  };
}

/** The `tools` of Chat Completions, if some have marks for the cache that can be sent. The package would drop those. */
export function markedFunctions(tools: ToolDefinition[], protocol: Protocol): object[] | undefined {
  if (!protocol.takes.cacheMarks || !tools.some(({ cache_control }) => cache_control)) return undefined;
  return tools.map((tool) => {
    const { type, inputSchema: parameters, ...described } = toFunction(tool, protocol);
    return { type, function: { ...described, parameters }, cache_control: tool.cache_control ?? undefined };
  });
}

/** OpenAI refuses a list whose items have no schema, and Gemini a required property that has none. An empty one allows as much. */
function spelledOut(_key: string, value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if ('type' in value && [value.type].flat().includes('array')) return { items: {}, ...value };
  if (!('required' in value)) return value;
  const { properties = {}, required = [] } = record.safeParse(value).data ?? {};
  const missing = required.filter((name) => !Object.hasOwn(properties, name)).map((name) => [name, {}]);
  return missing.length > 0
    ? { ...value, properties: { ...properties, ...Object.fromEntries(missing) } }
    : value;
}
