import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { ROOT } from '../support/server.js';
import { folderOf, newSkill, skillMd, zipOf } from '../support/skills.js';
import { REACHING, upstream } from '../support/upstream.js';
import { query } from '../transfer/archives.js';
import { TestWorker } from '../worker/test-worker.js';
import { review, skipBrowser, useBrowser } from './browser.js';

/** Found by its exact text only if it was not taken for markup. */
const NAME = '<b>Ops</b> & <img src=x>';

const button = (within, name: string) => within.getByRole('button', { name, exact: true });
const row = (page, text: string) => page.getByRole('row').filter({ hasText: text });
const sees = (within, text: string | RegExp) => within.getByText(text).first().waitFor();
const go = (page, name: string) => page.getByRole('link', { name, exact: true }).first().click();

/** Opens a dialog, fills in its fields by label, and gives it. */
async function fill(page, opener: string, fields = {}, within = page) {
  await button(within, opener).click();
  const dialog = page.getByRole('dialog');
  for (const [label, value] of Object.entries(fields)) {
    const field = dialog.getByLabel(label, { exact: true });
    await (value.choose ? field.selectOption(value.choose) : field.fill(value));
  }
  return dialog;
}

async function send(page) {
  await page.locator('dialog [type=submit]').click();
  await page.locator('dialog form').waitFor({ state: 'detached' });
}

const act = (page, ...what) => fill(page, ...what).then(() => send(page));

/** What a dialog shows once. Afterwards it is nowhere in the page. */
async function takeSecret(page, pattern: RegExp) {
  const [secret] = pattern.exec(await page.getByRole('dialog', { name: 'Copy it now' }).innerText());
  await button(page, 'Done').click();
  const kept = await page.evaluate(() => JSON.stringify([localStorage, sessionStorage]));
  expect(kept + (await page.content())).not.toContain(secret);
  return secret;
}

