import { expect, test } from 'vitest';
import { all, ofType } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { gitHost, tokenOf } from '../support/git.js';
import { noSandboxes, soleSandbox } from '../support/sandboxes.js';
import { REACHING, UNLISTED_HOST } from '../support/upstream.js';

const cuttle = useDeployment({ env: REACHING });
const CLOSED = { type: 'limited', allowed_hosts: [] };

const mounting = (...resources) => cuttle.workbench({}, { resources });
const errorsOf = async (conversation) =>
  ofType(await conversation.history(), 'session.error').map(({ error }) => error);

test.for(['', '.git', '.git/'])(
  'a URL that ends in "%s" is cloned, and plain pull and push work',
  async (ending) => {
    const app = (await gitHost()).repository('team/app', 'the-token');
    app.commit('second');
    const { bash } = await mounting({ ...app.resource, url: app.url + ending });
    expect((await bash('cd app && cat README && echo && git log --oneline | wc -l')).text).toBe('second\n2');

    app.commit('third');
    expect((await bash('git pull -q && cat README')).text).toBe('third');
    const pushed = await bash(
      'head -c 5M /dev/urandom > big && git add . && git commit -qm Big && git push -q',
    );
    expect(pushed).toMatchObject({ isError: false });
    await bash('git switch -qc topic && git commit -qm Topic --allow-empty && git push -q');
    expect(app.git('log', '--format=%s', 'topic')).toBe('Topic\nBig\nthird\nsecond\nfirst');
  },
);

test('nothing is cloned until a call needs the sandbox, and the model is told where it will be', async () => {
  const host = await gitHost();
  const { resource, url } = host.repository('team/app');
  const { run, conversation } = await mounting({ ...resource, mount_path: '/workspace/a folder' });
  await run();
  expect(host.received).toEqual([]);
  expect(JSON.stringify(conversation.requests()[0].system)).toMatch(
    new RegExp(`/workspace/a folder.*${url}|${url}.*/workspace/a folder`),
  );
});

test('a branch or a commit is checked out, at the path that is named', async () => {
  const app = (await gitHost()).repository('team/app', 'the-token');
  app.git('switch', '-c', "it's/$new");
  app.commit('on the branch');
  app.git('switch', 'main');
  app.commit('latest');
  const { bash } = await mounting(
    { ...app.resource, mount_path: "/workspace/it's $here", checkout: { type: 'branch', name: "it's/$new" } },
    { ...app.resource, mount_path: 'old', checkout: { type: 'commit', sha: app.first } },
  );
  expect((await bash('grep -r . --include README | sort')).text).toBe(
    "it's $here/README:on the branch\nold/README:first",
  );
});

test('the token goes to that repository only', async () => {
  const host = await gitHost();
  const [app, sibling] = ['team/app', 'team/app2'].map((name) => host.repository(name, 'the-token'));
  const { bash } = await mounting(app.resource);
  await bash('true');
  host.received.length = 0;

  expect((await bash(`git ls-remote ${sibling.url}`)).isError).toBe(true);
  for (const path of ['', '/team/app', '/team/app/../app2/info/refs', '/team/app/info/lfs/%2e%2e/%2e%2e/x'])
    await bash(`curl -s --path-as-is ${host.url}${path}`);
  expect(host.received.map(tokenOf)).toEqual(Array(5).fill(undefined));
});

test('a limited environment opens the repository, and nothing else on its host', async () => {
  const host = await gitHost();
  const [app, open] = [host.repository('team/app', 'the-token'), host.repository('team/open')];
  const { bash } = await cuttle.workbench({}, { resources: [app.resource], networking: CLOSED });
  expect((await bash('git -C app pull')).text).toBe('Already up to date.');
  expect((await bash(`git ls-remote ${open.url}`)).text).toContain('network policy');
});

