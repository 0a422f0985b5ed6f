import { describe, expect, test } from 'vitest';
import { bash, message } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { releaser, until, watch } from '../support/live-output.js';
import { review, skipBrowser, useBrowser } from './browser.js';

describe.skipIf(skipBrowser)('a running command', () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);

  test('shows its last lines and its time, moves nothing as it prints, and gives way to its result', async () => {
    const last = String.raw`printf '\033[32m<b>passed\033[0m %0300d\n10%%\r50%%' 0`;
    const command = `echo first; ${until('a')}; seq 100; ${last}; ${until('b')}`;
    const conversation = await cuttle.converse([{ text: 'A line.\n\n'.repeat(40), calls: [bash(command)] }]);
    const reader = await watch(cuttle.client, conversation.id);
    await conversation.send(message('Go.'));
    await reader.sees('first\n');
    const release = await releaser(cuttle, conversation.id);

    const page = await open(`/sessions/${conversation.id}`);
    const lines = page.getByRole('log', { name: 'Output so far' });
    await expect.poll(() => lines.innerText()).toBe('first');
    const timer = page.locator('.call').getByRole('timer');
    const time = await timer.innerText();
    await expect.poll(() => timer.innerText()).not.toBe(time);
    const place = await page.locator('.call').boundingBox();
    await release('a');
    await expect.poll(() => lines.innerText()).toMatch(/^…\n96\n97\n98\n99\n100\n<b>passed 0+\n50%$/);
    expect(await page.locator('.call').boundingBox()).toEqual(place);
    await review(page, 'session-live-output');

    await release('b');
    await page.getByRole('button', { name: 'Show all 103 lines' }).waitFor();
    expect(await lines.count()).toBe(0);
    expect(await timer.count()).toBe(0);
  });
});
