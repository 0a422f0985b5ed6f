// What a tool step costs the server, early and late in a long turn. In each the model thinks, says something and runs a
// command that prints 40 lines of code. A token is taken to be 4 bytes of the request.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { procFile, procFolder } from '../../test/support/processes.js';
import { startRig } from '../rig.js';
import type { Figure } from '../support/measure.js';

const [EARLY, LATE] = [15_000, 150_000];
/** A step counts as of a size if its request is within this many tokens of it. */
const NEAR = 7500;
/** After one to warm up. */
const SESSIONS = 4;

const THOUGHT = 'The test fails in the parser, so I should read how it handles quotes. '.repeat(4);
const SAID = 'Let me look at the next file.';
const INPUT = JSON.stringify({
  command: `seq -f '  const part%g = await read("src/parser.ts", "utf8"); // Once.' 40`,
});

/** The events of a response, which makes a call if it is given an id for one. */
const RESPONSES: Record<string, (tokens: number, id?: string) => object[]> = {
  anthropic: (tokens, id) => [
    { type: 'message_start', message: { usage: { input_tokens: tokens } } },
    ...[
      [
        { type: 'thinking', thinking: '', signature: '' },
        { type: 'thinking_delta', thinking: THOUGHT },
        { type: 'signature_delta', signature: 'c2ln'.repeat(60) },
      ],
      [
        { type: 'text', text: '' },
        { type: 'text_delta', text: SAID },
      ],
      ...(id
        ? [
            [
              { type: 'tool_use', id, name: 'bash', input: {} },
              { type: 'input_json_delta', partial_json: INPUT },
            ],
          ]
        : []),
    ].flatMap(([content_block, ...deltas], index) => [
      { type: 'content_block_start', index, content_block },
      ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason: id ? 'tool_use' : 'end_turn' } },
    { type: 'message_stop' },
  ],
  vllm: (tokens, id) => [
    ...[
      { reasoning_content: THOUGHT },
      { content: SAID },
      ...(id ? [{ tool_calls: [{ index: 0, id, function: { name: 'bash', arguments: INPUT } }] }] : []),
    ].map((delta) => ({ choices: [{ delta }] })),
    {
      choices: [{ delta: {}, finish_reason: id ? 'tool_calls' : 'stop' }],
      usage: { prompt_tokens: tokens, completion_tokens: 100 },
    },
  ],
};
const NAMES = { anthropic: 'Messages', vllm: 'Chat Completions' };

export async function steps(): Promise<Figure[]> {
  const figures: Figure[] = [];
  for (const type of Object.keys(RESPONSES)) {
    const requests = await requestsOfSessions(type);
    const [early, late] = [cpuOfStep(requests, EARLY), cpuOfStep(requests, LATE)];
    figures.push([
      `${NAMES[type]}: the server's CPU for a step at 150,000 tokens, against 15,000`,
      `${(late / early).toFixed(2)} x (${late.toFixed(1)} ms; ${early.toFixed(1)} ms)`,
    ]);
  }
  return figures;
}

/** The size of a request, and the CPU that the server has used by the time that it is all there. */
interface Arrival {
  tokens: number;
  cpu: number;
}

async function requestsOfSessions(type: string): Promise<Arrival[]> {
  const requests: Arrival[] = [];
  const model = createServer(async (incoming, response) => {
    await once(incoming.resume(), 'end');
    if (incoming.method !== 'POST') return response.writeHead(404).end();
    const tokens = Number(incoming.headers['content-length']) >> 2;
    requests.push({ tokens, cpu: ownCpuMillis(rig.server.process.pid) });
    const events = RESPONSES[type](tokens, tokens < LATE + NEAR ? `call_${requests.length}` : undefined);
    response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(''));
  });
  await once(model.listen(0, '127.0.0.1'), 'listening');
  const provider = { type, base_url: `http://127.0.0.1:${model.address().port}` };
  const rig = await startRig(
    {},
    { providers: { provider }, models: { long: { provider: 'provider', window: 1e6 } } },
  );
  try {
    for (let session = 0; session <= SESSIONS; session++) {
      if (session === 1) requests.length = 0;
      const agent = { type: 'agent_with_overrides', id: rig.agent.id, model: 'long' };
      const conversation = await rig.open({ agent });
      await conversation.turn('Mend the parser.');
      conversation.close();
    }
    return requests;
  } finally {
    await rig.stop();
    model.close().closeAllConnections();
  }
}

function cpuOfStep(requests: Arrival[], size: number): number {
  const costs = requests.flatMap(({ tokens, cpu }, index) =>
    Math.abs(tokens - size) < NEAR ? cpu - requests[index - 1].cpu : [],
  );
  if (costs.length === 0) throw new Error(`No request had ${size} tokens.`);
  return costs.reduce((total, cost) => total + cost) / costs.length;
}

/** Of all its threads, and none of its sandboxes. */
function ownCpuMillis(pid: number): number {
  return procFolder(pid, 'task')
    .map((task) => Number(procFile(pid, `task/${task}/schedstat`).split(' ')[0]) / 1e6)
    .reduce((total, millis) => total + millis);
}
