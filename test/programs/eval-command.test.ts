import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Command } from '../cli/command.js';
import { useCommandLine } from '../cli/command-line.js';
import { bash, forever, gate } from '../support/conversation.js';
import { variantOf } from '../support/evals.js';
import { gitHost } from '../support/git.js';
import { ROOT } from '../support/server.js';
import { REACHING } from '../support/upstream.js';

const { cuttle, folder, run, json, file } = useCommandLine({ env: REACHING });
const read = (path) => parse(readFileSync(join(ROOT, path), 'utf8'));
const textOf = (content) =>
  typeof content === 'string'
    ? content
    : content.map((block) => block.text ?? textOf(block.content ?? '')).join('');
const environment = 'offline';

beforeAll(async () => {
  const networking = { type: 'limited', allowed_hosts: [] };
  await cuttle.beta.environments.create({ name: environment, config: { type: 'cloud', networking } });
});

test('the starter set is passed by its solutions, and failed by doing nothing', async () => {
  const starter = read('examples/evals/starter.yaml');
  const solutions = read('test/evals/solutions/starter.yaml');
  const solver = ({ messages }) => {
    const said = messages.filter(({ role }) => role === 'user').map(({ content }) => textOf(content));
    const prompts = ({ prompt }) => [prompt].flat();
    const task = starter.cases.find((each) => said[0].includes(prompts(each)[0]));
    const left = prompts(task).length - said.length;
    if (left > 0) return { text: 'OK' };
    return left === 0 ? { calls: [bash(solutions[task.name].solution)] } : { text: said.at(-1) || 'Done.' };
  };
  const variants = [await variantOf(cuttle, 'solves', solver), await variantOf(cuttle, 'idles', [])];
  const path = file('starter.json', { ...starter, environment, variants });
  const { cases, comparisons } = await json('eval', path, '--repeat', '1');
  expect(cases).toMatchObject(
    starter.cases.map(({ name }) => ({ name, variants: [{ passed: 1 }, { failed: 1 }] })),
  );
  expect(comparisons[0].summary).not.toContain('within the noise');
});

test('a CI job on a repository folder outlasts a crash of the server, and logs plain lines', async () => {
  mkdirSync(join(folder, 'shop/checks'), { recursive: true });
  file('shop/total.sh', 'echo $(($1 - $2))');
  file('shop/checks/test.sh', 'test "$(bash total.sh 2 3)" = 5');
  execFileSync('git', ['init', '-q', join(folder, 'shop')]);
  const [asked, mayGoOn] = [gate(), gate()];
  const fixes = await variantOf(cuttle, 'fixes', async ({ messages }) => {
    asked.open();
    await mayGoOn.opened;
    return messages.length === 1 ? { calls: [bash("sed -i 's/ - / + /' total.sh")] } : { text: 'Fixed.' };
  });
  const path = file('shop/evals.json', {
    environment,
    variants: [fixes, await variantOf(cuttle, 'idles', [])],
    cases: [{ name: 'total', prompt: 'Fix it.', folder: '.', check_folder: 'checks', check: 'bash test.sh' }],
  });
  const job = new Command(['eval', path], { env: { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key } });
  await asked.opened;
  await expect.poll(() => job.stderr).toContain('= 2 runs');
  await cuttle.server.stop('SIGKILL');
  await expect.poll(() => job.stderr).toContain('The server is away.');
  await cuttle.server.start();
  mayGoOn.open();
  expect(await job.exited, job.stderr).toBe(0);
  expect(job.stdout).toMatch(/^fixes +1\/1 .*\nidles +0\/1 /m);
  expect(job.stdout + job.stderr).not.toMatch(/[^\P{Cc}\n]/u);
});

test('an eval that was detached goes on until it is canceled', async () => {
  const path = file('endless.json', {
    environment,
    max_steps: 10_000,
    variants: [await variantOf(cuttle, 'v', forever)],
    cases: [{ name: 'c', prompt: 'Go.', check: 'true' }],
  });
  const id = (await run('eval', path, '--detach')).stdout.trim();
  expect((await json('evals', 'show', id)).status).toBe('running');
  expect((await run('evals', 'cancel', 'last')).stderr).toBe(`Canceled the eval ${id}.\n`);
  expect(await run('evals', 'show', id, '--follow')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('endless: canceled'),
  });
});

test('a repository is cloned at its ref with the token, and one that is missing leaves runs unjudged', async () => {
  const app = (await gitHost()).repository('team/app', 'the-token');
  app.git('tag', 'v1');
  app.commit('second');
  const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key, CUTTLE_REPO_TOKEN: 'the-token' };
  const variants = [
    await variantOf(cuttle, 'idles', []),
    await variantOf(cuttle, 'looks', [{ calls: [bash('ls')] }]),
  ];
  const start = (name, repository, check) => {
    const cases = [{ name, prompt: 'Go.', repository, check }];
    return new Command(['eval', file(`${name}.json`, { environment, variants, cases }), '--threshold', '1'], {
      env,
    });
  };
  const tagged = start('tagged', { url: app.url, ref: 'v1' }, 'grep first app/README');
  const missing = start('missing', `${app.url}2`, 'true');
  expect(await tagged.exited, tagged.stdout + tagged.stderr).toBe(0);
  expect(await missing.exited, missing.stdout + missing.stderr).toBe(1);
  expect(missing.stdout).toMatch(/2 unjudged.*could not be cloned/s);
});
