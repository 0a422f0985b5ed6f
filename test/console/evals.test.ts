import { describe, expect, test } from 'vitest';
import { bash } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { runEval, variantOf } from '../support/evals.js';
import { review, skipBrowser, useBrowser } from './browser.js';

describe.skipIf(skipBrowser)('evals', () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);
  const writer = (word) =>
    variantOf(cuttle, word, ({ messages }) => {
      const command = { 1: 'echo shared', 3: `echo ${word} > out` }[messages.length];
      return command ? { calls: [bash(command)] } : { text: `Wrote ${word}.` };
    });

  test('the grid leads to verdicts, and to two runs from where they part', async () => {
    const { id } = await runEval(cuttle, {
      cases: [
        { name: 'hard', prompt: 'Write.', check: 'cat out; grep -q right out' },
        { name: 'easy', prompt: 'Write.', check: 'true' },
      ],
      variants: [await writer('right'), await writer('wrong')],
    });
    const page = await open(`/evals/${id}`);
    await page.getByText('Completed').waitFor();
    await review(page, 'eval');
    await page.getByLabel('Only those that differ').check();
    expect(await page.getByRole('table', { name: 'Cases by variants' }).locator('tbody tr').count()).toBe(1);
    await page.getByRole('button', { name: /hard, wrong.*0 of 1 passed/ }).click();
    await page.getByRole('link', { name: 'Compare with another run' }).click();
    await page.getByText('The first 2 entries are the same in both').waitFor();
    await page.getByText('Wrote right.').waitFor();
    expect(await page.getByText('echo shared').count()).toBe(0);
    await review(page, 'eval-compare');
    await page.getByRole('link', { name: 'Open its session' }).first().click();
    await page.getByText('echo shared').first().waitFor();
    await page.getByRole('link', { name: 'Eval', exact: true }).click();
    await page.getByRole('heading', { name: 'Report' }).waitFor();
  });

  test('an event is saved as a case, and an eval is started from it', async () => {
    const { agent } = await variantOf(cuttle, 'v', () => ({ text: 'Done.' }));
    const { runs } = await runEval(cuttle, {
      cases: [{ name: 'c', prompt: 'Hello.', check: 'true' }],
      variants: [{ name: 'v', agent }],
    });
    const page = await open(`/sessions/${runs[0].session_id}`);
    const button = (name) => page.getByRole('button', { name, exact: true });
    await page
      .getByRole('button', { name: /^Inspect event/ })
      .first()
      .click();
    await button('Save as a case').click();
    await page.getByLabel('Name', { exact: true }).fill('Greeting');
    await page.getByLabel('Prompt', { exact: true }).fill('Again.');
    await page.getByLabel('Check', { exact: true }).fill('true');
    await button('Save').click();
    await page.getByRole('table', { name: 'Saved cases' }).waitFor();
    await review(page, 'evals');
    await button('New eval').click();
    await page.getByLabel('Start from').selectOption({ label: 'Greeting' });
    await page.getByLabel('Agent', { exact: true }).selectOption(agent);
    await page.getByLabel('Repeat').fill('1');
    await review(page, 'new-eval');
    await button('Start').click();
    await page.getByText('1 of 1 passed').waitFor();
    await button('Delete').click();
    await page.getByRole('dialog').getByRole('button', { name: 'Delete' }).click();
    await page.getByRole('table', { name: 'Saved cases' }).getByRole('button', { name: 'Delete' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Delete' }).click();
    await page.getByText('There is no saved case yet').waitFor();
  });
});