describe.skipIf(skipBrowser)("the console's resources", () => {
  const cuttle = useDeployment({ env: REACHING, config: { webhooks: { first_retry_seconds: 3600 } } });
  const { open } = useBrowser(cuttle);

  test('an edit to an agent keeps what it does not touch, and any two versions can be compared', async () => {
    const page = await open('/agents');
    await sees(page, 'No agents yet');
    await act(page, 'New agent', { Name: NAME, 'System prompt': 'Be brief.' });
    await page.getByRole('heading', { name: NAME }).waitFor();
    const id = page.url().split('/').at(-1);

    const theirs = await cuttle.beta.agents.update(id, {
      system: 'Be brief.\r\nBe kind.',
      model: { id: 'claude-opus-5-5', effort: 'low', speed: 'fast' },
      skills: [await newSkill(cuttle)],
      metadata: { team: 'ops', old: 'yes' },
    });
    await page.reload();
    await sees(page, 'Version 2');

    await fill(page, 'Edit', { Description: 'Keeps watch' });
    await page.getByRole('button', { name: 'Remove key 2' }).click();
    await send(page);
    expect(await cuttle.beta.agents.retrieve(id)).toEqual({
      ...theirs,
      version: 3,
      description: 'Keeps watch',
      metadata: { team: 'ops' },
      updated_at: expect.any(String),
    });

    await sees(page, 'Version 3');
    await page.getByRole('tab', { name: 'Versions' }).click();
    await sees(page.locator('.added'), 'description: Keeps watch');
    expect(await page.locator('.removed').allInnerTexts()).toEqual([expect.stringContaining('old: ')]);
    await page.getByLabel('From').selectOption('1');
    await sees(page.locator('.removed'), 'claude-sonnet');
    await review(page, 'agent');
    await act(page, 'Archive');
    await go(page, 'Agents');
    await page.getByLabel('Show archived').check();
    await sees(row(page, NAME), 'Archived');
  });

  test('an environment loses only the packages that are taken out, and a deployment runs in it', async () => {
    const page = await open('/environments');
    await act(page, 'New environment', {
      Name: NAME,
      Network: { choose: 'limited' },
      Hosts: 'a.example, b.example',
    });
    await sees(page, 'b.example');
    const id = page.url().split('/').at(-1);
    const networking = { type: 'limited', allow_package_managers: true };
    await cuttle.beta.environments.update(id, {
      config: { type: 'cloud', networking, packages: { pip: ['a'], npm: ['b'] } },
    });
    await page.reload();
    await act(page, 'Edit', { pip: '' });
    expect((await cuttle.beta.environments.retrieve(id)).config).toMatchObject({
      networking: { ...networking, allowed_hosts: ['a.example', 'b.example'] },
      packages: { pip: [], npm: ['b'] },
    });
    const memory = async () => (await cuttle.beta.environments.retrieve(id)).config.memory_mb;
    await page.reload();
    await act(page, 'Edit', { 'Memory in MB': '256' });
    await sees(page, 'memory_mb');
    await act(page, 'Edit', {});
    expect(await memory()).toBe(256);
    await act(page, 'Edit', { 'Memory in MB': '', npm: '' });
    expect(await memory()).toBeUndefined();

    const agent = await cuttle.agent();
    await go(page, 'Deployments');
    await fill(page, 'New deployment', {
      Name: NAME,
      Agent: { choose: agent.id },
      Environment: { choose: id },
      'First message': 'Report.',
      Runs: { choose: 'other' },
      'Cron expression': '0 9 1 1 *',
      'Budget of a run': '0.29',
    });
    await send(page);
    await button(page, 'Run now').click();
    await sees(row(page, 'Manual'), /^sesn_/);
    await cuttle.beta.agents.update(agent.id, { name: 'reporter' });
    await act(page, 'Edit', { Description: 'Yearly' });
    await button(page, 'Pause').click();
    await sees(page, 'Paused');
    const saved = async () => (await cuttle.beta.deployments.list()).data[0];
    expect(await saved()).toMatchObject({
      description: 'Yearly',
      agent: { version: 1 },
      budget: { max_list_cost: { amount: '29' } },
    });
    await review(page, 'deployment');
    await button(page, 'Move to version 2').click();
    await button(page, 'Resume').click();
    await expect.poll(saved).toMatchObject({ status: 'active', agent: { version: 2 } });
  });

  test('a worker joins with the command that is shown once, and ends when its key is revoked', async () => {
    const page = await open('/workers');
    await act(page, 'New self-hosted environment', { Name: NAME });
    await act(page, 'Connect a worker', { 'Name of its key': 'laptop' });
    await sees(page.getByRole('dialog'), cuttle.url);
    await review(page, 'worker-command');
    const [setUp, ...lines] = (await page.getByRole('dialog').locator('pre').innerText()).split('\n');
    // `npm test` has run the first line already.
    expect(setUp).toBe('node scripts/setup.mjs');
    await takeSecret(page, /cuttle_[\w-]+/);
    const worker = new TestWorker('', '', { wrapper: ['bash', '-c', [`cd '${ROOT}'`, ...lines].join('; ')] });
    onTestFinished(() => worker.destroy());
    await worker.start();
    await page.reload();
    await sees(page, 'Connected');
    await review(page, 'environment-workers');
    await act(page, 'Revoke', {}, row(page, 'laptop'));
    await worker.exited;
    await go(page, 'Workers');
    await page.getByRole('heading', { name: NAME }).waitFor();
    await act(page, 'Remove');
    await sees(page, 'No worker has joined');
  });

  test('a secret goes into a vault and is never shown, and an edit that leaves it empty does not send one', async () => {
    const page = await open('/vaults');
    await act(page, 'New vault', { Name: NAME });
    await act(page, 'Add a credential', {
      Variable: 'BILLING',
      Value: 'canary-1\n',
      Hosts: 'api.example.com',
    });
    await fill(page, 'Add a credential', {
      Kind: { choose: 'mcp_oauth' },
      'URL of the MCP server': 'https://mcp.example.com/',
      'Access token': 'canary-2',
    });
    await page.getByText('Refresh it').click();
    const refresh = {
      'Token endpoint': 'https://id.example.com/',
      'Refresh token': 'canary-3',
      'Client id': 'me',
    };
    for (const [label, value] of Object.entries(refresh)) await page.getByLabel(label).fill(value);
    await review(page, 'credential-new');
    await send(page);

    const edit = async (key: string, fields: object) => {
      const [request] = await Promise.all([
        page.waitForRequest((each) => each.method() === 'POST'),
        act(page, 'Edit', fields, row(page, key)),
      ]);
      const { precondition, ...changed } = request.postDataJSON();
      expect(precondition.type).toBe('updated_at');
      return changed;
    };
    expect(await edit('BILLING', { Label: NAME })).toEqual({ display_name: NAME });
    expect(await edit('mcp.example', { 'Refresh token': 'canary-4\n' })).toEqual({
      auth: { type: 'mcp_oauth', refresh: { refresh_token: 'canary-4' } },
    });
    await sees(row(page, 'BILLING'), NAME);
    expect(await page.content()).not.toContain('canary');
    await review(page, 'vault');
    await act(page, 'Delete', {}, page.locator('.page > header'));
    await sees(page, 'No vaults yet');
    await page.goto('/vaults/gone');
    await sees(page.getByRole('alert'), 'Not found');
    await review(page, 'not-found');
  });

  test('files and skills go up, and a skill comes down again', async () => {
    const page = await open('/files');
    await fill(page, 'Upload a file');
    await page
      .getByLabel('File', { exact: true })
      .setInputFiles({ name: 'R&amp;D é.csv', mimeType: 'text/csv', buffer: Buffer.from('a,b') });
    await send(page);
    await sees(row(page, 'R&amp;D é.csv'), '3 B');
    await review(page, 'files');
    await act(page, 'Delete');
    await sees(page, 'No files yet');

    await go(page, 'Skills');
    const files = {
      'SKILL.md': skillMd('charts'),
      'bin/plot.sh': 'plot',
      '.env': 'KEY=1',
      '.git/config': '',
    };
    await fill(page, 'Upload a skill');
    await page
      .getByLabel('File', { exact: true })
      .setInputFiles({ name: 'charts.zip', mimeType: 'application/zip', buffer: await zipOf(files) });
    await sees(page, 'This one has .env, .git/.');
    await page.getByLabel('From').selectOption('folder');
    await page.getByLabel('Folder', { exact: true }).setInputFiles(folderOf(files));
    const listed = (name: string) => page.getByRole('region', { name }).locator('pre').innerText();
    expect([await listed('To upload'), await listed('Left out')]).toEqual([
      'SKILL.md\nbin/plot.sh',
      '.env\n.git/',
    ]);
    await review(page, 'skill-upload');
    await send(page);
    const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
    expect(download.suggestedFilename()).toBe('charts.zip');
    const zip = readFileSync(await download.path(), 'latin1');
    expect(zip).toContain('charts/bin/plot.sh');
    expect(zip).not.toMatch(/\.env|\.git/);
    await review(page, 'skill');
  });

  test("a memory's changes show as diffs until they are redacted, and an agent's write is not overwritten", async () => {
    const page = await open('/memory');
    await act(page, 'New memory store', { Name: NAME });
    await act(page, 'New memory', { Path: 'notes.md', Content: `${NAME}\nPIN 1234` });
    await go(page, '/notes.md');
    await act(page, 'Edit', { Content: `${NAME}\nNo PIN` });
    const changes = await fill(page, 'Changes', {}, row(page, 'Modified'));
    await sees(changes.locator('.removed'), 'PIN 1234');
    await sees(changes, NAME);
    await page.keyboard.press('Escape');
    await act(page, 'Redact');
    await sees(row(page, 'Created'), 'Redacted');
    await review(page, 'memory');
    await sees(await fill(page, 'Changes'), 'before this one is redacted');
    expect(await page.content()).not.toContain('PIN 1234');
    await page.keyboard.press('Escape');

    await fill(page, 'Edit', { Content: 'Mine' });
    const [memory_store_id, id] = page.url().split('/').slice(-2);
    await cuttle.beta.memoryStores.memories.update(id, { memory_store_id, content: 'Theirs' });
    await button(page, 'Save').click();
    await page.getByRole('alert').waitFor();
    expect((await cuttle.beta.memoryStores.memories.retrieve(id, { memory_store_id })).content).toBe(
      'Theirs',
    );
  });

  test('a store that has a name of spaces can be opened, and an edit keeps the line endings of its memory', async () => {
    const { memoryStores } = cuttle.beta;
    const { id: memory_store_id } = await memoryStores.create({ name: 'Blank' });
    query(cuttle, `update memory_stores set body = replace(body, '"Blank"', '"   "')`);
    const { id } = await memoryStores.memories.create(memory_store_id, {
      path: '/dos.txt',
      content: 'a\r\nb\r\n',
    });
    const page = await open('/memory');
    await go(page, memory_store_id);
    await go(page, '/dos.txt');
    await act(page, 'Edit', { Content: 'a!\nb\n' });
    expect((await memoryStores.memories.retrieve(id, { memory_store_id })).content).toBe('a!\r\nb\r\n');
  });

  test('a delivery shows its attempts, and is sent again under a rotated secret', async () => {
    const receiver = await upstream(
      (_, response) => void response.writeHead(receiver.received.length === 1 ? 503 : 200).end(),
    );
    const page = await open('/webhooks');
    const dialog = await fill(page, 'New endpoint', { URL: receiver.url, Description: NAME });
    await dialog.getByLabel('vault.created').check();
    await send(page);
    const first = await takeSecret(page, /whsec_\S+/);
    await cuttle.vault();
    await expect.poll(() => receiver.received.length).toBe(1);
    await sees(row(page, receiver.url), NAME);
    await go(page, receiver.url);
    await page.getByLabel('Status').selectOption('Failing or failed');
    await sees(row(page, 'vault.created'), 'Failing');
    await sees(page.locator('.page > header'), 'Failing');
    await sees(await fill(page, 'Details'), /503/);
    await page.keyboard.press('Escape');
    await review(page, 'webhook');

    await act(page, 'Rotate the secret');
    const key = await takeSecret(page, /whsec_\S+/);
    expect(key).not.toBe(first);
    await button(page, 'Redeliver').click();
    await sees(page, 'No failing deliveries');
    const { data } = await cuttle.client.get(
      `/v1/webhook_endpoints/${page.url().split('/').at(-1)}/deliveries`,
    );
    expect(data).toMatchObject([{ status: 'succeeded', next_attempt_at: null }]);
    expect(receiver.received).toHaveLength(2);
    const unwrap = ({ body, headers }) => cuttle.beta.webhooks.unwrap(String(body), { headers, key });
    await expect.poll(() => unwrap(receiver.received.at(-1)).data.type).toBe('vault.created');
  });

  test('a read-only key is offered no change, and a member no keys', async () => {
    const admin = await open('/keys');
    await act(admin, 'New key', { Name: NAME, Role: { choose: 'read_only' } });
    const key = await takeSecret(admin, /cuttle_[\w-]+/);
    await sees(row(admin, NAME), 'Read-only');
    await sees(admin, `claude mcp add --transport http cuttle '${cuttle.url}/mcp'`);
    await admin.getByRole('tab', { name: 'VS Code' }).click();
    await sees(admin, `"url": "${cuttle.url}/mcp"`);
    await review(admin, 'keys');

    const agent = await cuttle.agent([], { name: 'watched' });
    const reader = await open(`/agents/${agent.id}`, key);
    await sees(reader, 'Definition');
    expect(await reader.locator('main .button:not(.icon)').allInnerTexts()).toEqual([
      expect.stringContaining('Sessions'),
    ]);

    const { id } = await cuttle.beta.environments.create({ name: 'office', config: { type: 'self_hosted' } });
    const member = await open(`/environments/${id}`, (await cuttle.newKey()).key);
    await sees(member, 'Ask an admin');
    expect(await member.locator('main .button:not(.icon)').allInnerTexts()).toEqual([
      'Edit',
      'Archive',
      'Delete',
    ]);
    expect(await member.getByText('Keys', { exact: true }).count()).toBe(0);
  });
});
