// Ten times the usual size: a million idle sessions, and ten thousand open streams.

import { statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DATA } from '../../src/store/data-dir.js';
import type { Conversation } from '../../test/support/conversation.js';
import { type Rig, startRig } from '../rig.js';
import { storeCopies } from '../support/copies.js';
import { type Figure, median, peakMegabytes, residentMegabytes, timed } from '../support/measure.js';

const [SESSIONS, PAGE, STARTS] = [1_000_000, 50, 9];
const [STREAMS, AT_ONCE] = [10_000, 50];

/** The floor is a server with one page of the console's list. A folder with nothing at all is slower to start on. */
export async function idleSessions(): Promise<Figure[]> {
  const [full, small] = [await startRig(), await startRig()];
  try {
    for (const rig of [full, small]) await firstTurn(rig);
    await storeCopies(full.server, SESSIONS);
    await storeCopies(small.server, PAGE);
    const [ours, floor] = [[], []];
    for (let start = 0; start < STARTS; start++) {
      floor.push(await afterStart(small));
      ours.push(await afterStart(full));
    }
    const gigabytes = statSync(join(full.server.dataDir, DATA.database)).size / 2 ** 30;
    return [
      [`The database, with ${SESSIONS.toLocaleString('en')} idle sessions`, `${gigabytes.toFixed(1)} GB`],
      ...Object.keys(ours[0]).map((measure): Figure => {
        const [many, few] = [ours, floor].map((samples) => median(samples.map((sample) => sample[measure])));
        return [measure, `${(many / few).toFixed(2)} x (${many.toFixed(1)} against ${few.toFixed(1)})`];
      }),
    ];
  } finally {
    await Promise.all([full.stop(), small.stop()]);
  }
}

async function afterStart(rig: Rig): Promise<Record<string, number>> {
  const { server, client } = rig;
  await server.stop();
  const start = await timed(() => server.start());
  await sleep(1000);
  const memory = residentMegabytes(server.process.pid);
  return {
    'Start (ms)': start,
    'Idle memory (resident, MB)': memory,
    'The first turn after it, with its new session (ms)': await timed(() => firstTurn(rig)),
    "The console's list of sessions (ms)": await timed(() =>
      client.get(`/v1/sessions?include=diagnosis&limit=${PAGE}`),
    ),
    '`/metrics` (ms)': await timed(() => client.get('/metrics')),
  };
}

async function firstTurn(rig: Rig): Promise<void> {
  const conversation = await rig.open();
  await rig.turn(conversation);
  conversation.close();
}

/** Each is on a session of its own, and must deliver a whole turn. */
export async function openStreams(): Promise<Figure[]> {
  const rig = await startRig();
  const { pid } = rig.server.process;
  const conversations: Conversation[] = [];
  try {
    await inLanes(async (index) => (conversations[index] = await rig.open()));
    const open = residentMegabytes(pid);
    await inLanes((index) => rig.turn(conversations[index]));
    const [, count] = /^cuttle_streams_open (\d+)/m.exec(await rig.client.get('/metrics'));
    return [
      [`Memory with ${count} open streams (resident)`, `${open.toFixed(0)} MB`],
      [`Its peak, by the time each has carried a turn`, `${peakMegabytes(pid).toFixed(0)} MB`],
    ];
  } finally {
    for (const conversation of conversations) conversation?.close();
    await rig.stop();
  }
}

async function inLanes(step: (index: number) => Promise<unknown>): Promise<void> {
  let next = 0;
  const lane = async () => {
    while (next < STREAMS) await step(next++);
  };
  await Promise.all(Array.from({ length: AT_ONCE }, lane));
}
