// Which of pi's own tools an agent is offered.

import type { ToolDefinition } from '../../model/model.js';
import type { HarnessContext } from '../harness.js';
import { builtInTools, fieldsOf, SEARCHES } from '../vendor/built-in-tools.js';

/** Each is carried out with the agent's tool of the same name. */
export const OWN_TOOLS = ['read', 'bash', 'edit', 'write'];
const CHANGES = ['edit', 'write'];

/** The agent's tools that give way to pi's. Those need Cuttle's runner, so on the SDK's worker the agent keeps its own. */
export function replacedTools(context: HarnessContext): string[] {
  const tools = builtInTools(context);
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
