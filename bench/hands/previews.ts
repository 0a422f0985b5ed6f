import { equal } from 'node:assert';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { Agent, get } from 'node:http';
import { text } from 'node:stream/consumers';
import { enter, startForward } from '../../test/previews/rig.js';
import { API_KEY } from '../../test/support/server.js';
import { TestWorker } from '../../test/worker/test-worker.js';
import { type Rig, startRig } from '../rig.js';
import { type Figure, median, percentile, timed } from '../support/measure.js';

const REQUESTS = 300;
const WARM_UP = 200;
const SERVE = `http.createServer((_, r) => r.end("x".repeat(1000))).listen(8000, function () { console.log(this.address().port) })`;

/** What a request of 1 KB takes through each way in, less what it takes to a like server on loopback. They take turns. */
export async function previews(): Promise<Figure[]> {
  const rig = await startRig();
  const { client, server } = rig;
  const { id } = await client.beta.environments.create({ name: 'bench', config: { type: 'self_hosted' } });
  const { key } = await client.post(`/v1/environments/${id}/keys`, { body: { name: 'bench' } });
  const laptop = new TestWorker(server.url, key);
  const figures: Figure[] = [];
  try {
    await laptop.start();
    figures.push(
      ...(await added(rig, 'one server')),
      ...(await added(rig, 'a worker', { environment_id: id })),
    );
  } finally {
    await laptop.destroy();
    await rig.stop();
  }
  const cluster = await startRig({}, undefined, ['api,harness', 'hands']);
  return [...figures, ...(await added(cluster, 'a cluster').finally(cluster.stop))];
}

async function added(rig: Rig, where: string, sessionParams = {}): Promise<Figure[]> {
  const { url } = rig.server;
  const conversation = await rig.open(sessionParams);
  await rig.turn(conversation, `$ exec 9< <(node -e '${SERVE}'); read -u 9`);
  conversation.close();
  const link = await rig.client.post(`/v1/sessions/${conversation.id}/preview_links`, {
    body: { port: 8000 },
  });
  const preview = await enter({ url }, link.url);
  const forward = await startForward(url, API_KEY, conversation.id, '0:8000');
  const local = spawn(process.execPath, ['-e', SERVE.replace('8000', '0, "127.0.0.1"')], { env: {} });
  try {
    const agent = new Agent({ keepAlive: true });
    const at = (port, options) => async () =>
      text((await once(get({ host: '127.0.0.1', port, ...options }), 'response'))[0]);
    const localPort = Number(await once(local.stdout, 'data'));
    const ways = {
      kept: at(localPort, { agent }),
      fresh: at(localPort, { agent: false }),
      preview: async () => (await preview.get('/')).text,
      forward: at(forward.ports[0], { agent }),
      freshForward: at(forward.ports[0], { agent: false }),
    };
    const times = Object.fromEntries(Object.keys(ways).map((name) => [name, []]));
    for (let round = -WARM_UP; round < REQUESTS; round++)
      for (const [name, ask] of Object.entries(ways)) {
        const millis = await timed(async () => equal(await ask(), 'x'.repeat(1000)));
        if (round >= 0) times[name].push(millis);
      }
    const over = (way: number[], floor: number[]): string =>
      `${(median(way) - median(floor)).toFixed(1)} ms (p95 ${(percentile(way, 95) - percentile(floor, 95)).toFixed(1)} ms)`;
    return [
      [`Added to a request by a preview, on ${where}`, over(times.preview, times.kept)],
      ['The same, by `cuttle sessions forward`', over(times.forward, times.kept)],
      ['The same, on a new connection', over(times.freshForward, times.fresh)],
    ];
  } finally {
    forward.child.kill();
    local.kill();
  }
}
