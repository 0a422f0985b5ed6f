// A host with no git: the programs under test see /dev/null in its place, which cannot be run.

import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { environmentOf, sessionIn } from '../packages/sessions.js';
import { useDeployment } from '../support/deployment.js';
import { gitHost } from '../support/git.js';
import { isRoot, ON_HOST, ROOT } from '../support/server.js';
import { REACHING } from '../support/upstream.js';

const skip = !isRoot && !process.env.CI;
const gits = ['/usr/bin/git', '/usr/local/bin/git'].filter((path) => existsSync(path));
const hide = `${gits.map((path) => `mount --bind /dev/null ${path} && `).join('')}exec "$@"`;
const wrapper = skip ? [] : ['unshare', '--mount', 'sh', '-c', hide, 'sh'];
const cuttle = useDeployment({ wrapper, env: { ...REACHING, ...ON_HOST } });

test.skipIf(skip)('the doctor says that there is no git (needs root)', async () => {
  const [program, ...args] = [...wrapper, process.execPath, join(ROOT, 'dist/cli.js'), 'doctor', '--json'];
  const env = { PATH: process.env.PATH, HOME: cuttle.server.folder, CUTTLE_MODEL_BASE_URL: cuttle.model.url };
  const checks = JSON.parse(
    await new Promise((resolve) => execFile(program, args, { env }, (_, out) => resolve(out))),
  );
  expect(checks.find(({ name }) => name === 'sandbox')).toMatchObject({
    status: 'failed',
    detail: expect.stringContaining('no git'),
    fix: expect.stringContaining('install git'),
  });
});

test.skipIf(skip)('the model is promised no clone, and hears that it failed (needs root)', async () => {
  const { resource } = (await gitHost()).repository('acme/app');
  const session = await sessionIn(cuttle, await environmentOf(cuttle, {}), { resources: [resource] });
  await session.run('true');
  expect(JSON.stringify(session.conversation.requests()[0].system)).toMatch(
    /tries to clone.*there is no git/,
  );
  expect(session.toldModel()).toMatch(/could not be cloned.*git/);
});
