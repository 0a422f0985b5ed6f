import { expect, test } from 'vitest';
import { clientFor } from '../support/client.js';
import { useDeployment } from '../support/deployment.js';
import { review, skipBrowser, useBrowser } from './browser.js';

const cuttle = useDeployment();
const { open } = useBrowser(cuttle);

test.skipIf(skipBrowser)(
  "a private vault is in nobody else's picker, and its session is read-only for them",
  async () => {
    const [owner, other] = [await cuttle.newKey({ name: 'owner' }), await cuttle.newKey()];
    const own = await open('/vaults', owner.key);
    await own.getByRole('button', { name: 'New vault' }).click();
    await own.getByLabel('Name', { exact: true }).fill('Mail');
    await own.getByLabel('Private to me').check();
    await own.getByRole('button', { name: 'Create' }).click();
    await own.getByText('Private to you').first().waitFor();

    const [vault] = (await cuttle.beta.vaults.list()).data;
    await cuttle.vault();
    const { id } = await clientFor(cuttle.url, owner.key).beta.sessions.create({
      agent: (await cuttle.agent()).id,
      environment_id: (await cuttle.beta.environments.create({ name: 'test' })).id,
      vault_ids: [vault.id],
    });
    await own.goto(`/sessions/${id}`);
    await own.getByLabel('Message', { exact: true }).waitFor();

    const page = await open(`/sessions/${id}`, other.key);
    await page.getByText('It holds the vault Mail, which is private to owner.').waitFor();
    expect(await page.getByLabel('Message', { exact: true }).count()).toBe(0);
    await review(page, 'session-private');

    await page.goto(`/vaults/${vault.id}`);
    await page.getByText('Private to owner').waitFor();
    expect(await page.getByRole('button', { name: /Edit|Delete|Add a credential/ }).count()).toBe(0);

    await page.goto('/sessions');
    await page.getByRole('button', { name: 'New session' }).click();
    await page.getByText('More options').click();
    await page.getByLabel('Add a vault').waitFor();
    expect(await page.getByLabel('Add a vault').locator('option').allTextContents()).toEqual([
      'Add a vault',
      'test',
    ]);
  },
);
