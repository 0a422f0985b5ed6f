import { describe, expect, test } from 'vitest';
import { environmentOf, sessionIn } from '../packages/sessions.js';
import { useDeployment } from '../support/deployment.js';
import { heldHost } from '../support/held-host.js';
import { REACHING } from '../support/upstream.js';
import { review, skipBrowser, useBrowser } from './browser.js';

describe.skipIf(skipBrowser)("a session's page, while its sandbox is prepared", () => {
  const cuttle = useDeployment({ env: REACHING });
  const { open } = useBrowser(cuttle);

  test('shows each step as text, with its time, though it was opened midway', async () => {
    const [git, service] = [await heldHost(), await heldHost()];
    const repository = { ...git.repository, url: `${git.repository.url}<b>bold` };
    const environment = await environmentOf(cuttle, { setup: [service.command] });
    const session = await sessionIn(cuttle, environment, { resources: [repository] });
    const { id } = session.conversation;
    await session.start('echo ready');
    await expect
      .poll(() => cuttle.client.get(`/v1/sessions/${id}/diagnosis`))
      .toMatchObject({
        preparing: [{ step: 'clone' }],
      });

    const page = await open(`/sessions/${id}`);
    await page.getByText(`Cloning ${repository.url}`).waitFor();
    const timer = page.locator('.preparing').getByRole('timer');
    const before = await timer.innerText();
    expect(before).toMatch(/^\d+ s$/);
    await expect.poll(() => timer.innerText()).not.toBe(before);
    await review(page, 'session-preparing');
    git.release();
    await page.getByText('Running setup command 1 of 1: curl …').waitFor();
    service.release();
    await timer.waitFor({ state: 'detached' });
    expect((await session.finish()).text).toBe('ready');
  });
});
