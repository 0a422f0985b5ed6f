import { execFile } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { hasSdk, PYTHON } from '../../scripts/sdks.mjs';
import { useDeployment } from '../support/deployment.js';
import { ROOT } from '../support/server.js';
import { folderOf } from '../support/skills.js';
import { review, signOut, skipBrowser, useBrowser } from './browser.js';

const run = promisify(execFile);
const cuttle = useDeployment({ env: { CUTTLE_MODEL_API_KEY: undefined } });

describe.skipIf(skipBrowser)('in a browser', () => {
  const { visitor } = useBrowser(cuttle);

  test('the printed link leads from an empty server to a working agent, and the code beside it runs', async () => {
    const link = /http\S+\/sign-in#\S+/.exec(cuttle.server.stdout)[0];
    const page = await visitor();
    await page.goto(link);
    await page.getByLabel('Task').fill('A "quoted" \\ task, `not` code.\n$ echo $((6 * 7))');
    await review(page, 'first-run');
    await page.getByLabel('Model').fill('claude-sonnet-5-6');
    await page.getByText('not set up for claude-sonnet-5-6. Set CUTTLE_MODEL_API_KEY').waitFor();
    await page.getByLabel('Model').fill('scripted');
    const code = () => page.getByRole('region', { name: 'The same in code' }).locator('pre').innerText();
    const folder = folderOf();
    symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
    const saved = async (program: string) => {
      const text = await code();
      const [, name] = /Save this as (\S+), and run/.exec(text);
      return (model: string) => {
        writeFileSync(join(folder, name), text.replace('"scripted"', JSON.stringify(model)));
        return run(program, [name], { cwd: folder, env: { CUTTLE_API_KEY: cuttle.key } });
      };
    };
    const programs = [await saved(process.execPath)];
    await page.getByRole('tab', { name: 'Python' }).click();
    if (hasSdk('python') || process.env.CI) programs.push(await saved(PYTHON));

    await page.getByRole('button', { name: 'Run the agent' }).click();
    await page.getByText('42', { exact: true }).first().waitFor();
    for (const runWith of programs) {
      expect((await runWith('scripted')).stdout).toMatch(/sandbox answered:\W+n\W+n(' \+\s+')?42/);
      await expect(runWith('claude-sonnet-5-6')).rejects.toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/CUTTLE_MODEL_API_KEY.*The turn stopped/s),
      });
    }

    const readable = await page.evaluate(() =>
      JSON.stringify([document.cookie, localStorage, sessionStorage]),
    );
    const [cookie] = await page.context().cookies();
    expect(cookie).toMatchObject({ httpOnly: true, sameSite: 'Strict' });
    for (const secret of [cuttle.key, cookie.value]) expect(readable).not.toContain(secret);

    await signOut(page);
    await page.getByLabel('API key').waitFor();
    await page.goto(link);
    await page.getByText('has been used').waitFor();
    await review(page, 'sign-in');
    await page.getByLabel('API key').fill(cuttle.key);
    await page.keyboard.press('Enter');
    await page.getByRole('table', { name: 'Sessions' }).waitFor();
  });
});

const as = (key) => ({ headers: { authorization: `Bearer ${key}` } });
const newToken = async (key) =>
  new URL((await cuttle.raw('POST', '/v1/sign_in_links', as(key))).body.url).hash.slice(1);

async function signIn(key = cuttle.key) {
  const { headers, body } = await cuttle.raw('POST', '/v1/sign_in', as(await newToken(key)));
  return { cookie: headers.get('set-cookie').split(';')[0], 'x-cuttle-proof': body.proof };
}

async function statusWith(headers, method = 'GET', path = '/v1/agents') {
  return (await cuttle.raw(method, path, { headers: { authorization: '', ...headers } })).status;
}

test('a link is repeated only to the key that asked for it', async () => {
  const ask = (key) =>
    cuttle.raw('POST', '/v1/sign_in_links', { headers: { ...as(key).headers, 'idempotency-key': 'link' } });
  const [first, second] = await Promise.all([cuttle.newKey(), cuttle.newKey()]);
  const { url } = (await ask(first.key)).body;
  expect((await ask(second.key)).body.error.details.error_code).toBe('idempotency_key_reused');
  expect((await ask(first.key)).body.url).toBe(url);
});

test('a sign-in needs its cookie and its proof, and no part of it is a key or a link', async () => {
  const [own, other] = [await signIn(), await signIn()];
  const { cookie, 'x-cuttle-proof': proof } = own;
  expect(await statusWith(own)).toBe(200);
  for (const headers of [
    { cookie },
    { 'x-cuttle-proof': proof },
    { ...other, cookie },
    as(proof).headers,
    as(await newToken(cuttle.key)).headers,
  ])
    expect(await statusWith(headers)).toBe(401);
  expect(await statusWith(as(cuttle.key).headers, 'POST', '/v1/sign_in')).toBe(401);
  await statusWith(own, 'DELETE', '/v1/sign_in');
  expect([await statusWith(own), await statusWith(other)]).toEqual([401, 200]);
});

test('of several that race for one link, one gets in', async () => {
  const { headers } = as(await newToken(cuttle.key));
  const statuses = await Promise.all([1, 2, 3].map(() => statusWith(headers, 'POST', '/v1/sign_in')));
  expect(statuses.sort()).toEqual([200, 401, 401]);
});

test("a sign-in has its key's rights, and ends with it", async () => {
  const { key, id } = await cuttle.newKey({ role: 'read_only' });
  const [reader, admin] = [await signIn(key), await signIn()];
  expect([await statusWith(reader), await statusWith(reader, 'POST')]).toEqual([200, 403]);
  await cuttle.client.delete(`/v1/api_keys/${id}`);
  expect(await statusWith(reader)).toBe(401);

  await cuttle.server.stop();
  cuttle.server.options.env.CUTTLE_API_KEY = 'another-admin-key';
  await cuttle.server.start();
  expect(await statusWith(admin)).toBe(401);
});

test('only the console’s own files are served, under a strict policy', async () => {
  const get = (path, accept = '*/*') => fetch(cuttle.url + path, { headers: { accept } });
  const policy = (await get('/sessions/any', 'text/html')).headers.get('content-security-policy');
  expect(policy).toContain("default-src 'none'");
  expect(policy).not.toMatch(/unsafe|\*|http/);
  const others = [
    get('/assets/missing.js'),
    get('/assets/..%2f..%2fcli.js'),
    get('/v1/nothing', 'text/html'),
  ];
  expect((await Promise.all(others)).map(({ status }) => status)).toEqual([404, 401, 401]);
});
