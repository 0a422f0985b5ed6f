// Git in a sandbox, as in a full clone: history, submodules, LFS and the author.

import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { forkOf, obey, run } from '../forks/forking.js';
import { environmentOf, sessionIn } from '../packages/sessions.js';
import { ofType } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { divergedRepository, gitHost, tokenOf } from '../support/git.js';
import { lfsServer } from '../support/git-lfs.js';
import { REACHING_BY_NAME } from '../support/upstream.js';

const cuttle = useDeployment({ env: REACHING_BY_NAME });
const networking = { type: 'limited', allowed_hosts: [] };
const mounting = (...resources) => cuttle.workbench({}, { resources, networking });
const errorsOf = async (conversation) =>
  ofType(await conversation.history(), 'session.error').map(({ error }) => error.message);

describe('history', () => {
  test.for([
    ['takes', 'uploadpack.allowFilter', 'true'],
    ['ignores', 'uploadpack.allowFilter', 'false'],
    ['refuses', 'uploadpackfilter.allow', 'false'],
  ])('is whole, from a host that %s filters', async ([, ...setting]) => {
    const app = divergedRepository(await gitHost());
    app.git('config', ...setting);
    const { bash, conversation } = await mounting({
      ...app.resource,
      checkout: { type: 'branch', name: 'topic' },
    });
    const { text } = await bash(`cd app
      git status --short; git diff --name-only origin/main...HEAD; git describe --tags --abbrev=0; git show v1~:README; echo
      git blame --porcelain README | grep ^summary
      git switch -qc merged && git merge -q --no-edit origin/main >/dev/null && echo *
      git switch -q topic && git rebase -q origin/main && echo * $(git log --format=%s)`);
    expect(text.split('\n')).toEqual([
      ...['feature', 'v1', 'first', 'summary second', 'README feature'],
      'README feature Feature third second first',
    ]);
    expect(await errorsOf(conversation)).toEqual([]);
  });

  test('costs no old contents, which a fork can still fetch, one by one or all at once', async () => {
    const host = await gitHost();
    const app = host.repository('team/app', 'the-token');
    for (let round = 0; round < 6; round++)
      app.commit(`round ${round}`, { big: randomBytes(2 ** 20), 'a b/notes': `${round}\n` });
    app.commit('last', { big: '' });
    const parent = await cuttle.converse(obey, {}, { resources: [app.resource], networking });
    const size = async (session) => Number((await run(session, 'du -sk /workspace | cut -f1')).text);
    expect(await size(parent)).toBeLessThan(1024);

    const fork = await forkOf(parent);
    const fetches = async (command: string) => {
      host.received.length = 0;
      expect((await run(fork, `cd /workspace/app; ${command} >/dev/null && echo ok`)).text).toMatch(/ok$/);
      return host.received.filter(({ method }) => method === 'GET').length;
    };
    expect(await fetches('git log -p README')).toBeGreaterThan(5);
    expect(await fetches('cd "a b"; git fetch-history notes')).toBe(1);
    expect(await fetches('git fetch-history "a b/notes" && git log -p "a b"')).toBe(0);
    expect(await size(fork)).toBeLessThan(1024);
  });

  test('an empty repository is cloned, and a commit that is on no branch is checked out', async () => {
    const host = await gitHost();
    const [empty, app] = [host.repository('team/empty'), host.repository('team/app')];
    empty.git('update-ref', '-d', 'refs/heads/main');
    const sha = app.commit('proposed');
    app.git('update-ref', 'refs/pull/1/head', sha);
    app.git('reset', '--hard', app.first);
    const { bash } = await mounting(empty.resource, { ...app.resource, checkout: { type: 'commit', sha } });
    expect((await bash('ls -A empty; cat app/README')).content).toEqual([
      { type: 'text', text: '.git\nproposed' },
    ]);
  });
});

