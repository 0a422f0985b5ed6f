// Previews to many sessions at once: how long they hold the server's thread, and keep another request waiting.

import { equal } from 'node:assert';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { Conversation, ofType } from '../../test/support/conversation.js';
import { type Rig, startRig } from '../rig.js';
import { cpuMillis, type Figure, median, timed } from '../support/measure.js';
import { turnProbe } from '../support/turn-probe.js';
import { modelsAt, NAMES, STREAMS } from './vendor-streams.js';

const SESSIONS = 100;
const PACES = {
  '2,000 deltas at once': { count: 2000, pauseMs: 0 },
  '1,000 deltas, 10 ms apart': { count: 1000, pauseMs: 10 },
};

export async function deltas(): Promise<Figure[]> {
  const model = fork(new URL('deltas-model.ts', import.meta.url), { env: {} });
  const [port] = await once(model, 'message');
  const probe = turnProbe();
  const rig = await startRig(probe.env, modelsAt(port));

  async function play(type: string, { count, pauseMs }): Promise<string> {
    const pieces = Array.from({ length: count }, (_, index) => `${index} `);
    model.send({ frames: STREAMS[type](pieces), pauseMs });
    await once(model, 'message');
    return pieces.join('');
  }

  try {
    const figures: Figure[] = [];
    for (const type of ['anthropic', 'vllm']) {
      const watchers = [];
      while (watchers.length < SESSIONS) watchers.push(await watch(rig, type));
      // The protocol's package is loaded by its first use.
      await previewed(watchers[0], await play(type, { count: 1, pauseMs: 0 }));
      for (const [name, pace] of Object.entries(PACES)) {
        const answer = await play(type, pace);
        const before = cpuMillis(rig.server.process.pid);
        const [[whole, waits], held] = await probe.during(() =>
          withOtherRequests(rig, Promise.all(watchers.map((watcher) => previewed(watcher, answer)))),
        );
        const cpu = cpuMillis(rig.server.process.pid) - before;
        figures.push(
          [`${NAMES[type]}, ${name}: the longest hold of the thread`, `${held.toFixed(0)} ms`],
          [
            'Another request meanwhile: median; longest',
            `${median(waits).toFixed(0)} ms; ${Math.max(...waits).toFixed(0)} ms`,
          ],
          ['Sessions whose previews were whole', `${whole.filter(Boolean).length} of ${SESSIONS}`],
          ["The server's CPU for each delta", `${((cpu * 1000) / SESSIONS / pace.count).toFixed(1)} µs`],
        );
      }
      for (const watcher of watchers) watcher.close();
    }
    return figures;
  } finally {
    await rig.stop();
    model.disconnect();
    probe.remove();
  }
}

async function watch(rig: Rig, model: string): Promise<Conversation> {
  const id = await rig.create({ agent: { type: 'agent_with_overrides', id: rig.agent.id, model } });
  return new Conversation(rig.client, id).open({ event_deltas: ['agent.message'] });
}

/** Takes a turn, and says whether all of its answer came as previews. */
async function previewed(watcher: Conversation, answer: string): Promise<boolean> {
  const events = await watcher.turn('Hi.');
  equal(ofType(events, 'agent.message')[0]?.content[0].text, answer);
  const pieces = ofType(events, 'event_delta').map(({ delta }) => delta.content.text);
  return pieces.join('') === answer;
}

/** The result of some work, and how long each read of an agent took while it ran. */
async function withOtherRequests<Result>(rig: Rig, work: Promise<Result>): Promise<[Result, number[]]> {
  const waits: number[] = [];
  for (;;) {
    const result = await Promise.race([work, sleep(20)]);
    if (result) return [result, waits];
    waits.push(await timed(() => rig.client.beta.agents.retrieve(rig.agent.id)));
  }
}
