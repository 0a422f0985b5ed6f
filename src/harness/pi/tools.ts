// Which of pi's own tools an agent is offered.

import * as z from 'zod';
import type { ToolDefinition } from '../../model/model.js';
import type { HarnessContext } from '../harness.js';

/** Each is carried out with the agent's tool of the same name. */
export const OWN_TOOLS = ['read', 'bash', 'edit', 'write'];
/** pi does their work with bash. */
const SEARCHES = ['glob', 'grep'];
const CHANGES = ['edit', 'write'];

const fields = z.record(z.string(), z.unknown()).catch({});

/** The agent's tools that give way to pi's. Those need Cuttle's runner, so on the SDK's worker the agent keeps its own. */
export function replacedTools({ session, hands }: HarnessContext): string[] {
  const isCustom = (name: string): boolean =>
    session.agent.tools.some((tool) => tool.type === 'custom' && tool.name === name);
  const tools = new Map(hands.tools.filter(({ name }) => !isCustom(name)).map((tool) => [tool.name, tool]));
  const canRun = 'run_in_background' in fieldsOf(tools.get('bash'));
  const canRead = 'line_numbers' in fieldsOf(tools.get('read'));
  if (!(canRun || canRead)) return [];
  // A search that stayed the agent's could overtake a change that pi has yet to make.
  const has = (name: string): boolean => tools.has(name);
  if (!canRun && SEARCHES.some(has) && CHANGES.some(has)) return [];
  return [...OWN_TOOLS, ...(canRun ? SEARCHES : [])].filter(has);
}

/** In a session with several hands, pi's tool takes `hand` as the agent's does. */
export function withChoiceOfHand(own: ToolDefinition, agents: ToolDefinition[]): ToolDefinition {
  const replaced = agents.find(({ name }) => name === own.name);
  const { hand } = fieldsOf(replaced);
  if (!hand) return own;
  const needed = replaced?.input_schema.required?.filter((field) => field === 'hand') ?? [];
  const required = [...(own.input_schema.required ?? []), ...needed];
  return { ...own, input_schema: { ...own.input_schema, properties: { ...fieldsOf(own), hand }, required } };
}

function fieldsOf(tool: ToolDefinition | undefined): Record<string, unknown> {
  return fields.parse(tool?.input_schema.properties);
}
