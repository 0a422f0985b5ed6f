import { describe, expect, test } from 'vitest';
import { TOOLSET } from '../support/client.js';
import { bash } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { review, skipBrowser, useBrowser } from './browser.js';

describe.skipIf(skipBrowser)('the list of sessions', () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);
  const titlesOn = (page) => () => page.getByRole('table').getByRole('link').allInnerTexts();

  test('is searched and narrowed, and the navigation counts what needs a look', async () => {
    const ask = { ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } };
    const error = { status: 400, type: 'invalid_request_error' };
    const done = await cuttle.converse([], {}, { title: 'Invoices', metadata: { customer: 'acme' } });
    const asking = await cuttle.converse([{ calls: [bash('true')] }], { tools: [ask] }, { title: 'Deploy' });
    const broken = await cuttle.converse([{ error }], {}, { title: 'Nightly' });
    const page = await open('/sessions');
    const titles = titlesOn(page);
    await asking.turn('Ship it.');
    await broken.turn('Run the report.');
    await done.turn('Find the timeout in the café.');

    const navigation = page.getByRole('navigation', { name: 'Main' });
    await navigation.getByRole('link', { name: '1 failed' }).waitFor();
    await page.getByRole('row', { name: /Nightly Failed/ }).waitFor();
    await page.getByRole('row', { name: /Deploy Needs approval/ }).waitFor();
    await page.getByLabel('Order').selectOption('Last active first');
    await expect.poll(titles).toEqual(['Invoices', 'Nightly', 'Deploy']);
    await review(page, 'sessions-attention');

    const search = page.getByRole('searchbox', { name: 'Search' });
    await search.click();
    await page.keyboard.type('find cafe');
    await page.waitForURL(({ searchParams }) => searchParams.get('query') === 'find cafe');
    await expect.poll(titles).toEqual(['Invoices']);
    await page.reload();
    await expect.poll(titles).toEqual(['Invoices']);
    expect(await search.inputValue()).toBe('find cafe');

    await navigation.getByRole('link', { name: '1 needs a person' }).click();
    await expect.poll(titles).toEqual(['Deploy']);
    expect(await search.inputValue()).toBe('');
    await page.getByLabel('Attention').selectOption('All sessions');
    await search.click();
    await page.keyboard.press('Tab');
    await page.keyboard.type('customer=acme');
    await expect.poll(titles).toEqual(['Invoices']);

    await cuttle.beta.sessions.archive(broken.id);
    await navigation.getByRole('link', { name: '1 failed' }).waitFor({ state: 'detached' });
  });

  test('keeps its filters and its place after Back and a reload', async () => {
    const [agent, environment] = [await cuttle.agent(), await cuttle.beta.environments.create({ name: 'e' })];
    for (let n = 0; n < 70; n++)
      await cuttle.beta.sessions.create({
        agent: agent.id,
        environment_id: environment.id,
        title: `Batch ${n}`,
      });
    const page = await open('/sessions');
    await page.getByRole('searchbox', { name: 'Search' }).fill('batch');
    await page.waitForURL(/query=batch/);
    await page.getByRole('button', { name: 'Show more' }).click();
    const link = page.getByRole('link', { name: 'Batch 5', exact: true });
    await link.hover();
    const top = () => page.locator('main').evaluate((main) => main.scrollTop);
    const place = await top();
    expect(place).toBeGreaterThan(1500);

    await link.click();
    await page.getByRole('heading', { name: 'Batch 5' }).waitFor();
    await page.goBack();
    await expect.poll(top).toBe(place);
    await page.reload();
    await expect.poll(top).toBe(place);
    expect(await titlesOn(page)()).toHaveLength(70);
  });
});
