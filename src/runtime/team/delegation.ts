import * as z from 'zod';
import type { ThreadOrigin } from '../../session/events.js';
import type { Draft, ThreadDraft } from '../../session/rules/draft.js';
import { openThread, sendMessage } from '../../session/rules/threads.js';
import { roleOf } from '../../session/state/roles.js';
import { membersByName } from '../../session/state/thread-agents.js';
import { textContent } from '../../wire/content.js';
import { quote } from '../../wire/errors.js';
import { noSuchHand } from '../../wire/hands.js';
import { ADVISOR_NAME, rosterOf } from '../../wire/multiagent.js';
import { atomicTool, type TeamTool, ToolRefusal } from './team-tool.js';

const MAX_CHILDREN = 25;

const sending = z.strictObject({
  message: z
    .string()
    .min(1)
    .describe('The whole task, or a follow-up. The agent sees nothing else of your conversation'),
  agent: z.string().max(256).optional().describe('The name of an agent, to start a new thread'),
  thread_id: z
    .string()
    .optional()
    .describe('In place of agent: a thread to follow up, which remembers its earlier work'),
  hands: z
    .array(z.string())
    .max(100)
    .optional()
    .describe('The names of the only hands that it may use. By default it has all of yours'),
});

const defining = sending.extend({
  system: z.string().max(8000).optional().describe('For an agent that you define: its instructions'),
});

const SEND =
  'Gives a task to another agent, which works on it at the same time as you, in the same files. This returns at once. ' +
  'Its report comes to you as a message, so end your turn if you have nothing else to do meanwhile.';
const DEFINE = ' A name that list_agents does not give defines a new agent, with your model and tools.';

let made: { list: TeamTool; send: TeamTool; define: TeamTool } | undefined;

export function delegationTools(canDefine: boolean): TeamTool[] {
  made ??= {
    list: atomicTool(
      'list_agents',
      'Lists the agents that you can give a task to, and your threads.',
      z.strictObject({}),
      listAgents,
    ),
    send: atomicTool('send_to_agent', SEND, sending, sendToAgent),
    define: atomicTool('send_to_agent', SEND + DEFINE, defining, sendToAgent),
  };
  return [made.list, canDefine ? made.define : made.send];
}

function listAgents({ session }: ThreadDraft): string {
  return JSON.stringify({
    agents: [...membersByName(session.definition)].map(([name, { description }]) => ({ name, description })),
    threads: childrenOf(session).map(({ id, name, state }) => ({
      thread_id: id,
      agent: name,
      status: state.turn === null ? 'idle' : 'working',
      hands: state.passed,
    })),
  });
}

function sendToAgent(
  primary: ThreadDraft,
  { message, agent, thread_id, hands, system }: z.output<typeof defining>,
): string {
  const { session } = primary;
  // The interrupt has already been given to each thread that there was.
  if (primary.awaits('user.interrupt'))
    throw new ToolRefusal('The session was interrupted, so nothing was sent.');
  if ((agent === undefined) === (thread_id === undefined))
    throw new ToolRefusal('Give either agent or thread_id.');
  const held = session.definition.hands.map(({ name }) => name);
  const stray = hands?.find((name) => !held.includes(name));
  if (stray !== undefined) throw new ToolRefusal(noSuchHand(stray, held));

  const child =
    agent === undefined
      ? followed(session, thread_id, system)
      : opened(session, originOf(session, agent, system));
  if (hands) child.append({ type: 'thread.equipped', hands: [...new Set(hands)] });
  sendMessage(primary, child, textContent(message));
  return JSON.stringify({ thread_id: child.id, agent: child.name, status: 'working' });
}

function followed(session: Draft, threadId: string | undefined, system: string | undefined): ThreadDraft {
  const child = childrenOf(session).find(({ id }) => id === threadId);
  if (!child) throw new ToolRefusal('No open thread has that id. list_agents gives those that are.');
  if (system !== undefined) throw new ToolRefusal('A thread keeps the instructions that it began with.');
  return child;
}

function opened(session: Draft, origin: ThreadOrigin): ThreadDraft {
  if (childrenOf(session).length >= MAX_CHILDREN)
    throw new ToolRefusal(
      `There can be at most ${MAX_CHILDREN} threads, idle ones included. Follow one up by its thread_id.`,
    );
  return openThread(session, origin);
}

function originOf({ definition }: Draft, name: string, system: string | undefined): ThreadOrigin {
  const members = membersByName(definition);
  const member = members.get(name);
  if (member && system !== undefined)
    throw new ToolRefusal(`${quote(name)} has its own instructions. Leave system out, or use a new name.`);
  if (member) return { role: 'member', name: member.name, member: name };
  if (rosterOf(definition.agent.multiagent).inline && name !== ADVISOR_NAME)
    return { role: 'inline', name, system: system ?? null };
  throw new ToolRefusal(
    `There is no agent named ${quote(name)}. There are: ${[...members.keys()].join(', ') || 'none'}.`,
  );
}

function childrenOf(session: Draft): ThreadDraft[] {
  return session.threads.filter(({ state }) => roleOf(state).isChild);
}
