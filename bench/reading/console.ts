import { launch } from '../../test/console/browser.js';
import { startRig } from '../rig.js';
import { longSessions } from '../support/long-log.js';
import { type Figure, median, percentile, timed } from '../support/measure.js';

const FRAMES = 600;

/** In headless Chromium, without a GPU. Each opening is a whole load of the page, with its scripts cached. */
export async function longTranscript(): Promise<Figure[]> {
  const [rig, browser] = await Promise.all([startRig(), launch()]);
  try {
    const ids = await longSessions(rig, [1, 50_000]);
    const page = await browser.newPage({ baseURL: rig.server.url });
    await page.goto((await rig.client.post('/v1/sign_in_links')).url);
    await page.getByRole('table').waitFor();

    const times = ids.map(() => []);
    const open = async (id) => {
      await page.goto(`/sessions/${id}`, { waitUntil: 'commit' });
      await page.waitForFunction(() => document.querySelector('article .markdown'));
    };
    for (let round = 0; round < 7; round++)
      for (const [index, id] of ids.entries()) times[index].push(await timed(() => open(id)));

    const frames = await page.evaluate(async (count) => {
      const [box, lengths] = [document.querySelector('.transcript > section'), []];
      for (let last = await new Promise(requestAnimationFrame); lengths.length < count; ) {
        box.scrollBy(0, -100);
        const now = await new Promise(requestAnimationFrame);
        lengths.push(now - last);
        last = now;
      }
      return lengths;
    }, FRAMES);
    const [short, long] = times.map(median);
    return [
      ['Opening 50,000 events', `${(long / short).toFixed(2)} x 100 turns (${long.toFixed(0)} ms)`],
      [
        'A frame, scrolling back at 6,000 pixels a second',
        `${median(frames).toFixed(0)} ms (p95 ${percentile(frames, 95).toFixed(0)} ms)`,
      ],
    ];
  } finally {
    await Promise.all([browser.close(), rig.stop()]);
  }
}
