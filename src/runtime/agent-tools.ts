// Which tools an agent has, and under which names the model knows them.

import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { HandOffer } from '../hands/hand.js';
import { definitionOf } from '../hands/mcp-tools.js';
import { canWrite, sandboxToolDefinition } from '../hands/sandbox/tools.js';
import type { ToolDefinition } from '../model/model.js';
import type { McpListing } from '../proxies/tool-proxy.js';
import { WEB_TOOL_DEFINITIONS } from '../proxies/web/definitions.js';
import type { CallEvent } from '../session/events.js';
import { MAIN_HAND, splitToolName, toolOnHand } from '../wire/hands.js';
import type { SessionAgent } from '../wire/sessions.js';
import { type AgentTool, SANDBOX_TOOLS, settingsOf, type ToolSettings, WEB_TOOLS } from '../wire/tools.js';
import { aliased, withAliases, withOwnNames } from './parameter-names.js';

/** The longest name that every provider takes. */
const MAX_NAME = 64;

type Input = Record<string, unknown>;

export interface AvailableTool {
  definition: ToolDefinition;
  /** How a call of it is announced. */
  event:
    | { type: 'agent.tool_use' | 'agent.custom_tool_use'; name: string }
    | { type: 'agent.mcp_tool_use'; name: string; mcp_server_name: string };
  policy: ToolSettings['permission_policy']['type'];
  /** Set if it runs on a hand: the one that its input chooses, or the one whose own tool it is. */
  on?: 'chosen' | 'own';
  /** Those that can be chosen. The first is taken if none is. */
  hands?: string[];
  /** The tool's own name for each parameter that the model knows by another. */
  aliases?: Map<string, string>;
}

interface Offers {
  mcp: McpListing[];
  search: boolean;
  hands: HandOffer[];
}

export function availableTools(agent: SessionAgent, offers: Offers): AvailableTool[] {
  const all = [...agent.tools.flatMap((tool) => toolsOf(tool, offers)), ...ownTools(agent, offers.hands)];
  const taken = new Set<string>();
  return all.filter(({ definition: { name } }) => !taken.has(name) && taken.add(name));
}

function toolsOf(tool: AgentTool, offers: Offers): AvailableTool[] {
  if (tool.type === 'custom') {
    const { name, description, input_schema, permission_policy } = tool;
    return [
      {
        definition: { name, description, input_schema },
        event: { type: 'agent.custom_tool_use', name },
        policy: permission_policy?.type ?? 'always_allow',
      },
    ];
  }
  const ifEnabled = (definition: ToolDefinition, event: AvailableTool['event']): AvailableTool[] => {
    const { enabled, permission_policy } = settingsOf(tool, event.name);
    return enabled ? [{ definition, event, policy: permission_policy.type }] : [];
  };
  if (tool.type === 'mcp_toolset') {
    const { mcp_server_name } = tool;
    return (offers.mcp.find(({ server }) => server === mcp_server_name)?.tools ?? []).flatMap((offered) => {
      const { name } = offered;
      const { definition, aliases } = aliased({
        ...definitionOf(offered),
        name: qualified('mcp__', mcp_server_name, name),
      });
      return ifEnabled(definition, { type: 'agent.mcp_tool_use', name, mcp_server_name }).map((each) => ({
        ...each,
        aliases,
      }));
    });
  }
  const web = WEB_TOOLS.filter((name) => offers.search || name !== 'web_search').map(
    (name) => WEB_TOOL_DEFINITIONS[name],
  );
  const builtIn = (definition: ToolDefinition): AvailableTool[] =>
    ifEnabled(definition, { type: 'agent.tool_use', name: definition.name });
  const sandbox = SANDBOX_TOOLS.flatMap((name) => {
    const able = offers.hands.filter(({ tools, readOnly }) => !tools && !(readOnly && canWrite(name)));
    const hands = able.map((hand) => hand.name);
    if (hands.length === 0) return [];
    const dialect = able.every(({ isForSdk }) => isForSdk) ? 'hosted' : 'cuttle';
    const definition = choosing(sandboxToolDefinition(name, dialect), hands, offers.hands);
    return builtIn(definition).map((each): AvailableTool => ({ on: 'chosen', hands, ...each }));
  });
  return [...sandbox, ...web.flatMap(builtIn)];
}

