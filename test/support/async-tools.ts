import { expect } from 'vitest';
import { TOOLSET } from './client.js';
import { type Conversation, text } from './conversation.js';
import { ASK, lastTold } from './team.js';

export const ASYNC = { async_tools: { type: 'enabled' } } as const;
export const TOOLS = { tools: [TOOLSET, ASK] };

export const script = (source: string) => ({ name: 'run_script', input: { script: source } });
export const wait = (task?: string) => ({ name: 'wait_for_task', input: { task } });
export const ask = (what: string) => ({ name: 'ask', input: { what } });
export const answer = ({ id }, content, more = {}) => ({
  type: 'user.custom_tool_result',
  custom_tool_use_id: id,
  content: typeof content === 'string' ? text(content) : content,
  ...more,
});

const isUsers = ({ role }) => role === 'user';
const toldBy = (message) => lastTold({ messages: [message] });

/** A model that makes these calls first, and from then on repeats what it was last told. */
export function opening(...calls) {
  return (request) =>
    request.messages.some(({ role }) => role === 'assistant')
      ? { text: toldBy(request.messages.findLast(isUsers)) }
      : { calls };
}

/** All that a session's model has been told, by its latest request. */
export function toldIn(conversation: Conversation): string {
  const { messages } = conversation.requests().at(-1);
  return messages.filter(isUsers).map(toldBy).join('\n');
}

/** Which keeps the provider's cache warm, and thinking valid. */
export function expectEachToExtendTheLast(requests) {
  const plain = (value) =>
    JSON.parse(JSON.stringify(value, (key, field) => (key === 'cache_control' ? undefined : field)));
  for (const [index, { system, tools, messages }] of requests.slice(1).entries()) {
    const last = requests[index];
    expect(plain([system, tools, messages.slice(0, last.messages.length)])).toEqual(
      plain([last.system, last.tools, last.messages]),
    );
  }
}
