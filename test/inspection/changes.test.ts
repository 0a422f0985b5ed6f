import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Command, newFolder } from '../cli/command.js';
import { forkOf, logOf, obey, run } from '../forks/forking.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { gitHost } from '../support/git.js';
import { INSIDE } from '../support/sandboxes.js';
import { REACHING } from '../support/upstream.js';
import { exportOf, imported, tamper } from '../transfer/archives.js';
import { changesOf, git, patchOf } from './changes.js';

const cuttle = useDeployment({ env: REACHING });

const listed = async (session, asked = {}) =>
  (await changesOf(session, asked)).data.map(({ status, name }) => `${status} ${name}`);

const environment = async (setup?: string[]) =>
  (await cuttle.beta.environments.create({ name: 'test', config: { type: 'cloud', setup } })).id;

test("a session starts after its clone and its setup, and its patch applies in the user's clone", async () => {
  const app = (await gitHost()).repository('team/app');
  const session = await cuttle.converse(
    obey,
    {},
    { resources: [app.resource], environment_id: await environment(['echo made > app/by-setup']) },
  );
  await run(session, 'cd app; echo edited > README; echo note > ../beside; git commit -qam Edit');
  const changes = await changesOf(session);
  expect(changes).toMatchObject({
    path: '/workspace/app',
    warning: null,
    data: [{ name: 'README', path: '/workspace/app/README', old: { size_bytes: 5 }, new: { size_bytes: 7 } }],
  });
  const content = ({ event_id }) =>
    cuttle.client.get(
      `/v1/sessions/${session.id}/events/${event_id}/files/content?path=/workspace/app/README`,
    );
  expect([await content(changes.from), await content(changes.to)]).toEqual(['first', 'edited\n']);
  const clone = app.git('rev-parse', '--show-toplevel');
  git(clone, ['apply', '--index'], await patchOf(session));
  expect(readFileSync(join(clone, 'README'), 'utf8')).toBe('edited\n');

  const [{ id: from }] = await logOf(session, { types: 'user.message' });
  expect(await listed(session, { from, path: '/workspace' })).toEqual([
    'modified app/README',
    'added beside',
  ]);
  expect(await listed(session, { to: from })).toEqual([]);
  expect(await listed(session, { include_git: true })).toContain('modified .git/index');
  for (const copy of [await forkOf(session), await imported(cuttle, await exportOf(cuttle, session.id))])
    expect(await listed(copy)).toEqual(['modified README']);
});

test.for([2, 3, 4])(
  'what git tracks is shown though it is ignored, with an index of version %i',
  async (version) => {
    const setup = `git init -q; printf 'dist\\n*.log\\n' > .gitignore; mkdir dist; touch dist/{a,kept,other} {kept,other}.log
    git add -f dist/{a,kept} kept.log; ${version > 2 ? 'git update-index --skip-worktree dist/a;' : ''}
    git update-index --index-version ${version}`;
    const session = await cuttle.converse(obey, {}, { environment_id: await environment([setup]) });
    await run(session, 'echo more | tee dist/{kept,other} *.log');
    expect(await listed(session)).toEqual(['modified dist/kept', 'modified kept.log']);
    expect((await changesOf(session)).ignored).toEqual(['dist/other', 'other.log']);
    expect(await listed(session, { include_ignored: true })).toHaveLength(4);
  },
);

test('a start that has expired, or was never saved, is said to be so', async () => {
  const session = await cuttle.converse(obey, {}, { environment_id: await environment(['touch ready']) });
  const { id: from } = await run(session, 'touch one');
  await run(session, 'touch two');
  const [start] = await logOf(session, { types: 'hand.checkpoint' });
  await tamper(cuttle, `delete from checkpoints where id = '${start.checkpoint_id}'`);
  await expectRefusal(changesOf(session), 400, 'started with have expired');
  expect(await listed(session, { from })).toEqual(['added two']);

  // The first version's logs have no such record.
  await tamper(cuttle, `delete from events where id = '${start.id}'`);
  expect(await changesOf(session)).toMatchObject({
    warning: expect.stringContaining('before the first call'),
    data: [{ name: 'two' }],
  });
});

