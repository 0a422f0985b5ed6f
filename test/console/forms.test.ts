import { describe, expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { review, skipBrowser, useBrowser } from './browser.js';

const button = (within, name: string) => within.getByRole('button', { name, exact: true });
const field = (within, label: string) => within.getByLabel(label, { exact: true });
const group = (within, name: string) => within.getByRole('group', { name, exact: true });
const view = (page, name: string) => page.getByRole('dialog').getByRole('tab', { name }).click();
const submit = (page) => page.locator('dialog [type=submit]').click();
const save = (page) => submit(page).then(() => page.getByRole('dialog').waitFor({ state: 'detached' }));
const idIn = (page) => page.url().split('/').at(-1);

/** Adds a row, and types into it from where the focus lands, with Tab between the texts. */
async function addRow(page, within, noun: string, ...texts: string[]) {
  await button(within, `Add ${noun}`).press('Enter');
  for (const [index, text] of texts.entries()) {
    if (index > 0) await page.keyboard.press('Tab');
    await page.keyboard.type(text);
  }
}

/** What a screen reader is told of a control that is at fault. */
async function problemAt(control) {
  await control.and(control.page().locator('[aria-invalid=true]')).waitFor();
  return control.evaluate(
    (box) => document.getElementById(box.getAttribute('aria-describedby').split(' ')[0]).textContent,
  );
}

/** Reviews a form at a height that shows all of it. */
async function reviewWhole(page, name: string) {
  await page.setViewportSize({ width: 1000, height: 2000 });
  await review(page, name);
  await page.setViewportSize({ width: 1280, height: 800 });
}

describe.skipIf(skipBrowser)("the console's forms", () => {
  const cuttle = useDeployment();
  const { open } = useBrowser(cuttle);

  test("an agent's tools, servers and team are set with controls, and neither view loses the other's", async () => {
    const page = await open('/agents');
    await button(page, 'New agent').click();
    await field(page, 'Name').fill('Lead');
    await field(page, 'bash').selectOption('Ask first');
    await field(page, 'web_search').selectOption('Off');
    await addRow(page, page, 'MCP server', 'git', 'https://git.invalid/mcp');
    await field(group(page, 'MCP server 1'), 'Default permission').selectOption('Allow');
    await addRow(page, group(page, 'MCP server 1'), 'exception', 'push', 'Off');
    await addRow(page, page, 'MCP server', 'github', 'not a URL');
    await addRow(page, page, 'custom tool', 'refund', '', 'Pays back.');
    await addRow(page, page, 'parameter', 'sum', 'Number', 'In cents', ' ');
    await field(group(page, 'parameter 1'), 'Name').fill('cents');
    await field(page, 'Copies of itself').check();

    await view(page, 'YAML');
    const yaml = await field(page, 'Definition').inputValue();
    await field(page, 'Definition').fill(`${yaml}system: [`);
    await view(page, 'Form');
    expect(await problemAt(field(page, 'Definition'))).toMatch(/line \d+/);
    await field(page, 'Definition').fill(
      yaml.replace(/( *)- name: web_search\n/, '$&$1  allowed_domains: [example.com]\n'),
    );
    await view(page, 'Form');
    await field(page, 'web_search').selectOption('Default');

    await submit(page);
    const url = field(group(page, 'MCP server 2'), 'URL');
    expect(await problemAt(url)).toBe('Must be an http or https URL.');
    await reviewWhole(page, 'form-agent');
    await page.keyboard.press('Control+a');
    await page.keyboard.type('https://hub.invalid/mcp');
    expect(await page.getByRole('alert').count()).toBe(0);
    await save(page);

    const policy = (type: string) => ({ permission_policy: { type } });
    const agent = await cuttle.beta.agents.retrieve(idIn(page));
    expect(agent).toMatchObject({
      mcp_servers: [{ name: 'git' }, { name: 'github', url: 'https://hub.invalid/mcp' }],
      tools: [
        {
          configs: [
            { name: 'bash', ...policy('always_ask') },
            { name: 'web_search', enabled: true, allowed_domains: ['example.com'] },
          ],
        },
        {
          mcp_server_name: 'git',
          default_config: policy('always_allow'),
          configs: [{ name: 'push', enabled: false }],
        },
        { mcp_server_name: 'github', default_config: policy('always_ask') },
        {
          name: 'refund',
          description: 'Pays back.',
          input_schema: {
            properties: { cents: { type: 'number', description: 'In cents' } },
            required: ['cents'],
          },
        },
      ],
      multiagent: {
        subagents: { inline_agents: { type: 'disabled' }, predefined_agents: [{ id: agent.id }] },
      },
    });

    await button(page, 'Edit').click();
    await button(page, 'Remove MCP server 1').click();
    await field(page, 'Copies of itself').uncheck();
    await save(page);
    expect(await cuttle.beta.agents.retrieve(agent.id)).toMatchObject({
      tools: agent.tools.toSpliced(1, 1),
      mcp_servers: [{ name: 'github' }],
      multiagent: null,
    });
  });

  test("an environment is made with controls, and a save from an older page never undoes another's", async () => {
    const mine = await open('/environments');
    await button(mine, 'New environment').click();
    await field(mine, 'Name').fill('Shared');
    await addRow(mine, mine, 'command', 'mkdir -p data');
    await addRow(mine, mine, 'variable', 'PATH', '8080');
    await addRow(mine, mine, 'key', 'team', 'ops');
    await addRow(mine, mine, 'key', '2fa', 'on');
    await field(mine, "Author's name").fill('Bot');
    await submit(mine);
    const variable = field(group(mine, 'variable 1'), 'Name');
    expect(await problemAt(variable)).toContain('The sandbox needs this variable');
    expect(await problemAt(field(mine, "Author's email"))).toBe('Fill this in.');
    await reviewWhole(mine, 'form-environment');
    await variable.fill('PORT');
    await field(mine, "Author's email").fill('bot@example.com');
    await save(mine);
    const id = idIn(mine);
    const saved = () => cuttle.beta.environments.retrieve(id);

    const theirs = await open(`/environments/${id}`, (await cuttle.newKey()).key);
    const limit = async (page, hosts: string) => {
      await field(page, 'Network').selectOption('limited');
      await field(page, 'Hosts').fill(hosts);
    };
    for (const page of [mine, theirs]) await button(page, 'Edit').click();
    await limit(theirs, 'a.example\nb.example');
    await field(group(mine, 'variable 1'), 'Value').fill('9090');
    await save(theirs);
    await save(mine);
    expect(await saved()).toMatchObject({
      metadata: { team: 'ops', '2fa': 'on' },
      config: {
        networking: { type: 'limited', allowed_hosts: ['a.example', 'b.example'] },
        env: { PORT: '9090' },
        setup: ['mkdir -p data'],
        git_author: { name: 'Bot', email: 'bot@example.com' },
      },
    });

    for (const page of [mine, theirs]) {
      await page.getByText('b.example').waitFor();
      await button(page, 'Edit').click();
    }
    await limit(theirs, 'a.example');
    await limit(mine, 'a.example\nb.example\nc.example');
    await save(theirs);
    await submit(mine);
    await mine.getByText('Nothing was saved').waitFor();
    expect((await saved()).config.networking.allowed_hosts).toEqual(['a.example']);
    await review(mine, 'form-clash');
    await field(mine, 'Replace their change with mine').check();
    await save(mine);
    expect((await saved()).config.networking.allowed_hosts).toHaveLength(3);
  });

  test('a secret that is replaced from an older page keeps the hosts that someone has limited it to', async () => {
    const { id: vault_id } = await cuttle.vault();
    const { credentials } = cuttle.beta.vaults;
    const type = 'environment_variable';
    const { id } = await credentials.create(vault_id, {
      auth: { type, secret_name: 'BILLING', secret_value: 'old', networking: { type: 'unrestricted' } },
    });
    const page = await open(`/vaults/${vault_id}`);
    await button(page.getByRole('table'), 'Edit').click();
    const networking = { type: 'limited', allowed_hosts: ['a.example'] };
    const theirs = await credentials.update(id, { vault_id, auth: { type, networking } });
    await field(page, 'Value').fill('new');
    await save(page);
    const saved = await credentials.retrieve(id, { vault_id });
    expect(saved.auth.networking).toEqual(networking);
    expect(saved.updated_at).not.toBe(theirs.updated_at);
  });

  test("a deployment shows its next runs before it is saved, and takes a session's resources", async () => {
    const agent = await cuttle.agent();
    const environment = await cuttle.beta.environments.create({ name: 'plain' });
    const store = await cuttle.beta.memoryStores.create({ name: 'Notes' });
    const file = await cuttle.beta.files.upload({ file: new File(['a,b'], 'orders.csv') });
    const page = await open('/deployments');
    await button(page, 'New deployment').click();
    await field(page, 'Name').fill('Report');
    await field(page, 'Agent').selectOption(agent.id);
    await field(page, 'Environment').selectOption(environment.id);
    await field(page, 'First message').fill('Report.');
    await field(page, 'Runs').selectOption('Every weekday');
    await field(page, 'Cron expression').fill('0 9 * *');
    expect(await problemAt(field(page, 'Cron expression'))).toContain('Must have five fields');
    await field(page, 'Cron expression').fill('0 9 * * 1-5');
    await field(page, 'At').fill('08:30');
    await field(page, 'Time zone').fill('Asia/Tokyo');
    await page.getByText('Next runs, in Asia/Tokyo').waitFor();
    const runs = await field(page, 'Next runs').getByRole('listitem').allInnerTexts();
    expect(runs.map((run) => /^(\w+), \w+ \d+, (\d+, )?8:30\sAM$/.exec(run)[1]).sort()).toEqual(
      ['Mon', 'Tue', 'Wed', 'Thu', 'Fri'].sort(),
    );
    await button(page, 'Add a repository').click();
    await field(page, 'Address').fill('https://git.invalid/ops/reports');
    await field(page, 'Token').fill('dummy-token');
    await field(page, 'Branch or commit').fill('next one');
    await field(page, 'Add a stored file').selectOption('orders.csv');
    await field(page, 'Add a memory store').selectOption('Notes');
    await field(page, 'Read-only').check();
    await submit(page);
    await page.getByText('The branch or commit of repository 1: Must be the name of a branch.').waitFor();
    await reviewWhole(page, 'form-deployment');
    await field(page, 'Branch or commit').fill('next');
    expect(await page.getByRole('alert').count()).toBe(0);
    await save(page);
    expect(await cuttle.beta.deployments.retrieve(idIn(page))).toMatchObject({
      schedule: { expression: '30 8 * * 1-5', timezone: 'Asia/Tokyo' },
      resources: [
        { url: 'https://git.invalid/ops/reports', checkout: { type: 'branch', name: 'next' } },
        { file_id: file.id },
        { memory_store_id: store.id, access: 'read_only' },
      ],
    });

    await button(page, 'Edit').click();
    const warning = page.getByText('enter its token again');
    await field(page, 'Runs').selectOption('Only when asked');
    expect(await warning.count()).toBe(0);
    await button(page, 'Remove orders.csv').click();
    await warning.waitFor();
    await save(page);
    expect((await cuttle.beta.deployments.retrieve(idIn(page))).schedule).toBeNull();
  });

  test('an edited form asks before Escape, Back or a reload loses it', async () => {
    const page = await open('/agents');
    await page.getByRole('link', { name: 'Vaults' }).click();
    await button(page, 'New vault').click();
    await page.keyboard.press('Escape');
    await page.getByRole('dialog').waitFor({ state: 'detached' });

    const answer = async (how: 'accept' | 'dismiss', leave: () => Promise<unknown>) => {
      const asked = page.waitForEvent('dialog').then((question) => question[how]());
      await Promise.all([asked, leave()]);
    };
    const pressEscape = () => page.keyboard.press('Escape');
    await button(page, 'New vault').click();
    await page.keyboard.type('Half a name');
    for (const leave of [
      pressEscape,
      pressEscape,
      () => button(page, 'Close').click(),
      () => page.evaluate(() => location.reload()),
      () => page.evaluate(() => history.back()),
    ]) {
      await answer('dismiss', leave);
      expect(await field(page, 'Name').inputValue()).toBe('Half a name');
    }
    await answer('accept', pressEscape);
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  });
});
