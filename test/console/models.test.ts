import { describe, expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { review, skipBrowser, useBrowser } from './browser.js';

// No turn is run, so nothing is sent to the address.
const env = {
  CUTTLE_MODEL_BASE_URL: undefined,
  CUTTLE_MODEL_API_KEY: undefined,
  OPENAI_API_KEY: 'dummy',
  OPENAI_BASE_URL: 'http://127.0.0.1:1/v1',
};
const cuttle = useDeployment({ env });

describe.skipIf(skipBrowser)('in a browser', () => {
  const { open } = useBrowser(cuttle);

  test('forms offer the models that are ready, and say what any other lacks', async () => {
    const page = await open('/');
    const model = page.getByLabel('Model');
    expect(await model.inputValue()).toMatch(/^openai\//);

    await page.goto('/agents');
    await page.getByRole('button', { name: 'New agent' }).click();
    const ready = await model.inputValue();
    const offered = await page.locator('datalist option').evaluateAll((all) => all.map(({ value }) => value));
    expect(offered).toEqual([ready, 'scripted']);
    await model.fill('google/gemini-3.8-flash');
    const warning = page.getByText('Set GEMINI_API_KEY');
    await warning.waitFor();
    await review(page, 'agent-model');
    await model.fill(ready);
    await warning.waitFor({ state: 'detached' });
  });

  test("the agent editor offers the server's harnesses, and keeps the choice beside other metadata", async () => {
    const page = await open('/agents');
    await page.getByRole('button', { name: 'New agent' }).click();
    await page.getByLabel('Name', { exact: true }).fill('chosen');
    await page.getByLabel('Harness').selectOption('claude-code');
    await page.getByRole('button', { name: 'Add key' }).click();
    await page.getByRole('group', { name: 'key 1' }).getByLabel('Name').fill('team');
    await page.getByRole('group', { name: 'key 1' }).getByLabel('Value').fill('blue');
    await review(page, 'agent-harness');
    await page.locator('form button[type=submit]').click();
    await expect
      .poll(
        async () => (await cuttle.beta.agents.list()).data.find(({ name }) => name === 'chosen')?.metadata,
      )
      .toEqual({ 'cuttle.harness': 'claude-code', team: 'blue' });
  });
});
