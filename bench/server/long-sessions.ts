import { Conversation } from '../../test/support/conversation.js';
import { type Rig, startRig } from '../rig.js';
import { longSessions } from '../support/long-log.js';
import { type Figure, median, timed } from '../support/measure.js';

const SAMPLES = 15;

export async function longLogs(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const [short, long] = await longSessions(rig, [10_000, 100_000]);
    return [await waking(rig, short, long), await searching(rig, long)];
  } finally {
    await rig.stop();
  }
}

/** Each sample is from a server that has just started, and has run other sessions but not this one. */
async function waking(rig: Rig, short: string, long: string): Promise<Figure> {
  const times = { [short]: [], [long]: [] };
  for (let sample = 0; sample < SAMPLES * 2; sample++) {
    await rig.server.stop();
    await rig.server.start();
    for (let warm = 0; warm < 10; warm++) await rig.turn(await rig.open());
    const id = sample % 2 ? short : long;
    times[id].push((await rig.turn(await new Conversation(rig.client, id).open())).output);
  }
  const [few, many] = [median(times[short]), median(times[long])];
  return [
    'First output after a restart, 100,000 events against 10,000',
    `${(many / few).toFixed(2)} x (${many.toFixed(1)} ms; ${few.toFixed(1)} ms)`,
  ];
}

async function searching(rig: Rig, id: string): Promise<Figure> {
  const search = (query: string) =>
    timed(() => rig.client.get(`/v1/sessions/${id}/log`, { query: { query } }));
  const times = [];
  for (let sample = 0; sample < SAMPLES; sample++) times.push(await search(`nowhere${sample}`));
  return ['A search of 100,000 events that finds nothing', `${median(times).toFixed(0)} ms`];
}
