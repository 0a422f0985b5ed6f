// What the tests of async tools and of their scripts share.

import { expect } from 'vitest';
import { ASYNC, TOOLS } from './async-tools.js';
import { TOOLSET } from './client.js';
import { ofType } from './conversation.js';
import { useDeployment } from './deployment.js';
import { ASK } from './team.js';

export function useAsyncTools() {
  const cuttle = useDeployment();
  const converse = (model, agent = {}, session = {}) =>
    cuttle.converse(model, { ...TOOLS, ...agent }, { ...ASYNC, ...session });
  const logOf = async ({ id }, types) =>
    (await cuttle.client.get(`/v1/sessions/${id}/log?types=${types}`)).data;
  const started = (conversation) => expect.poll(() => logOf(conversation, 'call.started')).not.toEqual([]);
  return { cuttle, converse, logOf, started };
}

export const asksIn = (events) => ofType(events, 'agent.custom_tool_use');
export const saidIn = (events) => ofType(events, 'agent.message').at(-1).content[0].text;
export const stopOf = (events) => events.at(-1).stop_reason;
export const waitingOn = (...calls) => ({ type: 'requires_action', event_ids: calls.map(({ id }) => id) });
export const allow = ({ id }, result = 'allow') => ({
  type: 'user.tool_confirmation',
  tool_use_id: id,
  result,
});
export const askingFor = (name) => ({
  tools: [{ ...TOOLSET, configs: [{ name, permission_policy: { type: 'always_ask' } }] }, ASK],
});

export async function reply(conversation, ...events) {
  await conversation.send(...events);
  return conversation.until();
}
