import { launch } from '../../test/console/browser.js';
import { type Rig, startRig } from '../rig.js';
import { longSessions, turnsWithCalls } from '../support/long-log.js';
import { type Figure, median, timed } from '../support/measure.js';

const SAMPLES = 7;

export async function timeline(): Promise<Figure[]> {
  const rig = await startRig();
  try {
    const [small] = await longSessions(rig, [50_000], turnsWithCalls(18));
    const [large] = await longSessions(rig, [50_000], turnsWithCalls(30_000));
    const times = { small: [], large: [], following: [] };
    for (let sample = 0; sample < SAMPLES; sample++) {
      times.small.push(await timed(() => read(rig, small, 0)));
      times.large.push(await timed(() => read(rig, large, 0)));
    }
    const { to, bytes } = await read(rig, large, 0);
    for (let sample = 0; sample < SAMPLES; sample++)
      times.following.push(await timed(() => read(rig, large, to)));
    const [little, much] = [median(times.small), median(times.large)];
    return [
      [
        'The timeline of 50,000 events, with results of 30 kB against 18 bytes',
        `${(much / little).toFixed(2)} x (${much.toFixed(0)} ms; ${little.toFixed(0)} ms), ${(bytes / 1e6).toFixed(1)} MB`,
      ],
      ['Asking it for what is new', `${median(times.following).toFixed(1)} ms`],
      await drawing(rig, large),
    ];
  } finally {
    await rig.stop();
  }
}

/** A whole load of the page, in headless Chromium without a GPU. */
async function drawing(rig: Rig, id: string): Promise<Figure> {
  const browser = await launch();
  try {
    const page = await browser.newPage({ baseURL: rig.server.url });
    await page.goto((await rig.client.post('/v1/sign_in_links')).url);
    await page.getByRole('table').waitFor();
    const open = async (tab: string, drawn: string) => {
      await page.goto(`/sessions/${id}?tab=${tab}`, { waitUntil: 'commit' });
      await page.waitForFunction((selector) => document.querySelector(selector), drawn);
    };
    const times = { timeline: [], transcript: [] };
    for (let sample = 0; sample < SAMPLES; sample++) {
      times.timeline.push(await timed(() => open('Timeline', '.tl-column')));
      times.transcript.push(await timed(() => open('Transcript', '.transcript article')));
    }
    const [drawn, written] = [median(times.timeline), median(times.transcript)];
    return [
      'Opening it in the console, against its transcript',
      `${(drawn / written).toFixed(2)} x (${drawn.toFixed(0)} ms)`,
    ];
  } finally {
    await browser.close();
  }
}

async function read(rig: Rig, id: string, from: number): Promise<{ to: number; bytes: number }> {
  const body = await (
    await rig.client.get(`/v1/sessions/${id}/timeline`, { query: { from } }).asResponse()
  ).text();
  const { to, has_more } = JSON.parse(body);
  const rest = has_more ? await read(rig, id, to) : { to, bytes: 0 };
  return { to: rest.to, bytes: rest.bytes + body.length };
}
