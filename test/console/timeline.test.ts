import { describe, expect, test } from 'vitest';
import { layOut } from '../../console/timeline/layout.js';
import { Scale } from '../../console/timeline/scale.js';
import { addToTimeline, emptyTimelineState, noTimelineItems } from '../../src/services/timeline/fold.js';
import { filler, WINDOW, worker } from '../context/worker.js';
import { bash, message } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { soleSandbox } from '../support/sandboxes.js';
import { review, skipBrowser, useBrowser } from './browser.js';

const HOUR = 3_600_000;
const hold = (name: string) => bash(`touch ${name}; until [ -e ${name}-go ]; do sleep 0.02; done`);

test('an idle night takes a sliver of the axis, and work keeps its proportions', () => {
  const busy = [
    { start: 0, end: 1000 },
    { start: 500, end: 2000 },
    { start: 2500, end: 3000 },
    { start: 9 * HOUR, end: 9 * HOUR + 7000 },
  ];
  const scale = new Scale({ start: 0, end: 9 * HOUR + 7000 }, busy, []);
  expect(scale.folds).toMatchObject([{ kind: 'idle', start: 3000, end: 9 * HOUR }]);
  expect(scale.size).toBeCloseTo(10_350);
  expect(scale.placeOf(9 * HOUR + 4000) - scale.placeOf(9 * HOUR)).toBeCloseTo(4000);
  for (const time of [0, 2200, 3000, HOUR, 9 * HOUR, 9 * HOUR + 1])
    expect(scale.timeAt(scale.placeOf(time))).toBeCloseTo(time);
  expect([2200, 3000, HOUR, 9 * HOUR].map((time) => scale.isFolded(time))).toEqual([
    false,
    false,
    true,
    false,
  ]);
});

describe('what is drawn', () => {
  const call = (id: string) => ({
    is: 'call',
    call: { id, name: 'bash', permission: 'allow', on: 'hand', where: 'main' },
  });

  /** Each step is a time in seconds, and the outline of an event. */
  function drawn(...steps) {
    const [progress, items] = [emptyTimelineState('brain'), noTimelineItems()];
    items.lanes.push({ id: 'brain', kind: 'brain', name: 'tester' });
    for (const [position, [seconds, outline]] of [[0, { is: 'running' }], ...steps].entries())
      addToTimeline(progress, items, { position, thread: 'brain', at: seconds * 1000, outline });
    const layout = layOut({ ...items, open: [], to: steps.length, skew: 0 }, 0);
    const told = ({ span, start, end }) =>
      `${span.kind}${span.at_most ? ' at most' : ''} ${start / 1000}-${end / 1000}`;
    return {
      bars: layout.lanes
        .flatMap(({ rows }) => rows.flat())
        .sort((a, b) => a.start - b.start)
        .map(told),
      outages: layout.outages.map(told),
      folds: layout.scale.folds.map(({ kind }) => kind),
    };
  }

  test('a restart during a long command is not taken for an outage as long as the command', () => {
    const around = (...middle) =>
      drawn(
        [0, call('a')],
        [0, { is: 'started', id: 'a' }],
        ...middle,
        [74.6, { is: 'took_over', epoch: 2 }],
        [75, { is: 'result', id: 'a' }],
        [75, { is: 'idle' }],
      );
    expect(around()).toEqual({ bars: ['tool 0-75'], outages: ['outage at most 0-74.6'], folds: [] });
    expect(around([74, { is: 'left' }]).outages).toEqual(['outage 74-74.6']);
  });

  test('the wait for a retry ends when it was due, though the server was down for longer', () => {
    expect(
      drawn(
        [0, { is: 'retry', due: 5000 }],
        [3600, { is: 'took_over', epoch: 2 }],
        [3600, { is: 'request' }],
        [3602, { is: 'idle' }],
      ),
    ).toEqual({
      bars: ['retry 0-5', 'model 3600-3602'],
      outages: ['outage at most 0-3600'],
      folds: ['silence'],
    });
  });

  test('a checkpoint has a bar, and so does a wait that the log does not explain', () => {
    const { bars } = drawn(
      [1, call('a')],
      [1, call('b')],
      [1, { is: 'started', id: 'a' }],
      [2, { is: 'result', id: 'a' }],
      [5, { is: 'saved', hand: 'main', ms: 3000 }],
      [7, { is: 'started', id: 'b' }],
      [8, { is: 'result', id: 'b' }],
      [9, { is: 'idle' }],
    );
    expect(bars).toEqual(['other 0-1', 'tool 1-2', 'checkpoint 2-5', 'other 5-7', 'tool 7-8', 'other 8-9']);
  });
});

