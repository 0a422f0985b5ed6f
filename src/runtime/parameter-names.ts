// Providers take only some names for a tool's parameters. The model knows any other by an alias, and the log has the tool's own.

import { hash } from 'node:crypto';
import { propertiesOf } from '../hands/mcp-schema.js';
import type { ToolDefinition } from '../model/model.js';

type Input = Record<string, unknown>;

const VALID = /^[\w.-]{1,64}$/;

/** Always the same for a name, and different for any other. */
function aliasOf(name: string): string {
  if (VALID.test(name)) return name;
  const words = name.match(/[\w.-]+/g) ?? [];
  return `${words.join('_').slice(0, 57)}_${hash('sha256', name).slice(0, 6)}`;
}

/** The definition for the model, and the tool's own name for each alias in it. */
export function aliased(tool: ToolDefinition): { definition: ToolDefinition; aliases?: Map<string, string> } {
  const properties = propertiesOf(tool.input_schema);
  const { required } = tool.input_schema;
  const names = [...properties.map(([name]) => name), ...(required ?? [])];
  const aliases = new Map(names.filter((name) => !VALID.test(name)).map((name) => [aliasOf(name), name]));
  if (aliases.size === 0) return { definition: tool };
  const notes = [...aliases].map(([alias, name]) => `Give ${JSON.stringify(name)} as ${alias}.`);
  const definition = {
    ...tool,
    description: [tool.description, notes.join(' ')].filter(Boolean).join('\n\n'),
    input_schema: {
      ...tool.input_schema,
      properties: withAliases(Object.fromEntries(properties)),
      ...(required && { required: required.map(aliasOf) }),
    },
  };
  return { definition, aliases };
}

export function withAliases(input: Input): Input {
  return renamed(input, aliasOf);
}

export function withOwnNames(input: Input, aliases: Map<string, string> | undefined): Input {
  return aliases ? renamed(input, (name) => aliases.get(name) ?? name) : input;
}

function renamed(input: Input, nameFor: (name: string) => string): Input {
  return Object.fromEntries(Object.entries(input).map(([name, value]) => [nameFor(name), value]));
}
