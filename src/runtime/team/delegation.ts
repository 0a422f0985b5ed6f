import * as z from 'zod';
import type { ThreadOrigin } from '../../session/events.js';
import type { Draft, ThreadDraft } from '../../session/rules/draft.js';
import { openThread, sendMessage } from '../../session/rules/threads.js';
import { roleOf } from '../../session/state/roles.js';
import { membersByName } from '../../session/state/thread-agents.js';
import { openWorkflows } from '../../session/state/workflow-state.js';
import { textContent } from '../../wire/content.js';
import { quote } from '../../wire/errors.js';
import { noSuchHand } from '../../wire/hands.js';
import { ADVISOR_NAME, rosterOf } from '../../wire/multiagent.js';
import { atomicTool, type TeamTool, ToolRefusal } from './team-tool.js';

const MAX_CHILDREN = 25;

const task = z.strictObject({
  message: z.string().min(1).describe('All that it needs. It sees nothing else of your conversation'),
  hands: z
    .array(z.string())
    .max(100)
    .optional()
    .describe('The names of the only hands that it may use. By default it has all of yours'),
});

const creating = task.extend({ agent: z.string().max(256).describe('A name that list_agents gives') });
const defining = task.extend({
  agent: z.string().max(256).describe('A name that list_agents gives, or a new one'),
  system: z.string().max(8000).optional().describe('For an agent that you define: its instructions'),
});
const following = task.extend({ thread_id: z.string().describe('What create_agent gave') });

const LIST = 'Lists the agents that you can give a task to, and your threads.';
const CREATE =
  'Starts an agent on a task, in a new thread. It works at the same time as you, in the same files. ' +
  'This returns at once, and its report comes to you as a message.';
const DEFINE = ' A name that list_agents does not give defines a new agent, with your model and tools.';
const SEND =
  'Sends a follow-up to one of your threads, which remembers its earlier work. This returns at once.';
const WAIT =
  'Waits until one of your agents, or the user, sends you a message. Call it again for as long as an agent that you need is working.';

const made = new Map<boolean, TeamTool[]>();

/** A coordinator's tools. */
export function delegationTools(canDefine: boolean): TeamTool[] {
  const tools = made.get(canDefine) ?? makeTools(canDefine);
  made.set(canDefine, tools);
  return tools;
}

function makeTools(canDefine: boolean): TeamTool[] {
  const create = canDefine
    ? atomicTool('create_agent', CREATE + DEFINE, defining, createAgent)
    : atomicTool('create_agent', CREATE, creating, createAgent);
  const send = atomicTool('send_to_agent', SEND, following, sendToAgent);
  return [
    atomicTool('list_agents', LIST, z.strictObject({}), listAgents),
    create,
    {
      definition: send.definition,
      // Stored histories have calls of it that name an agent to start, and a model copies its history.
      perform: (run, input, key) =>
        (input.agent && !input.thread_id ? create : send).perform(run, input, key),
    },
    atomicTool('wait_for_agents', WAIT, z.strictObject({}), waitForAgents),
  ];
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

function createAgent(primary: ThreadDraft, { agent, system, ...given }: z.output<typeof defining>): string {
  const { session } = primary;
  return assign(primary, given, () => opened(session, originOf(session, agent, system)));
}

function sendToAgent(primary: ThreadDraft, { thread_id, ...given }: z.output<typeof following>): string {
  const child = childrenOf(primary.session).find(({ id }) => id === thread_id);
  if (!child) throw new ToolRefusal('No open thread has that id. list_agents gives those that are.');
  return assign(primary, given, () => child);
}

/** To wait is to end the turn, which the next message starts again. So a wait holds nothing, and hides no call from the client. */
function waitForAgents(primary: ThreadDraft): string {
  const working = childrenOf(primary.session).filter(({ state }) => state.turn !== null);
  const runs = openWorkflows(primary.session.state);
  if (working.length + runs.length === 0) return 'No agent is working, so there is nothing to wait for.';
  primary.append({ type: 'turn.yielded' });
  const threads = [...working, ...runs].map(({ id, name }) => `${quote(name)} on ${id}`).join(', ');
  return `These were working when the wait began: ${threads}. What ended it follows.`;
}

function assign(
  primary: ThreadDraft,
  { message, hands }: z.output<typeof task>,
  choose: () => ThreadDraft,
): string {
  // The interrupt has already been given to each thread that there was.
  if (primary.awaits('user.interrupt'))
    throw new ToolRefusal('The session was interrupted, so nothing was sent.');
  const held = primary.session.definition.hands.map(({ name }) => name);
  const stray = hands?.find((name) => !held.includes(name));
  if (stray !== undefined) throw new ToolRefusal(noSuchHand(stray, held));

  const child = choose();
  if (hands) child.append({ type: 'thread.equipped', hands: [...new Set(hands)] });
  sendMessage(primary, child, textContent(message));
  return JSON.stringify({ thread_id: child.id, agent: child.name, status: 'working' });
}

function opened(session: Draft, origin: ThreadOrigin): ThreadDraft {
  if (childrenOf(session).length >= MAX_CHILDREN)
    throw new ToolRefusal(
      `There can be at most ${MAX_CHILDREN} threads, idle ones included. Follow one up with send_to_agent.`,
    );
  return openThread(session, origin);
}

function originOf({ definition }: Draft, given: string, system: string | undefined): ThreadOrigin {
  const members = membersByName(definition);
  const { inline } = rosterOf(definition.agent.multiagent);
  // A prompt that has one kind of worker seldom gives its name.
  const [sole] = members.size === 1 && !inline && given !== ADVISOR_NAME ? members.keys() : [];
  const name = sole ?? given;
  const member = members.get(name);
  if (member && system !== undefined)
    throw new ToolRefusal(`${quote(name)} has its own instructions. Leave system out, or use a new name.`);
  if (member) return { role: 'member', name: member.name, member: name };
  if (inline && name !== ADVISOR_NAME) return { role: 'inline', name, system: system ?? null };
  throw new ToolRefusal(
    `There is no agent named ${quote(name)}. There are: ${[...members.keys()].join(', ') || 'none'}.`,
  );
}

function childrenOf(session: Draft): ThreadDraft[] {
  return session.threads.filter(({ state }) => roleOf(state).isChild);
}
