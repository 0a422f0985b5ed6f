import { toFile } from '@anthropic-ai/sdk';
import { expect, test } from 'vitest';
import { all } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();
const UPLOADS = '/mnt/session/uploads';
const REPOSITORY = { type: 'github_repository', url: 'https://example.com/a/b' };

async function uploaded(text = 'a,b') {
  const { id } = await cuttle.beta.files.upload({ file: await toFile(Buffer.from(text), 'data.csv') });
  return { type: 'file', file_id: id } as const;
}

const sessionWith = async (...resources) => (await cuttle.converse([], {}, { resources })).retrieve();

test('files are mounted at creation and in a live sandbox, and go when they are removed', async () => {
  const { resources } = cuttle.beta.sessions;
  const [first, second] = [await uploaded('first'), await uploaded('second')];
  const { bash, conversation } = await cuttle.workbench({}, { resources: [first] });
  const session_id = conversation.id;
  await cuttle.beta.files.delete(first.file_id);
  expect((await bash(`shell=same; cat ${UPLOADS}/${first.file_id}`)).text).toBe('first');
  expect(JSON.stringify(conversation.requests()[0].system)).toContain(UPLOADS);

  const added = await resources.add(session_id, { ...second, mount_path: '/資料/a b.csv' });
  expect(added).toEqual({
    type: 'file',
    id: expect.stringMatching(/^sesrsc_/),
    file_id: expect.not.stringMatching(second.file_id),
    mount_path: `${UPLOADS}/資料/a b.csv`,
    created_at: expect.any(String),
    updated_at: added.created_at,
  });
  expect(await resources.retrieve(added.id, { session_id })).toEqual(added);
  const listed = await all(resources.list(session_id));
  expect(listed).toMatchObject([{ mount_path: `${UPLOADS}/${first.file_id}` }, added]);
  expect((await conversation.retrieve()).resources).toEqual(listed);

  const [{ id, file_id }] = listed;
  expect(await resources.delete(id, { session_id })).toEqual({
    id,
    session_resource_id: id,
    type: 'session_resource_deleted',
  });
  expect((await bash(`echo $shell; grep -r . ${UPLOADS}`)).text).toBe(`same\n${added.mount_path}:second`);
  await expectRefusal(resources.retrieve(id, { session_id }), 404, id);
  await expectRefusal(cuttle.beta.files.retrieveMetadata(file_id), 404, file_id);

  expect(await all(cuttle.beta.files.list({ scope_id: session_id }))).toMatchObject([
    { id: added.file_id, filename: 'data.csv', downloadable: false, scope: { id: session_id } },
  ]);
  await cuttle.beta.sessions.delete(session_id);
  await expectRefusal(cuttle.beta.files.retrieveMetadata(added.file_id), 404, added.file_id);
  expect(await cuttle.beta.files.retrieveMetadata(second.file_id)).toMatchObject({ size_bytes: 6 });
});

test('a mount_path is re-rooted, and one that escapes, clashes or names no file is refused', async () => {
  const file = await uploaded();
  const given = ['/a.csv', 'b//./c', `${UPLOADS}/d`, '/workspace/e', `${UPLOADS}2/f`];
  const { id, resources } = await sessionWith(...given.map((mount_path) => ({ ...file, mount_path })));
  expect(resources.map(({ mount_path }) => mount_path)).toEqual(
    ['/a.csv', '/b/c', '/d', '/workspace/e', `${UPLOADS}2/f`].map((path) => UPLOADS + path),
  );
  const refused = {
    'no ".."': ['../x', `${UPLOADS}/../outputs/x`, '..'],
    "the file's name": ['', '/', 'x/', 'x/.', UPLOADS],
    'control character': ['a\nb', 'a\0', '\ud800'],
    '255 bytes': ['語'.repeat(86)],
    clashes: ['a.csv', 'a.csv/inner', '/b'],
  };
  for (const [why, paths] of Object.entries(refused))
    for (const mount_path of paths)
      await expectRefusal(cuttle.beta.sessions.resources.add(id, { ...file, mount_path }), 400, why);
  expect(await all(cuttle.beta.files.list({ scope_id: id }))).toHaveLength(given.length);
  await expectRefusal(sessionWith(file, file), 400, 'resources.1.mount_path: It clashes');
  await expectRefusal(sessionWith({ ...REPOSITORY, mount_path: `${UPLOADS}/r` }), 400, 'read-only');
});

