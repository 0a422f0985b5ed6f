import { describe, expect, test } from 'vitest';
import { MODEL } from '../support/client.js';
import { bash, forever, gate } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { dreamScripts, inputsFor } from '../support/dreams.js';
import { newStore } from '../support/memory.js';
import { review, skipBrowser, useBrowser } from './browser.js';

const MARKUP = '<img src=x onerror=alert(1)>';

describe.skipIf(skipBrowser)('dreams', () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);
  const script = dreamScripts(cuttle);

  test("one is started from a store's page, watched, and compared with its input", async () => {
    const store = await newStore(cuttle, {
      '/a.md': 'Be brief.\nTabs.\n',
      '/b.md': 'Tabs!\n',
      '/same.md': 'Same.',
    });
    const used = await cuttle.converse([], {}, { title: MARKUP, resources: [store.resource()] });
    const other = await cuttle.converse([], {}, { title: 'Elsewhere' });
    const mayEnd = gate();
    const calls = [
      bash(`cd /mnt/memory/notes* && rm b.md && echo Draft > a.md && echo New > c.md && echo Scrap > scrap`),
      bash(`printf 'Be brief.\\n${MARKUP}\\n' > a.md && rm scrap`),
    ];
    const instructions = script({ calls }, () => mayEnd.opened.then(() => ({ text: 'Tidied.' })));

    const page = await open(`/memory/${store.id}`);
    const button = (name) => page.getByRole('button', { name, exact: true });
    await button('Dream').click();
    await page.getByLabel('Model', { exact: true }).fill(MODEL);
    await page.getByLabel('Instructions').fill(instructions);
    await button('Start').click();
    await page.getByText('Choose at least one session').waitFor();
    await page.getByLabel(MARKUP).check();
    expect(await page.getByLabel('Elsewhere').count()).toBe(0);
    await page.getByLabel('Only those that had this store').uncheck();
    await page.getByLabel('Elsewhere').check();
    await review(page, 'new-dream');
    await button('Start').click();

    await page.getByText('Running', { exact: true }).waitFor();
    mayEnd.open();
    await page.getByText('Completed', { exact: true }).waitFor();
    const [dream] = (await cuttle.beta.dreams.list()).data;
    expect(dream.inputs).toEqual(inputsFor(store, [used, other]));
    const rows = page.getByRole('table', { name: 'Changes' }).locator('tbody tr');
    await expect
      .poll(() => rows.allTextContents())
      .toEqual(['/a.mdModifiedChanges', '/b.mdDeletedChanges', '/c.mdCreatedChanges']);
    await review(page, 'dream');
    await rows.first().getByRole('button').click();
    expect(await page.locator('.diff .added').textContent()).toBe(`+ ${MARKUP}\n`);
    expect(await page.locator('.diff .removed').textContent()).toBe('- Tabs.\n');
    await page.keyboard.press('Escape');

    await page.getByRole('link', { name: dream.session_id }).click();
    await page.getByText('Tidied.').waitFor();
    await page.getByRole('tab', { name: 'Details' }).click();
    await page.getByRole('table', { name: 'Hands' }).getByText('Made for the dream').waitFor();
    expect(await page.locator('a[href*="/environments/"]').count()).toBe(0);
    await page.getByRole('link', { name: 'dream', exact: true }).click();
    await page.getByRole('heading', { name: 'What it changed' }).waitFor();

    const held = await cuttle.beta.dreams.create({
      inputs: dream.inputs,
      model: MODEL,
      instructions: script(forever),
    });
    await page.goto('/memory');
    await page.getByRole('link', { name: 'Dreams' }).click();
    await page.getByRole('link', { name: held.id }).click();
    for (const name of ['Stop', 'Archive']) {
      await button(name).click();
      await page.getByRole('dialog').getByRole('button', { name }).click();
    }
    await page.getByText('Archived', { exact: true }).waitFor();
    await page.goto(`/memory/${store.id}`);
    await page.getByRole('tab', { name: 'Dreams' }).click();
    const links = page.getByRole('table', { name: 'Dreams' }).getByRole('link', { name: /^drm_/ });
    await expect.poll(() => links.allTextContents()).toEqual([dream.id]);
  });
});
