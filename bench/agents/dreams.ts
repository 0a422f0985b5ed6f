// The start of the largest dream, and what it does to other requests meanwhile.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { MODEL } from '../../test/support/client.js';
import { message } from '../../test/support/conversation.js';
import { inputsFor } from '../../test/support/dreams.js';
import { startRig } from '../rig.js';
import { type Figure, median, percentile, timed } from '../support/measure.js';

const [SESSIONS, MEMORIES] = [100, 2000];

export async function dreams(): Promise<Figure[]> {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-dreams-'));
  const TURNS_FILE = join(folder, 'turns');
  const probe = fileURLToPath(new URL('../support/turn-probe.cjs', import.meta.url));
  const rig = await startRig({ TURNS_FILE, NODE_OPTIONS: `--require "${probe}"` });
  const { beta } = rig.client;
  try {
    const store = await beta.memoryStores.create({ name: 'notes' });
    const writer = await rig.open({ resources: [{ type: 'memory_store', memory_store_id: store.id }] });
    await rig.turn(
      writer,
      `$ cd /mnt/memory/notes; for n in $(seq ${MEMORIES}); do printf %2000s $n > $n; done`,
    );
    writer.close();
    const initial_events = Array(20).fill(message('A line of text.\n'.repeat(300)));
    const sessions = [];
    while (sessions.length < SESSIONS) sessions.push({ id: await rig.create({ initial_events }) });
    // A search waits for the sessions' words to be indexed, which is no part of a dream.
    await rig.client.get('/v1/sessions?query=line');
    await sleep(1000);

    const write = (count) => timed(() => beta.agents.update(rig.agent.id, { description: String(count) }));
    const [idle, busy] = [[], []];
    while (idle.length < 50) idle.push(await write(idle.length));
    writeFileSync(TURNS_FILE, '');
    const began = performance.now();
    let dream = await beta.dreams.create({ inputs: inputsFor(store, sessions), model: MODEL });
    const answered = performance.now() - began;
    while (dream.session_id === null) {
      if (dream.error) throw new Error(dream.error.message);
      busy.push(await write(busy.length));
      await sleep(20);
      dream = await beta.dreams.retrieve(dream.id);
    }
    const started = performance.now() - began;
    const stall = Math.max(...readFileSync(TURNS_FILE, 'utf8').split('\n').map(Number));
    const spread = (times) =>
      `${median(times).toFixed(0)} ms; at worst ${percentile(times, 100).toFixed(0)} ms`;
    return [
      ['The answer to `create`', `${answered.toFixed(0)} ms`],
      ['Until its session has started', `${(started / 1000).toFixed(1)} s`],
      ["The longest that it keeps the server's thread", `${stall.toFixed(0)} ms`],
      ["Another client's write, before", spread(idle)],
      ["Another client's write, meanwhile", spread(busy)],
    ];
  } finally {
    await rig.stop();
    rmSync(folder, { recursive: true });
  }
}
