import { TestWorker } from '../../test/worker/test-worker.js';
import { startRig } from '../rig.js';
import { type Figure, median, percentile } from '../support/measure.js';

const ECHO = '$ echo hello';
const SESSIONS = 12;
const WARM_SESSIONS = 4;

/** The same turn on a worker and on the server's own sandbox, alternately, so that both meet the same machine. */
export async function worker(): Promise<Figure[]> {
  const rig = await startRig();
  const { client, server } = rig;
  const { id } = await client.beta.environments.create({ name: 'bench', config: { type: 'self_hosted' } });
  const { key } = await client.post(`/v1/environments/${id}/keys`, { body: { name: 'bench' } });
  const laptop = new TestWorker(server.url, key);
  try {
    await laptop.start();
    const [near, far]: number[][] = [[], []];
    for (let session = -WARM_SESSIONS; session < SESSIONS; session++) {
      const pair = [await rig.open(), await rig.open({ environment_id: id })];
      for (let turn = 0; turn <= 20; turn++) {
        const times = [await rig.turn(pair[0], ECHO), await rig.turn(pair[1], ECHO)];
        if (session < 0 || turn === 0) continue;
        near.push(times[0].idle);
        far.push(times[1].idle);
      }
      for (const conversation of pair) conversation.close();
    }
    const added = (of: (samples: number[]) => number): string =>
      `${(of(far) - of(near)).toFixed(1)} ms (${of(far).toFixed(1)} against ${of(near).toFixed(1)})`;
    return [
      ['Added to a turn with one `echo` by `cuttle worker`, on loopback', added(median)],
      ['The same, p95', added((samples) => percentile(samples, 95))],
    ];
  } finally {
    await laptop.destroy();
    await rig.stop();
  }
}
