// OpenAI's clients have freeform tools and namespaces. A model is shown each tool as a function with a plain name.

import { hash } from 'node:crypto';
import * as z from 'zod';
import { invalid, quote } from '../../wire/errors.js';
import { jsonOrNothing } from '../../wire/parse.js';
import { problemWith, type ToolDefinition, type ToolUse, unreadableInput } from '../model.js';

/** A tool as its client knows it. */
export interface ToolName {
  name: string;
  namespace?: string | null;
}

export type ClientTool = ToolName & { description?: string | null } & (
    | { type: 'function'; parameters?: Record<string, unknown> | null }
    | { type: 'custom'; grammar?: { syntax: string; definition: string } }
  );

/** By the names that the model knows. */
export type ClientTools = ReadonlyMap<string, ClientTool>;

/** A call as its client is told of it. `text` is a function's arguments as JSON, or a freeform tool's input. */
export interface ClientCall extends ToolName {
  type: ClientTool['type'];
  id: string;
  text: string;
}

/** Where OpenAI's models have the tools that are in no other. */
const DEFAULT_NAMESPACE = 'functions';

const object = z.record(z.string(), z.unknown());
const freeformInput = z.object({ input: z.string() });

/** A name or an id that every provider takes. One that is plain already stays as it is. */
export function plainName(name: string): string {
  if (/^[\w-]{1,128}$/.test(name)) return name;
  return `${name.replace(/[^\w-]/g, '_').slice(0, 55)}_${hash('sha256', name).slice(0, 8)}`;
}

export function modelName({ name, namespace }: ToolName): string {
  if (!namespace || namespace === DEFAULT_NAMESPACE) return plainName(name);
  return plainName(`${namespace.replace(/__$/, '')}__${name}`);
}

/** A tool that is defined again has its later definition. */
export function byModelName(tools: ClientTool[]): ClientTools {
  const named = new Map<string, ClientTool>();
  for (const tool of tools) {
    const name = modelName(tool);
    const other = named.get(name);
    if (other && other.name !== tool.name)
      throw invalid(`tools: The model would know two tools as ${quote(name)}. Rename one.`);
    named.set(name, tool);
  }
  return named;
}

export function toDefinitions(tools: ClientTools): ToolDefinition[] {
  return [...tools].map(([name, tool]) => {
    const definition = { name, ...describe(tool) };
    const problem = problemWith(definition);
    if (problem) throw invalid(`tools: A model cannot be given ${quote(tool.name)}, because ${problem}.`);
    return definition;
  });
}

function describe(tool: ClientTool): Pick<ToolDefinition, 'description' | 'input_schema'> {
  if (tool.type === 'function')
    return {
      description: tool.description || undefined,
      input_schema: { ...tool.parameters, type: 'object' },
    };
  const { description, grammar } = tool;
  const notes = [
    description,
    'Whatever is said above of its form, call this tool with a JSON object, and put the whole raw text in `input`.',
    grammar && `That text must match this ${grammar.syntax} grammar:\n${grammar.definition}`,
  ];
  return {
    description: notes.filter(Boolean).join('\n\n'),
    input_schema: { type: 'object', properties: { input: { type: 'string' } }, required: ['input'] },
  };
}

export function toToolUse(call: ClientCall): ToolUse {
  const { type, id, text } = call;
  const input =
    type === 'custom'
      ? { input: text }
      : (object.safeParse(jsonOrNothing(text.trim() || '{}')).data ?? unreadableInput(text));
  return { type: 'tool_use', id, name: modelName(call), input };
}

export function toClientCall({ id, name: called, input }: ToolUse, tools: ClientTools): ClientCall {
  const { type = 'function', name = called, namespace } = tools.get(called) ?? {};
  const freeform = type === 'custom' ? freeformInput.safeParse(input).data?.input : undefined;
  return { type, id, name, namespace, text: freeform ?? JSON.stringify(input) };
}
