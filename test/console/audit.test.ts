import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { clientFor, TOOLSET } from '../support/client.js';
import { bash } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { review, skipBrowser, useBrowser } from './browser.js';

describe.skipIf(skipBrowser)('who did what', () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);

  test('is shown where it happened, and in the audit log', async () => {
    const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }];
    const conversation = await cuttle.converse([{ calls: [bash('true')] }], { tools });
    const { id, agent } = await conversation.retrieve();
    const asked = (await conversation.turn('Go.')).find(({ type }) => type === 'agent.tool_use');
    const key = await cuttle.newKey({ name: '<b>reviewer</b>' });
    const { beta } = clientFor(cuttle.url, key.key);
    const events = [{ type: 'user.tool_confirmation', tool_use_id: asked.id, result: 'allow' }];
    await beta.sessions.events.send(id, { events });
    await beta.agents.update(agent.id, { version: 1, description: 'Changed' });
    await conversation.until();

    const page = await open(`/sessions/${id}`);
    await page.locator('.said').getByText('The admin key').waitFor();
    await page.getByText('Allowed by <b>reviewer</b>').waitFor();
    await review(page, 'actors');
    await page.getByRole('tab', { name: 'Details' }).click();
    await page.getByText('just now by The admin key').waitFor();
    await page.goto(`/agents/${agent.id}`);
    await page.getByText('just now by The admin key').first().waitFor();
    await page.getByText('<b>reviewer</b>').waitFor();

    await page.getByRole('link', { name: 'Audit log' }).click();
    await page.getByText('Session created').waitFor();
    await page.getByText('Approval sent').click();
    await review(page, 'audit');
    await page.getByRole('link', { name: '<b>reviewer</b>' }).first().click();
    await page.getByLabel('Action').fill('Agent updated');
    await expect.poll(() => page.locator('tbody tr').count()).toBe(1);
    const [saved] = await Promise.all([
      page.waitForEvent('download'),
      page.getByRole('button', { name: 'Export CSV' }).click(),
    ]);
    expect((await text(await saved.createReadStream())).trimEnd().split('\n')).toEqual([
      expect.stringContaining('actor_name'),
      expect.stringContaining(agent.id),
    ]);
  });
});
