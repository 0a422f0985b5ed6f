// A coordinator passes one hand to a builder, and then to a reviewer, who finds the builder's files and processes there.
//
//   CUTTLE_API_KEY=$(cat ~/.local/share/cuttle/api-key) npx tsx examples/builder-and-reviewer.ts
//
// The server needs a model's key.

import Anthropic from '@anthropic-ai/sdk';

const { CUTTLE_URL = 'http://127.0.0.1:4747', CUTTLE_API_KEY, MODEL = 'claude-sonnet-5-6' } = process.env;
if (!CUTTLE_API_KEY) throw new Error('Set CUTTLE_API_KEY. The server says where its key is when it starts.');

const client = new Anthropic({ baseURL: CUTTLE_URL, apiKey: CUTTLE_API_KEY });
const { agents, environments, sessions } = client.beta;

const equipped = { model: MODEL, tools: [{ type: 'agent_toolset_20260401' as const }] };
const builder = await agents.create({
  ...equipped,
  name: 'builder',
  system: 'You build what you are asked to.',
});
const reviewer = await agents.create({
  ...equipped,
  name: 'reviewer',
  system: 'You review code by running it. Change nothing.',
});
const coordinator = await agents.create({
  ...equipped,
  name: 'coordinator',
  system:
    'Give the task to the builder, and pass it only the hand "bench". When it reports, pass that hand to the reviewer.',
  multiagent: { type: 'coordinator', agents: [builder.id, reviewer.id] },
});

const { id: environment_id } = await environments.create({ name: 'Workshop' });
const session = await sessions.create({ agent: coordinator.id, environment_id });
await client.post(`/v1/sessions/${session.id}/hands`, { body: { name: 'bench', environment_id } });

const stream = await sessions.events.stream(session.id);
await sessions.events.send(session.id, {
  events: [{ type: 'user.message', content: [{ type: 'text', text: 'Write FizzBuzz, as fizzbuzz.sh.' }] }],
});

for await (const event of stream) {
  const text =
    'content' in event ? event.content?.map((block) => ('text' in block ? block.text : '')).join('') : '';
  if (event.type === 'agent.thread_message_sent') console.log(`to ${event.to_agent_name}: ${text}`);
  if (event.type === 'agent.thread_message_received') console.log(`from ${event.from_agent_name}: ${text}`);
  if (event.type === 'agent.message') console.log(text);
  if (event.type === 'session.error') console.error(event.error.message);
  if (event.type === 'session.status_idle') break;
}
