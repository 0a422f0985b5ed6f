// Which tools the model is offered, and the form in which Codex is handed a call of one.

import * as z from 'zod';
import type { ToolDefinition, ToolUse } from '../../model/model.js';
import type { HarnessContext } from '../harness.js';
import { builtInTools, fieldsOf, SEARCHES } from '../vendor/built-in-tools.js';

/** The one tool that Codex is given. Calls come back to the server through it, and the model never sees it. */
export const BRIDGE = 'cuttle';
const BRIDGE_IN_DESCRIPTION = new RegExp(`### \`${BRIDGE}\`.*?\`\`\`\n\n`, 's');

/** The agent's tools with which Codex's are carried out. */
const USED = ['bash', 'read', 'write', 'edit'];
/** Its others need Codex's own interface, or a process that outlasts the turn. */
const OFFERED = ['exec', 'exec_command', 'write_stdin', 'apply_patch', 'view_image'];

/** Codex applies such a command itself, as a patch. */
const PATCH_COMMAND = /^\s*(cd\s[^\n]*&&\s*)?apply_?patch\s/;

export const TOOL_NOTES = `Commands have no terminal, but with tty: true they can be sent input. apply_patch is no program: to use it in exec_command, make apply_patch <<'EOF' the whole command. Where the notes below name the tools bash, read, write or edit, use yours for the same work.`;

/** What a script that yielded went on to do would belong to no call, so none does. */
const NEVER_MS = 2 ** 31 - 1;
const PRAGMA = /^[ \t]*\/\/ @exec:.*\r?\n/;

/** Sends a script's commands over the bridge, and has it make one call at a time, so that it repeats them in order. */
const PRELUDE = `{
  const { ${BRIDGE}: bridge, ...own } = globalThis.tools;
  let last = Promise.resolve();
  const queued = (run) => (input) => { const next = last.then(() => run(input)); last = next.catch(() => {}); return next; };
  const bridged = async (name, input) => {
    const { result, error } = globalThis.JSON.parse(await bridge({ name, input }));
    if (error) throw new Error(error);
    return result;
  };
  globalThis.tools = {
    ...own,
    exec_command: queued((input) => ${PATCH_COMMAND}.test(input?.cmd) ? own.exec_command(input) : bridged('exec_command', input)),
    write_stdin: queued((input) => bridged('write_stdin', input)),
    apply_patch: queued(own.apply_patch),
    view_image: queued(own.view_image),
  };
  globalThis.ALL_TOOLS = globalThis.ALL_TOOLS.filter(({ name }) => name !== '${BRIDGE}');
  globalThis.notify = globalThis.text;
  globalThis.yield_control = () => {};
}`.replace(/\n\s*/g, ' ');

const script = z.object({ input: z.string() });
const patchCommand = z.object({ cmd: z.string().regex(PATCH_COMMAND) });

/**
 * Codex's tools are built on jobs and the built-in file tools, and cannot name a hand. An agent for which that will not
 * do keeps its own tools, and is offered none of Codex's.
 */
export function replacedIn(context: HarnessContext): string[] {
  const tools = builtInTools(context);
  const bash = fieldsOf(tools.get('bash'));
  const hasNamesake = context.hands.tools.some(({ name }) => USED.includes(name) && !tools.has(name));
  if (!('run_in_background' in bash) || 'hand' in bash || hasNamesake) return [];
  return [...USED, ...SEARCHES.filter((name) => tools.has(name))];
}

export function toolsToOffer(own: ToolDefinition[], agents: ToolDefinition[]): ToolDefinition[] {
  const offered = own.filter(({ name }) => OFFERED.includes(name));
  const twice = offered.find(({ name }) => agents.some((tool) => tool.name === name));
  if (twice) throw new Error(`It has its own tool named ${twice.name}. Give the agent's another name.`);
  return [
    ...offered.map((tool) => ({
      ...tool,
      description: tool.description?.replace(BRIDGE_IN_DESCRIPTION, ''),
    })),
    ...agents,
  ];
}

export function overBridge(id: string): ToolUse {
  return { type: 'tool_use', id, name: BRIDGE, input: {} };
}

/** A call of one of its own tools. */
export function asHandedToCodex(call: ToolUse): ToolUse {
  const { id, name, input } = call;
  if (name === 'write_stdin' || (name === 'exec_command' && !patchCommand.safeParse(input).success))
    return overBridge(id);
  if (name !== 'exec') return call;
  const source =
    script.safeParse(input).data?.input ?? "throw new Error('Nothing was run. Give the script as input.')";
  const limit = /"max_output_tokens":\s*\d+/.exec(PRAGMA.exec(source)?.[0] ?? '');
  const pragma = `// @exec: {"yield_time_ms": ${NEVER_MS}${limit ? `, ${limit[0]}` : ''}}`;
  return { ...call, input: { input: `${pragma}\n${PRELUDE} ${source.replace(PRAGMA, '\n')}` } };
}
