import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { cli } from '../support/cli.js';
import { useDeployment } from '../support/deployment.js';
import { gitHost } from '../support/git.js';
import { ROOT } from '../support/server.js';
import { REACHING } from '../support/upstream.js';

/** A guide's first block of code in this language. */
function blockOf(guide, language) {
  const page = readFileSync(join(ROOT, 'docs/guides', guide), 'utf8');
  return new MarkdownIt().parse(page, {}).find(({ type, info }) => type === 'fence' && info === language)
    .content;
}

// The server runs under the limits that the guide to production suggests.
const cuttle = useDeployment({ env: REACHING, config: parse(blockOf('production.md', 'yaml')) });

async function applyFileOf(guide) {
  const file = join(cuttle.server.folder, `${guide}.yaml`);
  writeFileSync(file, blockOf(guide, 'yaml'));
  const { stdout } = await cli(
    { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key },
    'apply',
    '-f',
    file,
    '--json',
  );
  return JSON.parse(stdout);
}

test('the file in the guide to moving creates its environment and agent', async () => {
  expect(await applyFileOf('from-hosted.md')).toMatchObject([
    { type: 'environment', action: 'create' },
    { type: 'agent', action: 'create' },
  ]);
});

test("the coding agent's file and program clone a repository, set it up, and push a branch", async () => {
  const app = (await gitHost()).repository('owner/app', 'the-token');
  const files = {
    'package.json': JSON.stringify({ name: 'app', scripts: { postinstall: 'echo installed > proof' } }),
    'package-lock.json': JSON.stringify({
      name: 'app',
      lockfileVersion: 3,
      packages: { '': { name: 'app' } },
    }),
    '.npmrc': 'offline=true\naudit=false\nupdate-notifier=false\n',
  };
  for (const [name, text] of Object.entries(files))
    writeFileSync(join(app.git('rev-parse', '--show-toplevel'), name), text);
  app.commit('second');
  const command = 'cd app && git switch -c fix && git add proof && git commit -m Fix && git push origin fix';
  cuttle.scripts.set('', [{ calls: [{ name: 'bash', input: { command } }] }]);

  const [environment, agent] = await applyFileOf('coding-agent.md');
  const program = blockOf('coding-agent.md', 'ts')
    .replace('http://127.0.0.1:4747', cuttle.url)
    .replace('https://github.com/owner/app', app.url);
  const env = {
    CUTTLE_API_KEY: cuttle.key,
    CUTTLE_REPO_TOKEN: 'the-token',
    AGENT_ID: agent.id,
    ENVIRONMENT_ID: environment.id,
  };
  const printed = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
    cwd: ROOT,
    env,
  });

  expect(printed).toEqual({ stdout: 'end_turn\n', stderr: '' });
  expect(app.git('show', 'fix:proof')).toBe('installed');
});
