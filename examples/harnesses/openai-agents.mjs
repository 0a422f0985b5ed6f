// A harness on the OpenAI Agents SDK. Run `npm install @openai/agents` beside it, and name it in the config file:
//
//   harnesses:
//     openai-agents: { command: [node, examples/harnesses/openai-agents.mjs] }
//
// The SDK finds the agent's model, whoever provides it, at OPENAI_BASE_URL. When this is run again for the same turn,
// it makes the same requests and calls, and the log answers those that are done.

import { createInterface } from 'node:readline';
import { Agent, assistant, run, setTracingDisabled, system, tool, user } from '@openai/agents';

setTracingDisabled(true);

const open = new Map();
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));

function call(method, params) {
  const id = crypto.randomUUID();
  send({ id, method, params });
  return new Promise((resolve, reject) => open.set(id, { resolve, reject }));
}

const textOf = (blocks) => (blocks ?? []).flatMap(({ text }) => text ?? []).join('\n');

/** What an event adds to the conversation. This example keeps only text. */
function itemsOf(event) {
  const { type, id, name, input, content } = event;
  const callId = event.tool_use_id ?? event.mcp_tool_use_id ?? event.custom_tool_use_id;
  if (type === 'user.message' || type === 'agent.thread_message_received') return [user(textOf(content))];
  if (type === 'system.message') return [system(textOf(content))];
  if (type === 'agent.message') return [assistant(textOf(content))];
  if (['agent.tool_use', 'agent.mcp_tool_use', 'agent.custom_tool_use'].includes(type))
    return [{ type: 'function_call', callId: id, name, arguments: JSON.stringify(input) }];
  if (['agent.tool_result', 'agent.mcp_tool_result', 'user.custom_tool_result'].includes(type))
    return [{ type: 'function_call_result', callId, status: 'completed', output: textOf(content) }];
  return [];
}

/** The session up to this turn's first response, so that every run of the turn starts from the same place. */
async function history() {
  const events = await call('getEvents', {});
  const start = events.findLastIndex(({ type }) => type === 'turn.started');
  const end = events.findIndex(({ type }, index) => index > start && type === 'model.response');
  return events.slice(0, end < 0 ? undefined : end).flatMap(itemsOf);
}

function toTool({ name, description = '', input_schema: parameters }) {
  const execute = async (input, _context, { toolCall }) =>
    (await call('execute', { name, input, key: toolCall.callId })).text;
  // `tool` would change a hyphen in the name, and Cuttle knows the agent's tools by theirs.
  return { ...tool({ name, description, parameters, strict: false, execute }), name };
}

async function runTurn({ session, hands }) {
  const agent = new Agent({
    name: session.agent.name,
    instructions: [session.agent.system, hands.instructions].filter(Boolean).join('\n\n'),
    tools: hands.tools.map(toTool),
  });
  // Cuttle has its own limits on a turn.
  await run(agent, await history(), { maxTurns: null });
}

createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params, result, error } = JSON.parse(line);
  if (method === 'run')
    runTurn(params).then(
      () => send({ id, result: null }),
      ({ message }) => send({ id, error: { code: -32000, message } }),
    );
  else if (error) open.get(id).reject(new Error(error.message));
  else open.get(id).resolve(result);
});
