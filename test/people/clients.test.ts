// Signing in with the provider from the console, in Chromium, and from the command line.

import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Command, newFolder } from '../cli/command.js';
import { review, skipBrowser, useBrowser } from '../console/browser.js';
import { clientFor } from '../support/client.js';
import { expectRefusal } from '../support/deployment.js';
import { useTeam } from './provider.js';

const { provider, cuttle, attempt, signIn, identityOf } = useTeam();

async function run(cwd: string, args: string[], env = {}) {
  const command = new Command(args, { cwd, env });
  return { code: await command.exited, text: command.stdout + command.stderr };
}

test('an admin lists, removes and restores people from the command line', async () => {
  const person = await signIn('listed', ['research'], { email: 'listed@example.com', email_verified: true });
  const asAdmin = (...args) =>
    run(newFolder(), ['people', ...args], { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key });
  expect((await asAdmin()).text).toContain('listed\tlisted@example.com\tResearch (member)');
  await asAdmin('remove', 'listed@example.com', '--yes');
  await expectRefusal(identityOf(person), 401, 'revoked');
  await asAdmin('restore', 'listed');
  await signIn('listed', ['research']);
});

test('a removal names the keys that the person may still know', async () => {
  const person = await signIn('sharer', ['operators']);
  const shared = await person.newKey({ personal: false, role: 'admin' });
  const client = clientFor(cuttle.url, shared.key);
  const { id } = await client.beta.environments.create({ name: 'e', config: { type: 'self_hosted' } });
  const worker = await client.post(`/v1/environments/${id}/keys`);
  await Promise.all([person.newKey(), cuttle.newKey()]);
  const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key };
  const { text } = await run(newFolder(), ['people', 'remove', 'sharer', '--yes'], env);
  expect(text.match(/apikey_\w+/g)).toEqual([worker.id, shared.id]);
});

test('`cuttle login` gives no server the code that another showed', async () => {
  const { response } = await attempt('relayed', ['staff']);
  const login = new Command(['login', cuttle.url], { cwd: newFolder(), inTerminal: true });
  await login.shows('paste the code');
  login.press(`https://cuttle.test?${response}\r`);
  expect(await login.exited).toBe(4);
  expect(login.stdout).toContain('This code is for https://cuttle.test, so it was not sent');
});

test("an admin sets a person's limit from the command line", async () => {
  await signIn('limited', ['research']);
  const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key };
  const args = ['limits', 'set', '5', '--person', 'limited', '--workspace', 'Research'];
  expect((await run(newFolder(), args, env)).text).toContain('for the person "limited" is $5');
});

