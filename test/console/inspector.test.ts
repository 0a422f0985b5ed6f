import { text as textOf } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { logOf, obey, run } from '../forks/forking.js';
import { bash, text } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { image, png } from '../support/media.js';
import { holdTimers, review, skipBrowser, useBrowser } from './browser.js';

const MARKUP = '<img src=https://example.com/x onerror=alert(1)>';

describe.skipIf(skipBrowser)('the panel for one event', () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);

  async function inspect(session, type: string) {
    const [{ position }] = await logOf(session, { types: type, order: 'desc', limit: 1 });
    const page = await open(`/sessions/${session.id}?event=${position}`);
    const panel = page.getByRole('complementary', { name: 'Selected event' });
    const press = (name: string | RegExp) => panel.getByRole('button', { name }).click();
    const turnTo = (name: string) => panel.getByRole('tab', { name }).click();
    return { page, panel, press, turnTo };
  }

  test('shows the record and the files as they were, and forks from there', async () => {
    const session = await cuttle.converse(obey, {}, { title: 'Make a report' });
    await run(
      session,
      `mkdir -p src; echo 'const greeting = "${MARKUP}";' > 'src/50%41 é.js'; ln -s src latest; head -c 99 /dev/zero > data.bin
      echo ${png(96, 64).toString('base64')} | base64 -d > chart.png; ls -1`,
    );
    const { page, panel, press, turnTo } = await inspect(session, 'agent.tool_use');
    await run(session, 'rm -r src');
    await panel.getByText('input.command').waitFor();
    await review(page, 'inspector-event');

    await turnTo('Files');
    await panel.getByText('No files yet').waitFor();
    await review(page, 'inspector-no-files');
    await press('Go to its result');
    await panel.getByText('→ src').waitFor();
    await review(page, 'inspector-files');
    await press('chart.png');
    await expect
      .poll(() => panel.getByAltText('chart.png').evaluate(({ naturalWidth }) => naturalWidth))
      .toBe(96);
    await press('workspace');
    await press('data.bin');
    await panel.getByText('This file is not text').waitFor();
    await press('workspace');
    await press('src');
    await press('50%41 é.js');
    expect(await panel.locator('.hljs-string').textContent()).toBe(`"${MARKUP}"`);
    const [saved] = await Promise.all([page.waitForEvent('download'), press('Download')]);
    expect(await textOf(await saved.createReadStream())).toContain('const greeting');

    const other = await cuttle.agent(() => ({ text: 'Taking over.' }), { name: 'second' });
    await press('Fork from here');
    await page.getByLabel('Title').fill('Another way');
    await page.getByRole('dialog').getByLabel('Agent').selectOption(other.id);
    await page.getByLabel('have it go on').check();
    await review(page, 'inspector-fork');
    await page.getByRole('button', { name: 'Fork', exact: true }).click();
    await page.getByRole('heading', { name: 'Another way' }).waitFor();
    await page.getByText('Taking over.').waitFor();
    expect(JSON.stringify(other.requests())).toMatch(/chart\.png/);
    expect(JSON.stringify(other.requests())).not.toContain('rm -r src');
  });

  test("shows and forks the files before the third call of a response, on that call's hand, and filters them", async () => {
    const calls = ['seq 500 | xargs touch', 'touch second', 'touch third'].map((command) =>
      bash(command, { hand: 'spare' }),
    );
    const session = await cuttle.converse([{ calls }]);
    const { environment_id } = await session.retrieve();
    await cuttle.client.post(`/v1/sessions/${session.id}/hands`, { body: { name: 'spare', environment_id } });
    await session.turn('Go.');
    const { page, panel, press, turnTo } = await inspect(session, 'agent.tool_use');
    await turnTo('Files');
    await panel.getByText('501 entries').waitFor();
    expect(await panel.getByLabel('Hand').inputValue()).toBe('spare');
    await panel.getByLabel('Filter by name').fill('D');
    const names = () => panel.getByRole('listitem').locator('.truncate').allTextContents();
    await expect.poll(names).toEqual(['second']);
    await review(page, 'inspector-filter');

    await press('Fork from here');
    await page.getByRole('dialog').getByText('before this call ran').waitFor();
    await page.getByRole('button', { name: 'Fork', exact: true }).click();
    await page.waitForURL((url) => !url.pathname.includes(session.id));
    const fork = `/v1/sessions/${new URL(page.url()).pathname.split('/').at(-1)}`;
    const [end] = (await cuttle.client.get(`${fork}/log?order=desc&limit=1`)).data;
    const files = await cuttle.client.get(
      `${fork}/events/${end.id}/files?hand=spare&path=/workspace&name_contains=d`,
    );
    expect(files.data).toMatchObject([{ name: 'second' }]);
  });

  test('shows a long request a part at a time, copies it whole, and steps to those before', async () => {
    const session = await cuttle.converse(() => ({ thinking: 'Hm.', text: 'Noted.' }));
    for (let turn = 0; turn < 3; turn++) await session.turn(`Message ${turn}.`);
    await session.turn([...text(MARKUP), image(png(96, 64))]);
    const { page, panel, press, turnTo } = await inspect(session, 'agent.message');
    await turnTo('Request');
    await panel.getByText('The request behind this event').waitFor();
    expect(await panel.locator('pre').allTextContents()).toEqual([MARKUP]);
    expect(await panel.getByText('Message 0.').count()).toBe(0);
    await review(page, 'inspector-request');
    await press('Show earlier (2)');
    await panel.getByText('Message 0.').waitFor();
    expect(await panel.locator('summary').getByText('Cache').count()).toBe(3);

    await page.context().grantPermissions(['clipboard-read', 'clipboard-write']);
    // The button says "Copied" for this long.
    await holdTimers(page, 1500);
    await press('Copy the request');
    await panel.getByRole('button', { name: 'Copied' }).waitFor();
    const copied = JSON.parse(await page.evaluate(() => navigator.clipboard.readText()));
    const { model, system, tools, messages } = session.requests().at(-1);
    const unfitted = tools.map(({ eager_input_streaming, ...tool }) => tool);
    expect(copied).toEqual({ model, system, tools: unfitted, messages });

    await press('Previous request');
    await panel.getByRole('heading', { name: 'Messages 5' }).waitFor();
    await press('Previous event');
    await panel.getByRole('heading', { name: 'agent.thinking' }).waitFor();
    await page.keyboard.press('Escape');
    await panel.waitFor({ state: 'detached' });
  });
});
