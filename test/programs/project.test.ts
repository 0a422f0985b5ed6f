import { expect, test } from 'vitest';
import { reachingMirrors } from '../packages/mirrors.js';
import { ownDeployment } from '../support/deployment.js';
import { gitHost } from '../support/git.js';
import { commitProject, PROJECT } from '../support/project.js';
import { HOST } from '../support/upstream.js';

test('a real project goes through install, failing test, edit, passing test, rebase and push', async () => {
  const app = (await gitHost({ tls: false })).repository('team/app', 'the-token');
  commitProject(app.folder);
  app.git('branch', 'topic');
  app.git('rm', 'CODE_OF_CONDUCT.md');
  app.commit('Remove a file');

  const mirrors = reachingMirrors();
  const cuttle = await ownDeployment({
    env: { ...mirrors, CUTTLE_ALLOW_PRIVATE_HOSTS: `${mirrors.CUTTLE_ALLOW_PRIVATE_HOSTS},${HOST}` },
  });
  const { bash, call } = await cuttle.workbench(
    {},
    {
      resources: [{ ...app.resource, mount_path: '/workspace', checkout: { type: 'branch', name: 'topic' } }],
      networking: { type: 'limited', allow_package_managers: true },
    },
  );
  expect(Number((await bash('git ls-files | wc -l')).text)).toBeGreaterThan(2000);
  expect(await bash(`${PROJECT.install} && ls node_modules`)).toMatchObject({
    text: expect.stringContaining('tslib'),
  });
  expect(await bash(PROJECT.test)).toMatchObject({ isError: true, text: expect.stringContaining('6 == 3') });
  expect(await call('edit', PROJECT.fix)).toMatchObject({ isError: false });
  expect(await bash(PROJECT.test)).toMatchObject({ isError: false });
  const pushed = await bash('git commit -qam "Fix count" && git rebase -q origin/main && git push -q');
  expect(pushed).toMatchObject({ isError: false });

  expect(app.git('log', '--format=%s', 'topic')).toBe('Fix count\nRemove a file\nProject\nfirst');
  expect(app.git('diff', '--name-only', 'main', 'topic')).toBe(PROJECT.fix.file_path);
});