test('a hand that is added later starts with the files that it has then', async () => {
  const [owner, guest] = [await cuttle.converse(obey), await cuttle.converse(obey)];
  await run(owner, 'echo 1 | tee before both');
  const [{ id: hand_id }] = (await cuttle.client.get(`/v1/sessions/${owner.id}/hands`)).data;
  const { id: from } = await run(guest, 'touch own');
  await cuttle.client.post(`/v1/sessions/${guest.id}/hands`, { body: { name: 'lent', hand_id } });
  expect(await listed(guest, { hand: 'lent' })).toEqual([]);
  expect(await listed(guest, { hand: 'lent', from })).toEqual([]);
  expect(await listed(guest)).toEqual(['added own']);
});

test('later pages keep to the first, and a long listing gives just what changed in it', async () => {
  const session = await cuttle.converse(obey);
  expect(await changesOf(session)).toMatchObject({ total: 0, from: { event_id: null }, data: [] });
  expect(await patchOf(session)).toHaveLength(0);
  const { id: from } = await run(session, 'touch {1000..2500}');
  await run(session, `${INSIDE} rm 1000; echo x > 1700; touch 2000 2501`);
  const { data, next_page: page } = await changesOf(session, { from, limit: 1 });
  await run(session, 'touch 0');
  expect([data[0].name, ...(await listed(session, { from, page }))]).toEqual([
    '1000',
    'modified 1700',
    'added 2501',
  ]);

  await expectRefusal(changesOf(session, { page }), 400, 'Not a cursor of this list');
  await expectRefusal(changesOf(session, { path: '/workspace/none' }), 404, 'no folder');
  await expectRefusal(changesOf(session, { path: '/etc' }), 404, 'Checkpoints hold only');
  await expectRefusal(changesOf(session, { hand: 'none' }), 404, 'no hand named');
  await expectRefusal(patchOf(session, { to: 'sevt_none' }), 404, 'sevt_none');
  await expectRefusal(patchOf(session, { file: '/workspace/none' }), 404, 'not among the changed files');
});

test('files that are too large or too unlike to compare still apply', async () => {
  const session = await cuttle.converse(obey);
  const sums = 'sha256sum large reversed';
  const { id: from } = await run(session, 'seq 700000 > large; seq 50000 > reversed');
  const { text } = await run(session, `echo end >> large; seq 50000 -1 1 > reversed; ${sums}`);
  const folder = newFolder();
  for (const span of [{ to: from }, { from }]) git(folder, ['apply'], await patchOf(session, span));
  expect(git(folder, ['-c', `alias.sums=!${sums}`, 'sums']).trim()).toBe(text.trim());
});

test('the command gives a pipe the exact patch, and a terminal nothing to obey', async () => {
  const session = await cuttle.converse(obey);
  await run(session, String.raw`printf 'a\033]0;owned\007\r\n' > text; printf '\0' > binary`);
  const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key };
  const start = (inTerminal, ...flags) =>
    new Command(['sessions', 'diff', session.id, ...flags], { env, inTerminal });
  const [piped, shown, stat] = [start(false), start(true), start(false, '--stat')];
  expect(await Promise.all([piped.exited, shown.exited, stat.exited])).toEqual([0, 0, 0]);
  expect([piped.stdout, piped.stderr]).toEqual([
    `${await patchOf(session)}`,
    '2 files changed in /workspace.\n',
  ]);
  expect(shown.stdout).toContain('\x1b[32m+a␛]0;owned␇␍\x1b[39m');
  expect(shown.stdout).not.toContain('literal');
  expect(stat.stdout).toMatch(/^A +binary +binary\nA +\+1 -0 +text\n$/);
});