describe('submodules', () => {
  function pin(app, submodules: Record<string, [url: string, sha: string]>) {
    for (const [path, [url, sha]] of Object.entries(submodules)) {
      app.git('config', '-f', '.gitmodules', `submodule.${path}.path`, path);
      app.git('config', '-f', '.gitmodules', `submodule.${path}.url`, url);
      app.git('update-index', '--add', '--cacheinfo', `160000,${sha},${path}`);
    }
    app.git('add', '.gitmodules');
    app.git('commit', '-m', 'Pin');
  }

  test('come at their pinned commits, and a private one gets no token of its parent', async () => {
    const host = await gitHost();
    const [app, secret] = ['team/app', 'team/secret'].map((name) => host.repository(name, 'the-token'));
    const [open, inner] = ['team/open', 'team/inner'].map((name) => host.repository(name));
    pin(open, { inner: ['git@127.0.0.2:team/inner.git', inner.first] });
    pin(app, { a: ['../secret', secret.first], 'b c': ['../open.git', open.git('rev-parse', 'HEAD')] });
    inner.commit('later');
    const { bash, conversation } = await cuttle.workbench({}, { resources: [app.resource] });
    expect((await bash('cd app; grep -r . --include README | sort')).text).toBe(
      'README:first\nb c/README:first\nb c/inner/README:first',
    );
    expect(await errorsOf(conversation)).toEqual([
      expect.stringMatching(/as a repository too.*team\/secret/s),
    ]);
    const others = host.received.filter(({ url }) => !url.startsWith('/team/app/'));
    expect(new Set(others.map(tokenOf))).toEqual(new Set([undefined]));
  });

  test('that are given to the session have their own tokens, even in a limited network', async () => {
    const host = await gitHost();
    const [app, lib] = [host.repository('team/app', 'the-token'), host.repository('team/lib', 'its-own')];
    pin(app, { pinned: ['../lib', lib.first], named: ['../lib', lib.first], again: ['../lib', lib.first] });
    lib.commit('later');
    const { bash, conversation } = await mounting(
      app.resource,
      { ...lib.resource, mount_path: 'app/pinned' },
      { ...lib.resource, mount_path: 'app/named', checkout: { type: 'branch', name: 'main' } },
    );
    expect((await bash('cd app; grep . */README; git status --short')).text).toBe(
      'again/README:first\nnamed/README:later\npinned/README:first\n M named',
    );
    expect(await errorsOf(conversation)).toEqual([]);
  });
});

describe('LFS', () => {
  async function withLargeFile(links) {
    const lfs = await lfsServer(links);
    const app = (await gitHost({ lfs })).repository('team/app', 'the-token');
    const attributes = '*.bin filter=lfs diff=lfs merge=lfs -text\n';
    app.commit('old', { '.gitattributes': attributes, 'a.bin': lfs.store('older') });
    app.commit('new', { 'a.bin': lfs.store('large') });
    return { lfs, app };
  }

  test.for(['signed', 'own'])(
    'files come and go by %s links, which alone a limited network opens',
    async (links) => {
      const { lfs, app } = await withLargeFile(links);
      const { bash, conversation } = await mounting(app.resource);
      expect((await bash('cd app; git status --short; cat a.bin')).text).toBe('large');
      expect(await errorsOf(conversation)).toEqual([]);
      const pushed = await bash(
        'git checkout -q HEAD~ a.bin; cat a.bin; echo mine > b.bin; git add .; git commit -qm B; git push -q',
      );
      expect(pushed).toMatchObject({ isError: false, text: expect.stringMatching(/^older/) });
      expect(app.git('show', 'HEAD:b.bin')).toContain('oid sha256:');
      expect([...lfs.objects.values()].map(String)).toContain('mine\n');

      expect((await bash(`curl -s ${lfs.storageUrl}/other`)).text).toContain('network policy');
      expect(lfs.received.filter(({ headers }) => headers.authorization)).toEqual([]);
    },
  );

  test('a file that cannot be had is reported, and the clone is kept', async () => {
    const { lfs, app } = await withLargeFile('signed');
    lfs.objects.clear();
    const { text, content } = await (await mounting(app.resource)).bash('cat app/README');
    expect(text).toBe('new');
    expect(content[1].text).toMatch(/LFS files.*No such object/s);
  });
});

describe('the author', () => {
  const WHO =
    'git init -q; git commit -qm One --allow-empty; git log -1 --format="%an <%ae>|%cn"; git config core.pager';
  const bot = { name: 'Zoë "the; bot" \\n #1 [core] $(id) x', email: '1+app[bot]@example.com' };

  test("is the session's, or else the environment's, or else Agent, and their words stay words", async () => {
    const environment = await environmentOf(cuttle, { git_author: bot });
    const authorIn = async (params = {}) =>
      (await (await sessionIn(cuttle, environment, params)).run(`${WHO} || :`)).text;
    expect(await authorIn()).toBe(`${bot.name} <${bot.email}>|${bot.name}`);
    expect(await authorIn({ git_author: { name: 'Own', email: 'own@example.com' } })).toBe(
      'Own <own@example.com>|Own',
    );
    const update = (config) =>
      cuttle.beta.environments.update(environment.id, { config: { type: 'cloud', ...config } });
    expect((await update({})).config.git_author).toEqual(bot);
    await update({ git_author: null });
    expect(await authorIn()).toBe('Agent <agent@sandbox.invalid>|Agent');
  });

  test.for([
    ['git_author.name', { ...bot, name: 'A\n[core]\npager = x' }],
    ['git_author.name', { ...bot, name: '...' }],
    ['git_author.email', { ...bot, email: '<a@example.com>' }],
    ['two fields', 'Bot <bot@example.com>'],
  ])('is refused if git could not keep it: %s', async ([cause, git_author]) => {
    await expectRefusal(environmentOf(cuttle, { git_author }), 400, cause);
  });
});
