import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { dial } from '../../src/worker/dial.js';
import { clientFor } from '../support/client.js';
import { bash, message, ofType } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { newStore } from '../support/memory.js';
import { ROOT } from '../support/server.js';
import { appears, cable, site } from '../worker/site.js';

const cuttle = useDeployment();

async function hosted(script = []) {
  const office = await site(cuttle);
  const notes = await newStore(cuttle, { '/a.md': 'one\n' });
  const rules = await newStore(cuttle, { '/b.md': 'rule\n' }, { name: 'Rules' });
  const resources = [notes.resource(), rules.resource({ access: 'read_only' })];
  const converse = () => cuttle.converse(script, {}, { environment_id: office.id, resources });
  return { office, notes, rules, resources, converse };
}

test("the SDK's worker mounts a session's stores, and saves to them", async () => {
  const { office, notes, converse } = await hosted([
    { calls: [bash('cd /mnt/memory; cat rules/b.md >> notes/a.md')] },
    { calls: [{ name: 'write', input: { file_path: '/mnt/memory/notes/new/c.md', content: 'Zoë' } }] },
  ]);
  // It has a /mnt of its own.
  const mounts = ['--dev-bind', '/', '/', '--tmpfs', '/mnt', '--dir', '/mnt/work', '--bind', ROOT, ROOT];
  const command = [
    process.execPath,
    `${import.meta.dirname}/sdk-worker.mjs`,
    cuttle.url,
    office.id,
    office.key.key,
  ];
  const worker = spawn('bwrap', [...mounts, '--unshare-pid', '--die-with-parent', ...command], {
    env: { PATH: process.env.PATH },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const exited = once(worker, 'exit');
  onTestFinished(async () => void (worker.kill('SIGKILL') && (await exited)));

  const conversation = await converse();
  await conversation.send(message('Go.'));
  const events = [
    ...(await conversation.until('user.tool_result')),
    ...(await conversation.until('user.tool_result')),
  ];
  expect(ofType(events, 'user.tool_result')).toMatchObject([{ is_error: false }, { is_error: false }]);
  await expect.poll(notes.files).toEqual({ '/a.md': 'one\nrule\n', '/new/c.md': 'Zoë' });
  expect(await notes.versions({ session_id: conversation.id })).toHaveLength(2);
});

test("an item's token opens only the memories of its session's stores, as they are attached", async () => {
  const { office, notes, rules, converse } = await hosted();
  const other = await newStore(cuttle);
  await converse();
  const { beta } = clientFor(cuttle.url, office.key.key);
  const { secret } = await beta.environments.work.poll(office.id, { block_ms: 999 });
  const { sessions_token } = JSON.parse(Buffer.from(secret, 'base64url').toString());
  const stores = clientFor(cuttle.url, sessions_token).beta.memoryStores;

  const [[note], [rule]] = [
    (await stores.memories.list(notes.id)).data,
    (await stores.memories.list(rules.id)).data,
  ];
  await stores.memories.delete(note.id, { memory_store_id: notes.id });
  for (const request of [
    () => beta.memoryStores.memories.list(notes.id),
    () => stores.memories.list(other.id),
    () => stores.memories.create(rules.id, { path: '/c', content: '' }),
    () => stores.memories.delete(rule.id, { memory_store_id: rules.id }),
    () => stores.memoryVersions.list(notes.id),
    () => stores.memoryVersions.redact(note.memory_version_id, { memory_store_id: notes.id }),
    () => stores.delete(notes.id),
  ])
    await expectRefusal(request(), 403, 'worker');
});

const FILE = '/mnt/memory/notes/a.md';
const held = (name: string) => `touch ${name}; until [ -e after-${name} ]; do sleep 0.02; done`;

test('a cuttle worker mounts the stores, merges what two have changed, and saves the work of a job as it stops', async () => {
  const { office, notes, rules, resources } = await hosted();
  const worker = await office.worker();
  const { bash, call, conversation } = await cuttle.workbench({}, { environment_id: office.id, resources });
  expect((await bash(`cd /mnt/memory; cat rules/b.md >> ${FILE}; echo no > rules/b.md`)).text).toContain(
    'Read-only',
  );
  expect(await notes.files()).toEqual({ '/a.md': 'one\nrule\n' });
  expect(await notes.versions({ session_id: conversation.id })).toHaveLength(1);

  await notes.update(await notes.at('/a.md'), { content: 'zero\none\nrule\n' });
  const { content } = await call('write', { file_path: FILE, content: 'one\nrule\nlast\n' });
  expect(content.at(-1).text).toContain('holds both changes');
  expect(await notes.files()).toEqual({ '/a.md': 'zero\none\nrule\nlast\n' });
  await rules.create('/c.md', 'newer rule\n');
  expect((await bash(`cat rules/c.md ${FILE}`)).text).toContain('newer rule\nzero');
  // It has read the merged text, so this rewrite undoes nothing that it has not seen.
  await call('write', { file_path: FILE, content: 'tidy\n' });

  await bash(`cd /workspace; (${held('job')}; echo job >> ${FILE}; touch done; sleep 600) >/dev/null 2>&1 &`);
  writeFileSync(worker.path('after-job'), '');
  await appears(() => worker.path('done'));
  await worker.stop();
  expect(await notes.files()).toEqual({ '/a.md': 'tidy\njob\n' });
});

test('a change is stored once if its worker is killed, its link is cut, or its hand moves to another', async () => {
  const { office, notes, resources } = await hosted();
  const wire = await cable(cuttle.url);
  const worker = await office.worker({ url: wire.url });
  const { bash } = await cuttle.workbench({}, { environment_id: office.id, resources });
  const survive = async (name, harm, mend) => {
    const result = bash(`echo ${name} >> ${FILE}; ${held(name)}; touch ${name}-ended`);
    await appears(() => worker.path(name));
    await harm();
    await notes.update(await notes.at('/a.md'), { content: `${name}?\n${(await notes.files())['/a.md']}` });
    writeFileSync(worker.path(`after-${name}`), '');
    await appears(() => worker.path(`${name}-ended`));
    await mend();
    expect((await result).content.at(-1).text).toContain('holds both changes');
  };
  await survive(
    'killed',
    () => worker.stop('SIGKILL'),
    () => worker.start(),
  );
  await survive('cut', wire.cut, wire.mend);

  await worker.stop('SIGKILL');
  await cuttle.client.delete(`/v1/environments/${office.id}/workers/${worker.id}`);
  await office.worker();
  await bash(`echo moved >> ${FILE}`);
  expect(await notes.files()).toEqual({ '/a.md': 'cut?\nkilled?\none\nkilled\ncut\nmoved\n' });
  expect(await notes.versions()).toHaveLength(6);
});

/** The link of a worker that the test plays. */
async function joined(office, fields) {
  const link = await dial(new URL(cuttle.url), office.key.key, 30_000);
  onTestFinished(() => link.cut());
  await link.ask('join', { workerId: 'worker_played', name: 'played', hands: [], ...fields });
  return link;
}

test('a store is refused where only a worker from before stores would run the calls', async () => {
  const { office, converse } = await hosted();
  await joined(office, {});
  await expectRefusal(converse(), 400, 'is too old');
});

test("a worker's link opens only the stores of its environment's hands, and saves only to a hand that it holds", async () => {
  const [{ office, notes, converse }, elsewhere] = [await hosted(), await hosted()];
  const link = await joined(office, { mountsMemory: true });
  const handOf = async ({ id }) => (await cuttle.client.get(`/v1/sessions/${id}/hands`)).data[0].id;
  const [handId, theirs] = [await handOf(await converse()), await handOf(await elsewhere.converse())];
  const own = { handId, storeId: notes.id };
  expect((await link.ask('memoryList', own)).memories).toMatchObject([{ path: '/a.md' }]);
  const storeId = elsewhere.notes.id;
  await expect(link.ask('memoryList', { handId, storeId })).rejects.toThrow('no such memory store');
  await expect(link.ask('memoryList', { handId: theirs, storeId })).rejects.toThrow("not this worker's");
  const versionIds = [(await elsewhere.notes.at('/a.md')).memory_version_id];
  expect(await link.ask('memoryTexts', { ...own, versionIds })).toEqual([]);
  const batch = { number: 1, changes: [{ path: '/b', base: null, content: '' }], unfit: [], more: false };
  const saver = { id: 'sevt_1', sessionId: 'sesn_1', threadId: '', open: [] };
  await expect(link.ask('memorySave', { ...own, generation: 1, batch, saver })).rejects.toThrow(
    "not this worker's",
  );
});
