import type { MessagesRequest, Step } from '../../src/testing/index.js';
import { all, type Conversation, ofType, typesOf } from './conversation.js';
import { lastTold } from './team.js';

export const workflow = (script: string, more = {}) => ({
  name: 'workflow',
  input: { name: 'job', script, ...more },
});

/** The prompt that a script gave an agent. */
export const promptOf = ({ messages }: MessagesRequest): string => messages[0].content[0].text.split('\n')[0];

export const runEventsIn = (events) =>
  typesOf(events).flatMap((type) =>
    type.startsWith('workflow_run.') ? type.slice('workflow_run.'.length) : [],
  );

export const resultsIn = (events) =>
  ofType(events, 'workflow_run.status_ended').map(({ result }) => result.error?.type ?? result.type);

/** A session whose agent makes the planned calls. `inline` is the model of the agents that its scripts define. */
export async function conductor(
  cuttle,
  inline: (request: MessagesRequest) => Step | Promise<Step> = (request) => ({
    text: `Did ${promptOf(request)}`,
  }),
  agentParams = {},
  sessionParams = {},
) {
  const pending = [];
  cuttle.scripts.set('', inline);
  const conversation: Conversation = await cuttle.converse(
    () => (pending.length > 0 ? { calls: pending.splice(0) } : { text: 'Noted.' }),
    { multiagent: { type: 'multiagent_20261001' }, ...agentParams },
    sessionParams,
  );
  const { id } = conversation;
  return {
    conversation,
    id,
    plan: (...calls) => pending.push(...calls),
    /** The events up to the next idle. */
    lead(...calls) {
      pending.push(...calls);
      return conversation.turn('Go.');
    },
    told: () => lastTold(conversation.requests().at(-1)),
    records: async (type: string, session = id) =>
      (await cuttle.client.get(`/v1/sessions/${session}/log?types=${type}&limit=1000`)).data,
    threads: async () => (await all(cuttle.beta.sessions.threads.list(id))).slice(1),
  };
}