/** With more than one hand, a tool takes the name of the one to run on. */
function choosing(tool: ToolDefinition, choices: string[], hands: HandOffer[]): ToolDefinition {
  if (hands.length === 1) return tool;
  const { properties, required } = tool.input_schema;
  const hand = { type: 'string', enum: choices, description: 'Where to run it' };
  const needed = choices[0] === hands[0]?.name ? [] : ['hand'];
  return {
    ...tool,
    input_schema: {
      type: 'object',
      properties: { ...(properties ?? {}), hand },
      required: [...(required ?? []), ...needed],
    },
  };
}

/** They fall under the default policy of the agent's toolset. */
function ownTools({ tools }: SessionAgent, hands: HandOffer[]): AvailableTool[] {
  const toolset = tools.find((tool) => tool.type === 'agent_toolset_20260401');
  const policy = toolset?.default_config.permission_policy.type ?? 'always_allow';
  return hands.flatMap((hand) =>
    ((!hand.readOnly && hand.tools) || []).map(
      (tool): AvailableTool => ({
        ...aliased({ ...tool, name: qualified('', hand.name, tool.name) }),
        event: { type: 'agent.tool_use', name: toolOnHand(hand.name, tool.name) },
        policy,
        on: 'own',
      }),
    ),
  );
}

/** Valid for any owner and tool, always the same for them, and different for any others. */
function qualified(prefix: string, owner: string, tool: string): string {
  const plain = `${prefix}${owner}__${tool}`;
  if (/^[\w-]+$/.test(plain) && plain.length <= MAX_NAME && !/__|_$/.test(owner)) return plain;
  const suffix = `_${hash('sha256', JSON.stringify([owner, tool])).slice(0, 8)}`;
  const short = `${prefix}${owner.slice(0, 16)}__${tool}`.replace(/[^\w-]/g, '_');
  return short.slice(0, MAX_NAME - suffix.length) + suffix;
}

/** The call as clients see it. The choice of a hand moves from its input into its name. */
export function eventFor(
  { event, hands, aliases }: AvailableTool,
  given: Input,
): AvailableTool['event'] & { input: Input } {
  return {
    ...event,
    ...(hands ? addressed(event.name, given, hands[0]) : { input: withOwnNames(given, aliases) }),
  };
}

function addressed(
  tool: string,
  { hand: given, ...input }: Input,
  usual = MAIN_HAND,
): { name: string; input: Input } {
  const hand = (typeof given === 'string' ? given : JSON.stringify(given ?? undefined)) || usual;
  return {
    name: hand === MAIN_HAND ? tool : toolOnHand(hand.slice(0, 100).replaceAll('/', ' '), tool),
    input,
  };
}

/** Whether a logged call is the one that the model made. The tool may have gone since, so this goes by the names alone. */
export function isCallOf(call: CallEvent, name: string, input: Input): boolean {
  const { hand, tool } = splitToolName(call.name);
  const names =
    call.type === 'agent.mcp_tool_use'
      ? [qualified('mcp__', call.mcp_server_name, call.name)]
      : [call.name, qualified('', hand, tool)];
  if (names.includes(name) && isDeepStrictEqual(withAliases(call.input), withAliases(input))) return true;
  return isDeepStrictEqual(addressed(name, input, hand), { name: call.name, input: call.input });
}

/** A call's input is always an object. */
export function toolInput(input: unknown): Record<string, unknown> {
  return typeof input === 'object' && !Array.isArray(input) ? { ...input } : {};
}
