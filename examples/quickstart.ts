// Runs one task on a Cuttle server, and prints the agent's work as it happens.
//
//   CUTTLE_API_KEY=$(cat ~/.local/share/cuttle/api-key) npx tsx examples/quickstart.ts
//
// The model is "scripted" unless MODEL names a real one, such as claude-sonnet-5-6.

import Anthropic from '@anthropic-ai/sdk';

const { CUTTLE_URL = 'http://127.0.0.1:4747', CUTTLE_API_KEY, MODEL = 'scripted' } = process.env;
if (!CUTTLE_API_KEY) throw new Error('Set CUTTLE_API_KEY. The server says where its key is when it starts.');

// These two options are all that is particular to Cuttle.
const { beta } = new Anthropic({ baseURL: CUTTLE_URL, apiKey: CUTTLE_API_KEY });

const agent = await beta.agents.create({
  name: 'Quickstart',
  model: MODEL,
  tools: [{ type: 'agent_toolset_20260401' }],
});
const environment = await beta.environments.create({ name: 'Quickstart' });
const session = await beta.sessions.create({ agent: agent.id, environment_id: environment.id });

const text = `Run this, and tell me what it printed:
$ a=1 b=1; for _ in {1..8}; do printf "$a "; ((c = a + b, a = b, b = c)); done`;

// A stream replays nothing, so open it before sending.
const stream = await beta.sessions.events.stream(session.id);
await beta.sessions.events.send(session.id, {
  events: [{ type: 'user.message', content: [{ type: 'text', text }] }],
});

for await (const event of stream) {
  if (event.type === 'agent.message') {
    for (const block of event.content) if (block.type === 'text') console.log(block.text);
  } else if (event.type === 'agent.tool_use') {
    console.log(`[${event.name}]`, event.input);
  } else if (event.type === 'session.error') {
    console.error(event.error.message);
  } else if (event.type === 'session.status_idle') {
    console.log(`Idle: ${event.stop_reason.type}`);
    break;
  }
}
