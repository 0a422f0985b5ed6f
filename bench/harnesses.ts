import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MODEL, TOOLSET } from '../test/support/client.js';
import { message } from '../test/support/conversation.js';
import { claudesOf } from '../test/support/processes.js';
import { ROOT } from '../test/support/server.js';
import { againstFloor, type Figure, median, proportionalMegabytes, residentMegabytes } from './measure.js';
import { type Rig, startRig } from './rig.js';

const NAMES = ['native', 'three-steps', 'claude-code'];
const [WARM_UP, SAMPLES, AT_ONCE, PAIRS] = [5, 30, 5, 7];

/** Each has a server of its own, so that its memory is its own, and they are sampled in turn. */
export async function harnesses(): Promise<Figure[]> {
  const env = { CUTTLE_HARNESSES: join(ROOT, 'examples/harnesses/three-steps.mjs') };
  const rigs = await Promise.all(NAMES.map(() => startRig(env)));
  try {
    const subjects = [];
    for (const [index, name] of NAMES.entries()) {
      const rig = rigs[index];
      const metadata = { 'cuttle.harness': name };
      const { id } = await rig.client.beta.agents.create({ name, model: MODEL, tools: [TOOLSET], metadata });
      subjects.push({ name, rig, agent: id, times: [], floor: [] });
    }
    for (let round = -WARM_UP; round < SAMPLES; round++) {
      for (const { rig, agent, times, floor } of subjects) {
        const [direct, ours] = [await rig.floor(), await firstToken(rig, agent)];
        if (round < 0) continue;
        floor.push(direct);
        times.push(ours);
      }
    }
    const figures: Figure[] = [];
    for (const { name, rig, agent, times, floor } of subjects) {
      figures.push([`${name}: first token`, againstFloor(median(times), floor)]);
      if (name === 'claude-code')
        figures.push([`${name}: first token, kept ready`, await keptReady(rig, agent)]);
      figures.push([`${name}: memory, idle`, memoryOf(rig)]);
      figures.push([`${name}: memory, ${AT_ONCE} turns waiting on the model`, await busyMemory(rig, agent)]);
    }
    return figures;
  } finally {
    await Promise.all(rigs.map((rig) => rig.stop()));
  }
}

/** From `events.send` in a new session to the first preview of text. */
export async function firstToken(rig: Rig, agent: string): Promise<number> {
  const conversation = await (await rig.open({ agent })).open({ event_deltas: ['agent.message'] });
  const start = performance.now();
  const sent = conversation.send(message('Hi.'));
  await conversation.until('event_delta');
  const millis = performance.now() - start;
  await Promise.all([sent, conversation.until()]);
  conversation.close();
  return millis;
}

/** Against a cold start, for which the process that was kept is ended. Each sample waits for the next to be ready. */
async function keptReady(rig: Rig, agent: string): Promise<string> {
  const [ready, cold]: number[][] = [[], []];
  for (let round = 0; round < PAIRS; round++) {
    await sleep(1000);
    ready.push(await firstToken(rig, agent));
    await sleep(1000);
    for (const pid of claudesOf(rig.server.process.pid)) process.kill(Number(pid), 'SIGKILL');
    await sleep(100);
    cold.push(await firstToken(rig, agent));
  }
  const [fast, slow] = [median(ready), median(cold)];
  return `${(fast / slow).toFixed(2)} x a cold start (${fast.toFixed(0)} ms against ${slow.toFixed(0)} ms)`;
}

async function busyMemory(rig: Rig, agent: string): Promise<string> {
  const conversations = await Promise.all(Array.from({ length: AT_ONCE }, () => rig.open({ agent })));
  for (const conversation of conversations) {
    await conversation.send(message('Wait 60000.'));
    await conversation.until('span.model_request_start');
  }
  await sleep(1000);
  const sessions = await Promise.all(conversations.map((conversation) => conversation.retrieve()));
  if (sessions.some(({ status }) => status !== 'running')) throw new Error('A turn did not wait.');
  const memory = memoryOf(rig);
  for (const conversation of conversations) conversation.close();
  return memory;
}

/** Processes of one program share its pages, so their proportional size is given too. */
function memoryOf({ server: { process: server } }: Rig): string {
  const own = `${residentMegabytes(server.pid).toFixed(0)} MB`;
  const claudes = claudesOf(server.pid).map(Number);
  if (claudes.length === 0) return own;
  const resident = median(claudes.map(residentMegabytes));
  const share = median(claudes.map(proportionalMegabytes));
  return `${own}, and ${claudes.length} processes of ${resident.toFixed(0)} MB (${share.toFixed(0)} MB proportional)`;
}
