import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { bash, forever, gate } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { runEval, startEval, variantOf } from '../support/evals.js';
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

  test('a viewer can download the report, and only others can stop the eval', async () => {
    const { id } = await startEval(cuttle, {
      cases: [{ name: 'endless', prompt: 'Go.', check: 'true' }],
      variants: [await variantOf(cuttle, 'v', forever)],
      max_steps: 10_000,
    });
    const viewer = await open('/evals', (await cuttle.newKey({ role: 'read_only' })).key);
    await viewer.getByRole('link', { name: id }).waitFor();
    expect(await viewer.getByRole('button', { name: 'New eval' }).count()).toBe(0);
    await viewer.getByRole('link', { name: id }).click();
    await viewer.getByText('Report so far').waitFor();
    expect(await viewer.getByRole('button', { name: /^(Stop|Delete)$/ }).count()).toBe(0);

    const reads = [];
    viewer.on('request', (request) => request.url().endsWith(`/v1/evals/${id}`) && reads.push(request.url()));
    const page = await open(`/evals/${id}`);
    await page.getByRole('button', { name: 'Stop' }).click();
    await page.getByRole('dialog').getByRole('button', { name: 'Stop' }).click();
    await viewer.getByText('Canceled', { exact: true }).waitFor();
    await viewer.getByText('1 unjudged').waitFor();
    expect(reads).toEqual([]);
    const download = async (name) => {
      const [saved] = await Promise.all([
        viewer.waitForEvent('download'),
        viewer.getByRole('button', { name }).click(),
      ]);
      return readFileSync(await saved.path(), 'utf8');
    };
    expect(JSON.parse(await download('JSON'))).toMatchObject({ id, status: 'canceled' });
    expect(await download('JUnit')).toMatch(/<testcase [^>]*endless/);
  });

  test('the page of a running eval says when someone else deletes it', async () => {
    const held = gate();
    onTestFinished(held.open);
    const { id } = await startEval(cuttle, {
      cases: [{ name: 'held', prompt: 'Go.', check: 'true' }],
      variants: [await variantOf(cuttle, 'v', () => held.opened.then(() => ({ text: 'Done.' })))],
    });
    const page = await open(`/evals/${id}`);
    await page.getByText('1 under way').waitFor();
    await cuttle.client.delete(`/v1/evals/${id}`);
    await page.getByText(/No eval/).waitFor();
  });

  test('the form shows a refusal at its field, and sends what was typed', async () => {
    const agent = await cuttle.agent();
    const page = await open('/evals');
    const field = (name) => page.getByLabel(name, { exact: true });
    await page.getByRole('button', { name: 'New eval' }).click();
    await field('Prompt').fill('Typed.');
    await field('Check').fill('true');
    await field('Agent').selectOption(agent.id);
    await field('Repeat').fill('1');
    await page.getByText('Change its version').click();
    await field('System prompt').fill(`${agent.system} Be brief.`);
    await field('Context window').fill('5');
    await page.getByText('Change its version').click();
    await page.getByRole('button', { name: 'Start', exact: true }).click();
    await page.getByText('Must be a number of tokens').waitFor();
    expect(await field('Context window').getAttribute('aria-invalid')).toBe('true');
    await field('Context window').fill('');
    await page.getByRole('button', { name: 'Start', exact: true }).click();
    await page.getByText('1 of 1 passed').waitFor();
    expect(JSON.stringify(agent.requests())).toMatch(/Be brief\./);
    expect(JSON.stringify(agent.requests()[0].messages)).toContain('Typed.');
  });

  test('two runs that go on from a past event are compared without that past', async () => {
    const past = await cuttle.converse([{ text: 'Long ago.' }]);
    await past.turn('Begin.');
    const says = (word) => variantOf(cuttle, word, () => ({ text: `Said ${word}.` }));
    const { id } = await runEval(cuttle, {
      cases: [{ name: '007', from: { session: past.id }, prompt: 'Go on.', check: 'true' }],
      variants: [await says('yes'), await says('no')],
    });
    const page = await open(`/evals/${id}`);
    await page.getByRole('button', { name: /007, no/ }).click();
    await page.getByRole('link', { name: 'Compare with another run' }).click();
    for (const text of ['Both go on from the same', 'The first entry is the same', 'Said yes.', 'Said no.'])
      await page.getByText(text).waitFor();
    expect(await page.getByText('Long ago.').count()).toBe(0);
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
