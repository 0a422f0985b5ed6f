import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { expect, test } from 'vitest';
import { newFolder } from '../cli/command.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();

function upload(id, body, options = {}) {
  return cuttle.client.post(`/v1/sessions/${id}/workspace`, { body, maxRetries: 0, ...options });
}

async function archiveOf(...entries) {
  const tar = pack();
  for (const { content = '', ...header } of entries) tar.entry(header, content);
  tar.finalize();
  return gzipSync(await buffer(tar));
}

test.for(['gnu', 'pax'])("a %s tar is the first sandbox's /workspace", async (format) => {
  const cwd = newFolder();
  const describe = `find . -mindepth 1 -printf '%y %m %p %l\\n' | sort; find . -type f | sort | xargs md5sum`;
  const make = `mkdir -p empty é/${'d'.repeat(150)}; echo deep > é/${'d'.repeat(150)}/f; : > none
    head -c 2500000 /dev/urandom > large; head -c 1100000 /dev/zero > zeros; echo hi > run; chmod 755 run
    ln run twin; ln -s /etc/passwd out`;
  const shell = (line) =>
    execFileSync('bash', ['-c', line], { cwd, env: { PATH: process.env.PATH }, maxBuffer: 2 ** 24 });
  shell(make);
  const { conversation, bash } = await cuttle.workbench();

  const uploaded = await upload(conversation.id, shell(`tar cz --format=${format} .`));

  expect(uploaded).toMatchObject({ type: 'uploaded_folder', files: 7, size_bytes: 3_600_011 });
  expect((await bash(`export LC_ALL=C; ${describe}`)).text.trim()).toBe(shell(describe).toString().trim());
});

test('an upload is repeated by its key, and goes into forks and exports', async () => {
  const { id } = await cuttle.converse();
  const archive = await archiveOf({ name: 'a/b', content: 'kept' });
  const headers = { 'idempotency-key': id };
  const uploaded = await upload(id, archive, { headers });
  expect(await upload(id, archive, { headers })).toEqual(uploaded);
  await expectRefusal(upload(id, archive), 400, 'takes one folder');

  const exported = await cuttle.client.get(`/v1/sessions/${id}/export`).asResponse();
  const copies = [
    await cuttle.client.post(`/v1/sessions/${id}/fork`, { body: {} }),
    await cuttle.client.post('/v1/sessions/import', { body: Buffer.from(await exported.arrayBuffer()) }),
  ];
  for (const copy of copies) {
    const path = `/v1/sessions/${copy.id}/events/${uploaded.event_id}/files/content?path=/workspace/a/b`;
    expect(await (await cuttle.client.get(path).asResponse()).text()).toBe('kept');
  }
});

test('a session that has had a message takes no folder, nor does a self-hosted hand', async () => {
  const archive = await archiveOf({ name: 'a' });
  const conversation = await cuttle.converse();
  await conversation.turn('Hello.');
  await expectRefusal(upload(conversation.id, archive), 400, "before the session's first message");

  const hosted = await cuttle.beta.environments.create({ name: 'own', config: { type: 'self_hosted' } });
  const { id } = await cuttle.converse([], {}, { environment_id: hosted.id });
  await expectRefusal(upload(id, archive), 400, 'self-hosted');
});

test('a bad archive is refused whole', async () => {
  const { id } = await cuttle.converse();
  const good = { name: 'good', content: randomBytes(200_000) };
  const whole = await archiveOf(good, { name: 'last' });
  const flipped = Buffer.from(whole);
  flipped[100_000] ^= 1;
  const link = { name: 'link', type: 'symlink', linkname: '/etc' };
  const cases = [
    [await archiveOf(good, { name: '../home/x' }), 'leads out'],
    [await archiveOf(good, { name: '/etc/x' }), 'leads out'],
    [await archiveOf(link, { name: 'link/deep/x' }), 'under a link'],
    [await archiveOf({ name: 'link/x' }, link), 'twice'],
    [await archiveOf(good, good), 'twice'],
    [await archiveOf({ ...link, name: '.' }), 'must be a folder'],
    [await archiveOf({ name: 'x', type: 'link', linkname: 'absent' }), 'no earlier file'],
    [await archiveOf({ name: 'x', type: 'fifo' }), 'not a file'],
    [await archiveOf({ name: 'x'.repeat(256) }), 'too long'],
    [whole.subarray(0, 100_000), 'Not a whole'],
    [whole.subarray(0, -4), 'Not a whole'],
    [flipped, 'Not a whole'],
    [gzipSync(gunzipSync(whole).subarray(0, -1536)), 'cut short'],
    [gunzipSync(whole), 'gzipped'],
    [Buffer.alloc(0), 'gzipped'],
  ];
  for (const [archive, why] of cases) await expectRefusal(upload(id, archive), 400, why);
  expect(await upload(id, await archiveOf({ name: 'only' }))).toMatchObject({ files: 1 });
});
