import { describe, expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { review, skipBrowser, useBrowser } from './browser.js';

const cuttle = useDeployment();

describe.skipIf(skipBrowser)('in a browser', () => {
  const { open } = useBrowser(cuttle);

  test('an admin sees what takes up the disk, and tries a time that is not configured', async () => {
    const conversation = await cuttle.converse([], {}, { title: '<b>Large</b>' });
    await conversation.turn('word '.repeat(20_000));
    const page = await open('/storage');
    await page.getByText('Retention is off').waitFor();
    expect(await page.getByRole('row', { name: 'Session logs' }).textContent()).toMatch(/1\d\d(\.\d)? kB/i);

    const tryDays = async (days: string) => {
      await page.getByLabel('Days without activity').fill(days);
      await page.getByRole('button', { name: 'Dry run' }).click();
    };
    await tryDays('0');
    await page.getByText('Must be a number of days').waitFor();
    await tryDays('30');
    await page.getByText('would erase 0 sessions').waitFor();
    await tryDays('0.000000001');
    await page.getByRole('table', { name: 'would be erased' }).getByText('<b>Large</b>').waitFor();
    await review(page, 'storage');

    await page.getByRole('table', { name: 'Largest sessions' }).getByRole('link').click();
    await page.waitForURL(`**/sessions/${conversation.id}*`);
  });
});