describe.skipIf(skipBrowser)('in a browser', () => {
  const cuttle = useDeployment({ contextWindow: 20 * WINDOW });
  const browser = useBrowser(cuttle);
  const openTimeline = (id: string) => browser.open(`/sessions/${id}?tab=Timeline`);

  test('it follows a session through a killed server and a killed sandbox', async () => {
    const read = { name: 'read', input: { file_path: '/workspace/first' } };
    const conversation = await cuttle.converse([
      { calls: [hold('first')] },
      { calls: [hold('second')] },
      { calls: [read, read] },
    ]);
    const page = await openTimeline(conversation.id);
    await page.getByText('Nothing has run yet').waitFor();
    const plot = page.getByRole('application');
    const totals = page.getByRole('list', { name: 'Totals' });

    await conversation.send(message('Go.'));
    const sandbox = await soleSandbox(cuttle.server);
    await sandbox.made('first');
    await plot.getByRole('button', { name: 'Tool call: bash' }).waitFor();
    await cuttle.server.stop('SIGKILL');
    await cuttle.server.start();
    sandbox.touch('first-go');
    await sandbox.made('second');
    await totals.getByRole('button', { name: '1 takeover' }).waitFor();
    sandbox.kill();
    await expect.poll(async () => (await conversation.retrieve()).status).toBe('idle');

    const { spans, marks } = await cuttle.client.get(`/v1/sessions/${conversation.id}/timeline`);
    expect(marks.map(({ kind }) => kind)).toEqual(['message', 'crash', 'takeover', 'sandbox_lost']);
    expect(
      spans
        .filter(({ lane, kind }) => lane === 'hand:main' && kind !== 'checkpoint')
        .map(({ kind, outcome }) => outcome ?? kind),
    ).toEqual(['provision', 'tool', 'lost', 'restore', 'tool', 'tool']);
    await expect.poll(() => plot.locator('.tl-column').count()).toBeGreaterThan(2);
    await expect.poll(() => plot.locator('.open').count()).toBe(0);
    expect(await totals.getByRole('button').allTextContents()).toEqual([
      '1 crash',
      '1 takeover',
      '1 lost sandbox',
    ]);
    await plot.getByRole('button', { name: 'Tool call: bash' }).first().hover();
    expect(await page.getByRole('tooltip').textContent()).toMatch(/Took.*Called bytester/);
    await totals.getByText(/No harness at most \d/).waitFor();
    await review(page, 'timeline');

    await totals.getByRole('button', { name: '1 lost sandbox' }).click();
    await page.getByRole('tooltip').getByText('The sandbox was lost during a call').waitFor();
    await page.keyboard.press('ArrowRight');
    await page.getByRole('tooltip').getByText('Restoring').waitFor();
    await page.keyboard.press('Enter');
    await page.waitForURL(new RegExp(`event=${spans.find(({ kind }) => kind === 'restore').position}\\b`));

    const outage = () => plot.locator('.tl-outage').boundingBox();
    const whole = await outage();
    await page.mouse.move(whole.x + whole.width / 2, (await plot.boundingBox()).y + 10);
    await page.keyboard.down('Control');
    await page.mouse.wheel(0, -50);
    await page.keyboard.up('Control');
    await expect.poll(async () => (await outage()).width).toBeGreaterThan(whole.width * 1.1);
    const edges = async () => (({ x, width }) => [x, x + width])(await outage());
    const [, before] = await edges();
    await page.mouse.down();
    await page.mouse.move(whole.x + whole.width / 2 - 20, whole.y + 10, { steps: 2 });
    await page.mouse.up();
    await expect.poll(async () => (await edges())[1]).toBeCloseTo(before - 20, -1);
    await page.getByRole('button', { name: 'Show all' }).click();
    await expect.poll(() => page.getByRole('button', { name: 'Zoom out' }).isDisabled()).toBe(true);
  });

  test('the chart shows the context grow, and fall at a compaction', async () => {
    const { work, conversation } = await worker(cuttle);
    await work(Array(14).fill('ok'), { reply: { text: filler(2000) } });
    const page = await openTimeline(conversation.id);
    await page.getByRole('button', { name: /^\d compaction/ }).click();
    await page.getByRole('tooltip').getByText('A summary replaced').waitFor();

    const sizes = await page
      .locator('.tl-column')
      .evaluateAll((columns) => columns.map((column) => column.getBoundingClientRect().toJSON()));
    const { x } = await page.locator('.tl-compaction').first().boundingBox();
    const fall = sizes.findIndex(({ left }) => left >= x - 1);
    expect(sizes[fall - 1].height).toBeGreaterThan(2 * sizes[0].height);
    expect(sizes[fall].height).toBeLessThan(sizes[fall - 1].height);
    const tokens = await page.getByRole('list', { name: 'Tokens' }).getByRole('listitem').allTextContents();
    expect(tokens.at(-1)).toMatch(/Token cost \$0\.\d*[1-9]/);
    await page.getByRole('tab', { name: 'Details' }).click();
    await page.getByText(tokens.slice(0, 4).join(' · ')).waitFor();
  });

  test("a request's four counts of tokens read the same on every page", async () => {
    const usage = { input_tokens: 12, cache_creation_input_tokens: 50_000, output_tokens: 7 };
    const conversation = await cuttle.converse([{ text: 'Hello.', usage }]);
    await conversation.turn('Go.');
    const counts = ['Fresh 12', 'Cache write 50,000', 'Cache read 0', 'Output 7'];
    const page = await openTimeline(conversation.id);
    const legend = page.getByRole('list', { name: 'Tokens' }).getByRole('listitem');
    await expect.poll(async () => (await legend.allTextContents()).slice(0, 4)).toEqual(counts);
    await page.getByRole('button', { name: 'Model request' }).click();
    await page.getByRole('tab', { name: 'Request' }).click();
    await page.getByRole('tab', { name: 'Details' }).click();
    await expect.poll(() => page.getByText(counts.join(' · ')).count()).toBe(2);
  });
});