test('a session mounts at most 500, and removing them as they are listed skips none', async () => {
  const { resources } = cuttle.beta.sessions;
  const file = await uploaded();
  const many = Array.from({ length: 501 }, (_, index) => ({ ...file, mount_path: `${index}` }));
  await expectRefusal(sessionWith(...many), 400, 'at most 500 files');
  const full = await sessionWith(REPOSITORY, ...many.slice(1));
  await expectRefusal(resources.add(full.id, file), 400, 'at most 500 files');
  expect(await all(resources.list(full.id, { limit: 200 }))).toEqual(full.resources);

  const { id: session_id } = await sessionWith(REPOSITORY, ...many.slice(0, 5));
  for await (const { id, type } of resources.list(session_id, { limit: 2 }))
    if (type === 'file') await resources.delete(id, { session_id });
  expect(await all(resources.list(session_id))).toMatchObject([REPOSITORY]);
});

test('sessions that are created at once may mount the same files in any order', async () => {
  const files = await Promise.all(Array.from({ length: 8 }, () => uploaded()));
  const { agent, environment_id } = await sessionWith();
  const create = (resources) => cuttle.beta.sessions.create({ agent: agent.id, environment_id, resources });
  const orders = [files, files.toReversed(), files, files.toReversed()];
  const sessions = await Promise.all(orders.map(create));
  expect(sessions.map(({ resources }) => resources.map(({ mount_path }) => mount_path))).toEqual(
    orders.map((order) => order.map(({ file_id }) => `${UPLOADS}/${file_id}`)),
  );
});

test('what cannot be mounted or changed is refused', async () => {
  const { sessions, environments } = cuttle.beta;
  const file = await uploaded();
  const { id: session_id, agent, environment_id, resources } = await sessionWith(REPOSITORY, file);
  const [repository, mounted] = resources;
  await expectRefusal(sessionWith({ ...file, file_id: 'file_absent' }), 404, 'file_absent');
  await expectRefusal(sessions.resources.add(session_id, REPOSITORY), 400, 'Only a file');
  await expectRefusal(sessions.resources.delete(repository.id, { session_id }), 400, 'A repository cannot');
  const token = { session_id, authorization_token: 'new' };
  await expectRefusal(sessions.resources.update(mounted.id, token), 400, 'Only a repository');
  expect(await sessions.resources.update(repository.id, token)).toMatchObject(REPOSITORY);
  const body = { name: 'other', environment_id, resources: [file] };
  await expectRefusal(cuttle.client.post(`/v1/sessions/${session_id}/hands`, { body }), 400, 'main hand');

  const own = await environments.create({ name: 'own', config: { type: 'self_hosted' } });
  const onWorker = { agent: agent.id, environment_id: own.id };
  await expectRefusal(sessions.create({ ...onWorker, resources: [file] }), 400, 'takes no file');
  await expectRefusal(
    sessions.resources.add((await sessions.create(onWorker)).id, file),
    400,
    'takes no file',
  );

  await sessions.archive(session_id);
  await expectRefusal(sessions.resources.add(session_id, { ...file, mount_path: 'x' }), 400, 'archived');
  await expectRefusal(sessions.resources.delete(mounted.id, { session_id }), 400, 'archived');
});

test.each(['open', 'archived'])(
  "deleting an %s session's copy of a file removes its resource",
  async (state) => {
    const { id, resources } = await sessionWith(await uploaded(), await uploaded());
    if (state === 'archived') await cuttle.beta.sessions.archive(id);
    await cuttle.beta.files.delete(resources[0].file_id);
    expect(await all(cuttle.beta.sessions.resources.list(id))).toEqual([resources[1]]);
    expect((await cuttle.beta.sessions.retrieve(id)).resources).toEqual([resources[1]]);
    const { mount_path } = resources[0];
    if (state === 'open') await cuttle.beta.sessions.resources.add(id, { ...(await uploaded()), mount_path });
  },
);