describe.skipIf(skipBrowser)('in a browser', () => {
  const { visitor, open } = useBrowser(cuttle);
  const button = (within, name) => within.getByRole('button', { name, exact: true });

  async function enterAs(page, subject: string, groups: string[]) {
    provider.accounts.set(subject, { name: subject, groups });
    await page.getByLabel('Account').fill(subject);
    await page.keyboard.press('Enter');
  }

  test('`cuttle login` takes a code from a browser elsewhere, and its key goes to that server alone', async () => {
    const [home, page] = [newFolder(), await visitor([provider.url])];
    const login = new Command(['login', cuttle.url, '--workspace', 'Research'], {
      cwd: home,
      inTerminal: true,
    });
    await login.shows('paste the code');
    await page.goto(/http\S+/.exec(login.stdout)[0]);
    await enterAs(page, 'remote', ['staff', 'research']);
    const code = await page.getByLabel('Code', { exact: true }).inputValue();
    await review(page, 'sign-in-code');
    login.press(`${code}\r`);
    expect(await login.exited, login.stdout).toBe(0);
    expect(login.stdout).toContain('Workspace: Research, as member');

    const file = join(home, '.config/cuttle/logins.json');
    expect(statSync(file).mode & 0o777).toBe(0o600);
    await run(home, ['switch', 'default']);
    const [who, made, elsewhere] = await Promise.all([
      run(home, ['whoami']),
      run(home, ['keys', 'create', 'laptop', '--expires-in', '7', '--json']),
      run(home, ['whoami'], { CUTTLE_URL: provider.url }),
    ]);
    expect(who.text).toMatch(/^remote .*\nWorkspace: default/);
    expect(JSON.parse(made.text)).toMatchObject({
      owner: { name: 'remote' },
      expires_at: expect.any(String),
    });
    expect(elsewhere).toEqual({ code: 4, text: expect.stringContaining('Set CUTTLE_API_KEY') });

    const key = JSON.parse(readFileSync(file, 'utf8')).keys[cuttle.url];
    await identityOf({ key });
    expect((await run(home, ['logout'])).code).toBe(0);
    expect(readFileSync(file, 'utf8')).not.toContain(key);
    await expectRefusal(identityOf({ key }), 401, 'revoked');
  });

  test('a person signs in, makes a key, switches workspace, and is removed and let back', async () => {
    const [page, name] = [await visitor([provider.url]), '<b>member'];
    await page.goto('/keys');
    await button(page, 'Sign in with Example').waitFor();
    await review(page, 'sign-in-provider');
    await button(page, 'Sign in with Example').click();
    const callback = page.waitForRequest(/sign-in\/callback/);
    await enterAs(page, name, ['readers', 'research']);
    await button(page, 'New key').click();
    await page.getByLabel('Name').fill('own');
    await page.getByLabel('Expires').selectOption('30');
    await button(page, 'Create').click();
    await button(page, 'Done').click();
    await page.getByRole('row', { name: /^own Read-only <b>member/ }).waitFor();
    await review(page, 'own-keys');
    await page.getByLabel('Your workspace').selectOption('Research');
    await page.getByRole('navigation').getByText('Member', { exact: true }).waitFor();

    const other = await visitor([provider.url]);
    await other.goto((await callback).url());
    await other.getByText('was not begun in this tab').waitFor();

    await (await signIn('lead', ['operators'])).newKey({ name: 'nightly', personal: false });
    const admin = await open('/workspaces');
    await button(admin, 'New workspace').click();
    await admin.getByLabel('Name').fill('Support');
    await button(admin, 'Create').click();
    await button(admin.getByRole('row', { name: /Support/ }), 'Set').click();
    await admin.getByLabel('Dollars a month').fill('500');
    await button(admin, 'Save').click();
    await admin.getByRole('row', { name: /Support.* of \$500/ }).waitFor();
    await review(admin, 'workspaces');
    await admin.getByRole('link', { name: 'Usage' }).click();
    await button(admin, 'Set a limit').click();
    await admin
      .getByRole('dialog')
      .getByRole('combobox')
      .selectOption({ label: `The person ${name}` });
    await admin.getByLabel('Dollars a month').fill('7');
    await button(admin, 'Save').click();
    await admin.getByRole('row', { name: /The person "<b>member".*\$7/ }).waitFor();
    await admin.getByRole('link', { name: 'People' }).click();
    const row = admin.getByRole('row', { name });
    await row.waitFor();
    await review(admin, 'people');
    await button(admin.getByRole('row', { name: /^lead/ }), 'Remove').click();
    await admin.getByText('on the Keys page: nightly.').waitFor();
    await admin.keyboard.press('Escape');
    await button(row, 'Remove').click();
    await button(admin.getByRole('dialog'), 'Remove').click();
    await row.waitFor({ state: 'detached' });

    await page.reload();
    await button(page, 'Sign in with Example').click();
    await page.getByText('was removed from this server').waitFor();
    await admin.getByLabel('Show removed').check();
    await button(row, 'Let back in').click();
    await button(row, 'Remove').waitFor();
    await button(page, 'Sign in with Example').click();
    await button(page, 'Sign out').click();
    await button(page, 'Sign in with Example').waitFor();
    expect(JSON.stringify(await cuttle.client.get('/v1/api_keys'))).not.toContain(name);
  });
});
