// What a turn costs the server in each vendor's protocol. The model plays one stream that is written in advance.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { cpuMillis, type Figure } from './measure.js';
import { type Rig, startRig } from './rig.js';

const TURNS = 30;
const frames = (events: object[]): string =>
  events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');

/** A response that says these pieces, by the type of provider that would send it. */
const STREAMS: Record<string, (pieces: string[]) => string> = {
  anthropic: (pieces) =>
    frames([
      { type: 'message_start', message: { usage: { input_tokens: 1 } } },
      { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
      ...pieces.map((text) => ({
        type: 'content_block_delta',
        index: 0,
        delta: { type: 'text_delta', text },
      })),
      { type: 'message_delta', delta: { stop_reason: 'end_turn' } },
      { type: 'message_stop' },
    ]),
  vllm: (pieces) =>
    frames([
      ...pieces.map((content) => ({ choices: [{ delta: { content } }] })),
      { choices: [{ delta: {}, finish_reason: 'stop' }] },
    ]),
  azure: (pieces) =>
    frames([
      { type: 'response.output_item.added', output_index: 0, item: { type: 'message', id: 'm' } },
      ...pieces.map((delta) => ({ type: 'response.output_text.delta', item_id: 'm', delta })),
      { type: 'response.completed', response: { usage: { input_tokens: 1, output_tokens: 1 } } },
    ]),
  google: (pieces) =>
    frames([
      ...pieces.map((text) => ({ candidates: [{ content: { role: 'model', parts: [{ text }] } }] })),
      { candidates: [{ finishReason: 'STOP' }] },
    ]),
};
const NAMES = { anthropic: 'Messages', vllm: 'Chat Completions', azure: 'Responses', google: 'Gemini' };

export async function protocols(): Promise<Figure[]> {
  const playing = { stream: '' };
  const model = createServer((incoming, response) =>
    incoming
      .resume()
      .on('end', () => response.writeHead(incoming.method === 'POST' ? 200 : 404).end(playing.stream)),
  );
  await once(model.listen(0, '127.0.0.1'), 'listening');
  const base_url = `http://127.0.0.1:${model.address().port}/v1`;
  const each = (make) => Object.fromEntries(Object.keys(STREAMS).map((type) => [type, make(type)]));
  const rig = await startRig(
    {},
    {
      providers: each((type) => ({ type, base_url })),
      models: each((provider) => ({ provider, window: 1e6 })),
    },
  );
  try {
    const figures: Figure[] = [];
    for (const [type, streamOf] of Object.entries(STREAMS)) {
      const costs = [];
      for (const [deltas, earlierTurns] of [
        [1, 0],
        [1, 200],
        [200, 0],
        [2000, 0],
      ]) {
        playing.stream = streamOf(Array(deltas).fill('word '));
        costs.push((await cpuOfTurn(rig, type, earlierTurns)).toFixed(1));
      }
      figures.push([
        `${NAMES[type]}: ms of CPU for a turn; after 200 turns; with 200 deltas; with 2,000`,
        costs.join('; '),
      ]);
    }
    return figures;
  } finally {
    await rig.stop();
    model.close().closeAllConnections();
  }
}

async function cpuOfTurn(rig: Rig, model: string, earlierTurns: number): Promise<number> {
  const conversation = await rig.open({ agent: { type: 'agent_with_overrides', id: rig.agent.id, model } });
  const turns = async (count: number): Promise<void> => {
    for (let turn = 0; turn < count; turn++) await rig.turn(conversation);
  };
  await turns(earlierTurns + TURNS);
  const before = cpuMillis(rig.server.process.pid);
  await turns(TURNS);
  conversation.close();
  return (cpuMillis(rig.server.process.pid) - before) / TURNS;
}
