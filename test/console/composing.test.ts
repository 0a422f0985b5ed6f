import { describe, expect, test } from 'vitest';
import { MODEL } from '../support/client.js';
import { all, bash, ofType } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { gitHost } from '../support/git.js';
import { png } from '../support/media.js';
import { REACHING } from '../support/upstream.js';
import { review, signOut, skipBrowser, useBrowser } from './browser.js';

const PICTURE = png(2, 2);

describe.skipIf(skipBrowser)('giving a session what it needs', () => {
  const cuttle = useDeployment({ env: REACHING });
  const { open } = useBrowser(cuttle);
  const button = (within, name) => within.getByRole('button', { name, exact: true });
  const field = (within, name) => within.getByLabel(name, { exact: true });
  const attached = (page, name) => page.getByRole('listitem').filter({ hasText: name }).getByText(/\d B$/);

  /** Playwright cannot drag from the desktop or put a file on the clipboard, so this makes the browser's event. */
  const give = (target, how, name, type, content) =>
    target.evaluate(
      (element, { how, name, type, bytes }) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(bytes)], name, { type }));
        const init = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
        element.dispatchEvent(how === 'drop' ? new DragEvent(how, init) : new ClipboardEvent(how, init));
      },
      { how, name, type, bytes: [...Buffer.from(content)] },
    );

  /** The next POST to `path` gets no reply. */
  async function breakNext(page, path, { isCarriedOut }) {
    let isBroken = false;
    await page.route(`**${path}*`, async (route) => {
      if (isBroken || route.request().method() !== 'POST') return route.fallback();
      isBroken = true;
      if (isCarriedOut) await route.fetch();
      await route.abort();
    });
  }

  test('a whole job, from an empty server', async () => {
    const repository = (await gitHost()).repository('acme/shop', 'secret-token');
    const steps = [];
    cuttle.scripts.set('', (request) => {
      const grade = request.tools?.find(({ name }) => name === 'report_outcome');
      if (grade)
        return { calls: [{ name: grade.name, input: { result: 'satisfied', explanation: 'It has.' } }] };
      return steps.shift()?.(JSON.stringify(request.messages.at(-1))) ?? { text: 'Finished.' };
    });
    const readAttached = (more) => (said) => ({
      calls: [bash(`cat ${/\/mnt\/session\/uploads\/[\w/]*sales\.csv/.exec(said)} ${more}`)],
    });

    const page = await open('/start');
    const dialog = page.getByRole('dialog');
    const go = (name) => page.getByRole('navigation', { name: 'Main' }).getByRole('link', { name }).click();
    await page.getByLabel('Model').fill(MODEL);
    await button(page, 'Run the agent').click();
    await page.getByText('Finished.').waitFor();
    for (const [section, noun, name] of [
      ['Vaults', 'vault', 'Keys of the shop'],
      ['Memory', 'memory store', 'Notes'],
    ]) {
      await go(section);
      await button(page, `New ${noun}`).first().click();
      await field(dialog, 'Name').fill(name);
      await page.keyboard.press('Enter');
      await page.getByRole('heading', { name, level: 1 }).waitFor();
    }

    await go('Sessions');
    const newSession = () => page.getByText('New session', { exact: true }).first().click();
    await newSession();
    const message = field(dialog, 'First message');
    await message.fill('Sum the sales.');
    await give(message, 'paste', 'chart.png', 'image/png', PICTURE);
    await attached(page, 'chart.png').waitFor();
    await breakNext(page, '/v1/files', { isCarriedOut: false });
    await give(message, 'drop', 'sales.csv', 'text/csv', 'north,12\n');
    await page.getByText('sales.csv was not uploaded').waitFor();
    await button(dialog, 'Start').click();
    await button(dialog, 'Upload sales.csv again').click();
    await attached(page, 'sales.csv').waitFor();
    await button(dialog, 'More options').click();
    const start = await button(dialog, 'Start').boundingBox();
    expect(start.y + start.height, 'Start stays in view').toBeLessThan(page.viewportSize().height);
    await page.keyboard.type('Has a total.');
    await page.keyboard.press('Escape');
    await dialog.waitFor({ state: 'detached' });
    await newSession();
    await message.waitFor();
    await page.reload();
    expect(await message.inputValue()).toBe('Sum the sales.');

    await field(dialog, 'Budget').fill('2.5');
    await button(dialog, 'Add a repository').click();
    await field(dialog, 'Address').fill(repository.url);
    await field(dialog, 'Token').fill('secret-token');
    await field(dialog, 'Add a vault').selectOption('Keys of the shop');
    await field(dialog, 'Add a memory store').selectOption('Notes');
    await review(page, 'new-session');
    steps.push(readAttached('shop/README'));
    await breakNext(page, '/v1/sessions', { isCarriedOut: true });
    await button(dialog, 'Start').click();
    await page.getByText('this will not be done twice').waitFor();
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain('secret-token');
    await button(dialog, 'Start').click();
    await page.getByText(/north,12\s+first/).waitFor();

    const { sessions, files } = cuttle.beta;
    const [{ id }, ...earlier] = await all(sessions.list());
    expect(earlier).toHaveLength(1);
    await expect
      .poll(() => sessions.retrieve(id))
      .toMatchObject({
        status: 'idle',
        budget: { max_list_cost: { amount: '250' } },
        vault_ids: [expect.any(String)],
        outcome_evaluations: [{ result: 'satisfied' }],
        resources: ['github_repository', 'memory_store', 'file', 'file'].map((type) => ({ type })),
      });
    const first = JSON.stringify(cuttle.model.requests[1].messages);
    for (const part of [PICTURE.toString('base64'), 'Has a total.', '/mnt/session/uploads/chart.png'])
      expect(first).toContain(part);

    const composer = field(page, 'Message');
    await composer.fill('And these.');
    const chooser = page.waitForEvent('filechooser');
    await button(page, 'Attach files').click();
    await (await chooser).setFiles([
      { name: 'sales.csv', mimeType: 'text/csv', buffer: Buffer.from('south,30\n') },
      { name: 'brief.md', mimeType: 'text/markdown', buffer: Buffer.from('Round to tens.') },
    ]);
    await attached(page, 'brief.md').waitFor();
    await review(page, 'composer-files');
    steps.push(readAttached(''));
    await breakNext(page, '/events', { isCarriedOut: true });
    await composer.press('Enter');
    await page.getByText('this will not be done twice').waitFor();
    await composer.press('Escape');
    await page.reload();
    expect(await composer.inputValue()).toBe('And these.');
    await composer.press('Enter');
    await expect.poll(() => composer.inputValue()).toBe('');
    await page.getByText('south,30').waitFor();
    const sent = ofType(await all(sessions.events.list(id)), 'user.message');
    expect(sent.filter((event) => JSON.stringify(event).includes('And these.'))).toHaveLength(1);
    await expect.poll(() => JSON.stringify(cuttle.model.requests.at(-1))).toContain('Round to tens.');
    await expect.poll(async () => (await all(files.list())).filter(({ scope }) => !scope)).toEqual([]);
    await expect.poll(async () => (await sessions.retrieve(id)).status).toBe('idle');

    await page.getByRole('tab', { name: 'Details' }).click();
    await button(page, 'Add a hand').click();
    await field(dialog, 'Name').fill('main');
    await button(dialog, 'Add').click();
    await dialog.getByText('already has a hand named').waitFor();
    await field(dialog, 'Name').fill('build');
    await button(dialog, 'Add').click();
    const hand = page.getByRole('table', { name: 'Hands' }).getByRole('row', { name: 'build' });
    await hand.waitFor();
    await review(page, 'session-hands');
    await button(hand, 'Remove').click();
    await button(dialog, 'Remove').click();
    await hand.waitFor({ state: 'detached' });

    await page.getByRole('tab', { name: 'Transcript' }).click();
    await composer.fill('Private thoughts.');
    await signOut(page);
    await page.getByLabel('API key').waitFor();
    expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain('Private');
  });

  test('a self-hosted session is shown an image, and refuses a file that it would have to mount', async () => {
    const { environments, sessions } = cuttle.beta;
    const environment = await environments.create({ name: 'mine', config: { type: 'self_hosted' } });
    const agent = await cuttle.agent([], { tools: [] });
    const { id } = await sessions.create({ agent: agent.id, environment_id: environment.id });
    const page = await open(`/sessions/${id}`);
    const composer = field(page, 'Message');
    await give(composer, 'paste', 'image.png', 'image/png', PICTURE);
    await give(composer, 'drop', 'sales.csv', 'text/csv', 'north,12\n');
    await attached(page, 'sales.csv').waitFor();
    await composer.press('Enter');
    await page
      .getByRole('alert')
      .getByText(/self.hosted/)
      .waitFor();
    await button(page, 'Remove sales.csv').click();
    await composer.press('Enter');
    await page.getByText('Done.').waitFor();
    expect(JSON.stringify(agent.requests())).toContain(PICTURE.toString('base64'));
  });
});
