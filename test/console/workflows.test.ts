import { describe, expect, test } from 'vitest';
import { bash, gate } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { conductor, promptOf, workflow } from '../support/workflows.js';
import { review, skipBrowser, useBrowser } from './browser.js';

const ASKING = {
  type: 'agent_toolset_20260401',
  default_config: { permission_policy: { type: 'always_ask' } },
};
const HOSTILE = '<img src=x>';
const button = (within, name: string) => within.getByRole('button', { name, exact: true });

describe.skipIf(skipBrowser)('a workflow run in the console', () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);

  test('is one live card, which opens its phases, its threads and its script', async () => {
    const held = gate();
    const session = await conductor(
      cuttle,
      async (request) => {
        if (promptOf(request) === 'slow') await held.opened;
        if (promptOf(request) === 'ask' && request.messages.length === 1) return { calls: [bash('true')] };
        return { text: `Did ${promptOf(request)}` };
      },
      { tools: [ASKING] },
    );
    const script = [
      `phase('Find');`,
      `await Promise.all(Array.from({ length: 30 }, (_, n) => agent('task ' + n, { label: 'file-' + n })));`,
      'const note = `two',
      'lines`;',
      `phase('Check');`,
      `await Promise.all([agent('slow'), agent('ask', { label: '${HOSTILE}' })]);`,
      `throw new Error('${HOSTILE}');`,
    ].join('\n');
    const ended = session.lead(workflow(script, { name: 'audit' }));
    const page = await open(`/sessions/${session.id}`);
    const card = page.getByRole('group', { name: 'Workflow audit' });
    await card.getByText('Phase: Check · 30 done, 1 running, 1 waiting').waitFor();
    expect(await page.getByRole('group', { name: 'Threads' }).getByRole('button').count()).toBe(1);

    await card.getByRole('link', { name: 'Open the run' }).click();
    const found = page.getByRole('table', { name: 'Threads of Find' });
    await expect.poll(() => found.getByRole('row').nth(1).innerText()).toMatch(/file-0\s+done\s+<?\$0/);
    expect(await found.getByRole('button').count()).toBe(20);
    await button(page, 'Show more').click();
    await button(found, 'file-29').click();
    await page.getByRole('region', { name: 'Transcript of file-29' }).getByText('Did task 29').waitFor();
    await page.getByLabel('State of the threads').selectOption('waiting');
    expect(await page.getByRole('table').getByRole('button').allInnerTexts()).toEqual([HOSTILE]);
    await review(page, 'workflow-run');

    await button(page.getByRole('group', { name: `Approval of bash for ${HOSTILE}` }), 'Approve').click();
    await card.getByText('31 done, 1 running').waitFor();
    held.open();
    await ended;
    await card.getByText(`Error: ${HOSTILE} (line 7)`).waitFor();

    await page.reload();
    await page.getByRole('region', { name: 'Transcript of file-29' }).getByText('Did task 29').waitFor();
    expect(await page.locator('.listing mark').innerText()).toBe(`throw new Error('${HOSTILE}');`);
    expect(await page.locator('.listing .hljs-string').allInnerTexts()).toContain('lines`');
    await review(page, 'workflow-script');

    await page.getByRole('tab', { name: 'Timeline' }).click();
    await expect
      .poll(() => page.locator('.tl-lane strong').allInnerTexts())
      .toEqual(['tester', 'audit', 'main', expect.any(String)]);
    await review(page, 'workflow-timeline');
  });

  test("is switched on and off in the agent's form, which keeps the versions that it does not show", async () => {
    const worker = await cuttle.agent([], { name: 'worker' });
    await cuttle.beta.agents.update(worker.id, { system: 'Later.' });
    const pinned = { type: 'agent', id: worker.id, version: 1 };
    const { id } = await cuttle.agent([], { multiagent: { type: 'coordinator', agents: [pinned] } });
    const page = await open(`/agents/${id}`);
    const edit = async (change: () => Promise<void>) => {
      await button(page, 'Edit').click();
      await change();
      await page.locator('dialog [type=submit]').click();
      await page.getByRole('dialog').waitFor({ state: 'detached' });
      const saved = await cuttle.beta.agents.retrieve(id);
      await page.reload();
      return saved.multiagent;
    };
    const subagents = { type: 'enabled', inline_agents: { type: 'disabled' }, predefined_agents: [pinned] };

    const on = await edit(async () => {
      await page.getByLabel('May run workflows').check();
      await page.getByRole('group', { name: 'A workflow may start' }).getByLabel('worker').check();
      await page.getByLabel('A workflow may define').uncheck();
      await review(page, 'workflow-form');
    });
    const workflows = { ...subagents, predefined_agents: [{ ...pinned, version: 2 }] };
    expect(on).toMatchObject({ subagents, workflows });
    const off = await edit(() => page.getByLabel('May run workflows').uncheck());
    expect(off).toMatchObject({ subagents, workflows: { type: 'disabled' } });
  });
});