test('a rotated token is used from the next request, and is never shown', async () => {
  const host = await gitHost();
  const app = host.repository('team/app', 'old-token');
  const { bash, conversation } = await mounting(app.resource);
  const { resources } = cuttle.beta.sessions;
  const [resource] = await all(resources.list(conversation.id));
  expect(resource).toMatchObject({ type: 'github_repository', url: app.url, mount_path: '/workspace/app' });
  await bash('cd app');

  host.tokens.set('team/app', 'new-token');
  expect((await bash('git pull')).isError).toBe(true);
  const session_id = conversation.id;
  const rotated = await resources.update(resource.id, { session_id, authorization_token: 'new-token' });
  expect((await bash('git pull')).text).toBe('Already up to date.');
  expect(rotated).toEqual({ ...resource, updated_at: expect.any(String) });
  expect((await conversation.retrieve()).resources).toEqual([rotated]);
  await expectRefusal(resources.delete(resource.id, { session_id }), 400, 'cannot be removed');
});

test('each failure to clone is an event of its kind, and the session goes on with the rest', async () => {
  const host = await gitHost();
  const unlisted = await gitHost({ host: UNLISTED_HOST });
  const { resource } = host.repository('team/app', 'the-token');
  host.repository('team/other', 'the-other-token');
  const failures = [
    ['repository_authentication_error', { authorization_token: 'wrong' }],
    ['repository_authentication_error', { authorization_token: null }],
    ['repository_forbidden_error', { authorization_token: 'the-other-token' }],
    ['repository_not_found_error', { url: `${host.url}/team/missing` }],
    ['repository_checkout_error', { checkout: { type: 'branch', name: 'missing' } }],
    ['repository_checkout_error', { checkout: { type: 'commit', sha: 'a'.repeat(40) } }],
    ['repository_clone_error', { url: unlisted.repository('team/app').url }],
  ];
  const good = host.repository('team/good').resource;
  for (const [type, change] of failures) {
    const bad = { ...resource, ...change, mount_path: 'bad' };
    const { bash, conversation } = await mounting(bad, good);
    const { content } = await bash('echo */README');
    expect(content.map(({ text }) => text)).toEqual([
      'good/README',
      expect.stringContaining('could not be cloned'),
    ]);
    expect(await errorsOf(conversation)).toMatchObject([{ type, repository_url: bad.url }]);
  }
  expect(unlisted.received).toEqual([]);
});

test('a clone that failed is tried again once its token is put right', async () => {
  const { resource } = (await gitHost()).repository('team/app', 'the-token');
  const { bash, conversation } = await mounting({ ...resource, authorization_token: 'wrong' });
  expect((await bash('cat app/README')).isError).toBe(true);
  const [{ id }] = (await conversation.retrieve()).resources;
  await cuttle.beta.sessions.resources.update(id, {
    session_id: conversation.id,
    authorization_token: 'the-token',
  });
  expect((await bash('cat app/README')).content).toEqual([{ type: 'text', text: 'first' }]);
});

test('a new sandbox has the work of the last, and does not clone again', async () => {
  const own = await ownDeployment({ env: REACHING });
  const host = await gitHost();
  const app = host.repository('team/app', 'the-token');
  const { bash, conversation } = await own.workbench({}, { resources: [app.resource] });
  await bash('cd app && git commit -qm Unpushed --allow-empty');
  (await soleSandbox(own.server)).kill();
  await noSandboxes(own.server);

  host.received.length = 0;
  await bash('cd app');
  expect(host.received).toEqual([]);
  await bash('git push');
  expect(app.git('log', '--format=%s')).toBe('Unpushed\nfirst');
  expect(await errorsOf(conversation)).toEqual([]);
});

test.for([
  ['url', { url: 'git@github.com:team/app.git' }],
  ['url', { url: 'https://token@github.com/team/app' }],
  ['url', { url: 'https://github.com' }],
  ['url', { url: 'http://github.com/team/app' }],
  ['checkout.name', { checkout: { type: 'branch', name: '--upload-pack=x' } }],
  ['checkout.sha', { checkout: { type: 'commit', sha: 'HEAD; ls' } }],
  ['mount_path', { mount_path: '/workspace/../usr' }],
])('a bad %s is refused', async ([field, change]) => {
  const resource = { type: 'github_repository', url: 'https://github.com/team/app', ...change };
  await expectRefusal(mounting(resource), 400, field);
});
