// What a turn costs the server in each vendor's protocol. The model plays one stream that is written in advance.

import { once } from 'node:events';
import { createServer } from 'node:http';
import { type Rig, startRig } from '../rig.js';
import { cpuMillis, type Figure } from '../support/measure.js';
import { modelsAt, NAMES, STREAMS } from './vendor-streams.js';

const TURNS = 30;

export async function protocols(): Promise<Figure[]> {
  const playing = { stream: '' };
  const model = createServer((incoming, response) =>
    incoming
      .resume()
      .on('end', () => response.writeHead(incoming.method === 'POST' ? 200 : 404).end(playing.stream)),
  );
  await once(model.listen(0, '127.0.0.1'), 'listening');
  const rig = await startRig({}, modelsAt(model.address().port));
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
        playing.stream = streamOf(Array(deltas).fill('word ')).join('');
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
