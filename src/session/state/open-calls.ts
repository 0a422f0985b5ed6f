import { splitToolName } from '../../wire/hands.js';
import { SANDBOX_TOOLS, WEB_TOOLS } from '../../wire/tools.js';
import type { CallEvent, Logged } from '../events.js';

type Server = Logged<'hand.served'>['by'];

/** A call that has no result yet. */
export interface OpenCall {
  id: string;
  name: string;
  runsOn: 'hand' | 'worker' | 'client' | 'mcp' | 'web';
  /** The name of the hand, if it runs on one. */
  hand?: string;
  /** `ask` turns into one of the others when the client confirms. */
  permission: 'allow' | 'ask' | 'deny';
  /** Set once an MCP or web call may have been sent. */
  started?: boolean;
  /** Until a call on a hand starts, what is being done to its sandbox, if that takes a while. */
  preparation?: Logged<'call.preparing'>['preparation'];
  /** Set once a call on a hand has started: the generation of the sandbox that it was given to. */
  generation?: number;
  writes?: boolean;
  /** Set if it was written for a shell that is gone. */
  shellLost?: boolean;
  /** To go with its result, if it is the first call in a new sandbox and there is something to say. */
  note?: string;
  /** Set if that sandbox is to bring back the thread's shell. */
  restoresShell?: boolean;
  /** Set if the model does not wait for it: the id of its script, or else its own. */
  task?: string;
  /** Set if that task was stopped while this was running. */
  isStopped?: true;
}

export function openCall(event: CallEvent, servedBy: Server): OpenCall {
  const runsOn = runnerOf(event, servedBy);
  return {
    id: event.id,
    name: event.name,
    runsOn,
    ...((runsOn === 'hand' || runsOn === 'worker') && { hand: splitToolName(event.name).hand }),
    permission: event.evaluated_permission ?? 'deny',
  };
}

function runnerOf({ type, name }: CallEvent, servedBy: Server): OpenCall['runsOn'] {
  if (type !== 'agent.tool_use') return type === 'agent.mcp_tool_use' ? 'mcp' : 'client';
  if (WEB_TOOLS.some((tool) => tool === name)) return 'web';
  return servedBy === 'client' && SANDBOX_TOOLS.some((tool) => tool === name) ? 'worker' : 'hand';
}

export function awaitsClient(call: OpenCall): boolean {
  const isClients = call.runsOn === 'client' || call.runsOn === 'worker';
  return call.permission === 'ask' || (call.permission === 'allow' && isClients);
}
