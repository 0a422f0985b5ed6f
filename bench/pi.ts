import { setTimeout as sleep } from 'node:timers/promises';
import { MODEL, TOOLSET } from '../test/support/client.js';
import { ON_PI, PI_ENV, pisOf, skipPi } from '../test/support/pi.js';
import { procFile } from '../test/support/processes.js';
import { firstToken } from './harnesses.js';
import { type Figure, median, residentMegabytes } from './measure.js';
import { startRig } from './rig.js';

const SAMPLES = 7;

/** A turn that has to start pi, against one that finds a process ready. They are sampled in turn. */
export async function pi(): Promise<Figure[]> {
  if (skipPi) return [['pi', 'Not installed. `npm test` installs it.']];
  const rig = await startRig(PI_ENV);
  try {
    const { id } = await rig.client.beta.agents.create({
      name: 'pi',
      model: MODEL,
      tools: [TOOLSET],
      ...ON_PI,
    });
    const server = rig.server.process.pid;
    const [cold, ready, memory] = [[], [], []];
    for (let round = 0; round < SAMPLES; round++) {
      cold.push(await firstToken(rig, id));
      memory.push(residentMegabytes(await loadedPi(server)));
      ready.push(await firstToken(rig, id));
      process.kill(await loadedPi(server), 'SIGKILL');
      await sleep(200);
    }
    const share = ((100 * median(ready)) / median(cold)).toFixed(0);
    return [
      ['First token, from a cold start', `${median(cold).toFixed(0)} ms`],
      ['First token, with a process ready', `${median(ready).toFixed(0)} ms (${share}%)`],
      ['Memory of a process that is ready', `${median(memory).toFixed(0)} MB`],
      ["The server's memory", `${residentMegabytes(server).toFixed(0)} MB`],
    ];
  } finally {
    await rig.stop();
  }
}

/** The server's one process of pi, once that has stopped using the processor. */
async function loadedPi(server: number): Promise<number> {
  for (let before: string | undefined; ; await sleep(200)) {
    const [pid, another] = pisOf(server);
    const now = pid && procFile(pid, 'schedstat');
    if (now && now === before && !another) return Number(pid);
    before = now;
  }
}
