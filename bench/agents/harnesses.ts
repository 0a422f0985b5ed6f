import { setTimeout as sleep } from 'node:timers/promises';
import { MODEL, TOOLSET } from '../../test/support/client.js';
import { message, ofType } from '../../test/support/conversation.js';
import {
  HARNESSES,
  type KnownHarness,
  on,
  processesOf,
  WITH_HARNESSES,
} from '../../test/support/harnesses.js';
import { skipPi } from '../../test/support/pi.js';
import { type Rig, startRig } from '../rig.js';
import {
  cpuMillis,
  type Figure,
  median,
  proportionalMegabytes,
  residentMegabytes,
} from '../support/measure.js';

const [SAMPLES, STEPS, AT_ONCE] = [3, 20, 3];
const QUIET_MS = 100;

/** The server is restarted for each, so that its memory is that harness's alone. */
export async function harnesses(): Promise<Figure[]> {
  const rig = await startRig(WITH_HARNESSES.env, WITH_HARNESSES.config);
  try {
    const figures: Figure[] = [];
    for (const harness of HARNESSES) {
      const { name } = harness;
      if (name === 'pi' && skipPi) {
        figures.push([name, 'Not installed. `npm test` installs it.']);
        continue;
      }
      const { id } = await rig.client.beta.agents.create({
        name,
        model: MODEL,
        tools: [TOOLSET],
        ...on(name),
      });
      const own: Figure[] = [
        ['a step', `${(await step(rig, id)).toFixed(1)} ms`],
        ...(await firstTokens(rig, id, harness)),
        ...(await memory(rig, id, harness)),
      ];
      figures.push(...own.map(([measure, result]): Figure => [`${name}: ${measure}`, result]));
      await rig.server.stop();
      await rig.server.start();
    }
    return figures;
  } finally {
    await rig.stop();
  }
}

/** From one result of `true` to the next, with a response of the model between them. */
async function step(rig: Rig, agent: string): Promise<number> {
  const conversation = await rig.open({ agent });
  await conversation.send(message(`Repeat ${STEPS + 1}: true`));
  const times: number[] = [];
  while (times.length <= STEPS) {
    const events = await conversation.until('agent.tool_result');
    times.push(performance.now());
    if (ofType(events, 'agent.tool_result')[0].is_error) throw new Error(JSON.stringify(events));
  }
  await conversation.until();
  conversation.close();
  return median(times.slice(1).map((time, index) => time - times[index]));
}

/** A turn that finds a process ready, if the harness keeps one, and then a turn that finds none. */
async function firstTokens(rig: Rig, agent: string, harness: KnownHarness): Promise<Figure[]> {
  const { pid } = rig.server.process;
  const [cold, ready] = [[], []];
  for (let round = 0; round < SAMPLES; round++) {
    await quiet(pid);
    if (processesOf(harness, pid).length > 0) {
      ready.push(await firstToken(rig, agent));
      await quiet(pid);
      for (const spare of processesOf(harness, pid)) process.kill(spare, 'SIGKILL');
      await quiet(pid);
    }
    cold.push(await firstToken(rig, agent));
  }
  const share = ((100 * median(ready)) / median(cold)).toFixed(0);
  return [
    ['first token, cold', `${median(cold).toFixed(0)} ms`],
    [
      'first token, with a process ready',
      ready.length > 0 ? `${median(ready).toFixed(0)} ms (${share}%)` : 'Keeps none',
    ],
  ];
}

/** From `events.send` in a new session to the first preview of text. */
async function firstToken(rig: Rig, agent: string): Promise<number> {
  const conversation = await (await rig.open({ agent })).open({ event_deltas: ['agent.message'] });
  const start = performance.now();
  const sent = conversation.send(message('Hi.'));
  await conversation.until('event_delta');
  const millis = performance.now() - start;
  await Promise.all([sent, conversation.until()]);
  conversation.close();
  return millis;
}

/** While some turns wait on the model. Processes of one program share its pages, so their proportional size is given too. */
async function memory(rig: Rig, agent: string, harness: KnownHarness): Promise<Figure[]> {
  const { pid } = rig.server.process;
  const conversations = await Promise.all(Array.from({ length: AT_ONCE }, () => rig.open({ agent })));
  for (const conversation of conversations) {
    await conversation.send(message('Wait 60000.'));
    await conversation.until('span.model_request_start');
  }
  await quiet(pid);
  const sessions = await Promise.all(conversations.map((conversation) => conversation.retrieve()));
  if (sessions.some(({ status }) => status !== 'running')) throw new Error('A turn did not wait.');
  const processes = processesOf(harness, pid);
  const each = (size: (pid: number) => number) => `${median(processes.map(size)).toFixed(0)} MB`;
  const figures: Figure[] = [
    ["the server's memory", `${residentMegabytes(pid).toFixed(0)} MB`],
    [
      "a turn's process",
      harness.file ? `${each(residentMegabytes)} (${each(proportionalMegabytes)})` : 'None',
    ],
  ];
  for (const conversation of conversations) {
    await conversation.send({ type: 'user.interrupt' });
    await conversation.until();
    conversation.close();
  }
  return figures;
}

/** Until the server and all that it started have stopped using the processor. */
async function quiet(pid: number): Promise<void> {
  for (let before = -1, now = cpuMillis(pid); now !== before; [before, now] = [now, cpuMillis(pid)])
    await sleep(QUIET_MS);
}
