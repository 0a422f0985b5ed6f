import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { MODEL } from '../support/client.js';
import { useDeployment } from '../support/deployment.js';
import { review, skipBrowser, useBrowser } from './browser.js';

const MARKUP = '=<img src=x onerror=alert(1)>';

describe.skipIf(skipBrowser)('usage', () => {
  const cuttle = useDeployment({ config: { prices: { [MODEL]: { input: 0, output: 10_000 } } } });
  const { open } = useBrowser(cuttle);

  test('it is charted and downloaded, and a limit is set, met and removed', async () => {
    const usage = { output_tokens: 250 };
    const script = [
      { text: 'Done.', usage },
      { calls: [{ name: 'missing', input: {} }], usage },
    ];
    const session = await cuttle.converse(script, { name: MARKUP });
    await session.turn('Go.');

    const page = await open('/usage');
    const button = (name) => page.getByRole('button', { name, exact: true });
    await page.getByRole('img', { name: /^\d{4}-\d\d-\d\d: \$2\.50$/ }).waitFor();
    await page.getByRole('cell', { name: MARKUP }).waitFor();
    const [file] = await Promise.all([page.waitForEvent('download'), button('Download CSV').click()]);
    expect(readFileSync(await file.path(), 'utf8')).toContain(`'${MARKUP}`);
    await button('Set a limit').click();
    await page.getByLabel('Dollars a month').fill('3');
    await button('Save').click();
    await page.getByRole('cell', { name: '$3.00' }).waitFor();
    await review(page, 'usage');

    await session.turn('Again.');
    await page.goto(`/sessions/${session.id}`);
    await page.getByText('limit of $3.00 for the workspace "default"').waitFor();
    await page.getByRole('link', { name: 'See the usage and the limits' }).click();
    await button('Change').click();
    await page.getByLabel('Dollars a month').fill('');
    await button('Save').click();
    expect((await session.until()).at(-1).stop_reason.type).toBe('end_turn');
  });
});
