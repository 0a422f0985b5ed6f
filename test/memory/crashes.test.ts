import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Memories } from '../../src/catalog/memory/memories.js';
import { MemoryStores } from '../../src/catalog/memory/stores.js';
import { defaultWorkspace } from '../../src/catalog/workspaces.js';
import { readHand } from '../../src/hands/hand-rows.js';
import { storesIn } from '../../src/hands/memory/hand-stores.js';
import { MemorySync } from '../../src/hands/memory/sync.js';
import { memoryAt } from '../../src/runner/memory-folder.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { now } from '../../src/wire/time.js';
import { toolResult } from '../../src/wire/tool-result.js';
import { bash, forever, gate, message, ofType } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { newStore } from '../support/memory.js';
import { soleSandbox } from '../support/sandboxes.js';

const FILE = '/mnt/memory/notes/a';

test('a change outlasts a crash of the server, an interrupt, and the end of its sandbox', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { max_live: 1 } } });
  const store = await newStore(cuttle, { '/a': 'a\nb\nc\n' });
  const held = (name: string) => `touch ${name}; until [ -e after-${name} ]; do sleep 0.02; done`;
  const conversation = await cuttle.converse(
    [
      { calls: [bash(`echo ours >> ${FILE}; ${held('first')}`)] },
      { calls: [bash(`echo cut >> ${FILE}; ${held('second')}`)] },
      { calls: [bash(`(${held('third')}; echo late > ${FILE}-job; touch late) >/dev/null 2>&1 &`)] },
      { text: 'Done.' },
      { calls: [{ name: 'write', input: { file_path: FILE, content: 'a\nb\nC\n' } }] },
    ],
    {},
    { resources: [store.resource()] },
  );
  await conversation.send(message('Go.'));
  const sandbox = await soleSandbox(cuttle.server);
  await sandbox.made('first');
  await store.update(await store.at('/a'), { content: 'A\nb\nc\n' });
  await cuttle.server.stop('SIGKILL');
  sandbox.touch('after-first');
  await cuttle.server.start();
  await sandbox.made('second');
  const [first] = ofType(await conversation.history(), 'agent.tool_result');
  expect(first.content.at(-1).text).toContain('holds both changes');
  expect(await store.files()).toEqual({ '/a': 'A\nb\nc\nours\n' });

  await conversation.open();
  await conversation.send({ type: 'user.interrupt' });
  await conversation.until();
  expect(await store.files()).toEqual({ '/a': 'A\nb\nc\nours\ncut\n' });

  await conversation.turn('Go on.');
  sandbox.touch('after-third');
  await sandbox.made('late');
  // Another session takes its place.
  await (await cuttle.workbench()).bash('true');
  await conversation.turn('Go on.');
  expect(await store.files()).toMatchObject({
    '/a-job': 'late\n',
    '/a': expect.stringMatching(/^A\n.*cut\n$/s),
  });
});

test("a job's change is stored while its session is idle, and the next result says what came of it", async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { idle_seconds: 0.1 } } });
  const store = await newStore(cuttle, { '/a': 'a\nb\nc\n' });
  const { bash } = await cuttle.workbench({}, { resources: [store.resource()] });
  await bash(`(until [ -e go ]; do sleep 0.02; done; echo job >> ${FILE}; sleep 600) >/dev/null 2>&1 &`);
  await store.update(await store.at('/a'), { content: 'A\nb\nc\n' });
  (await soleSandbox(cuttle.server)).touch('go');
  await expect.poll(store.files).toEqual({ '/a': 'A\nb\nc\njob\n' });
  expect((await bash('true')).content.at(-1).text).toContain('holds both changes');
});

// The runner's real code is called in this process, so that the server can stop at an exact step.
test.for(['before', 'after'])(
  'a server that stops just %s confirming a batch does not apply it again',
  async (when) => {
    const folder = mkdtempSync(join(tmpdir(), 'cuttle-memory-'));
    const mount_path = mkdtempSync(join(folder, 'mount-'));
    const database = await openSqlite(join(folder, 'db'));
    onTestFinished(() => database.close().then(() => rmSync(folder, { recursive: true })));
    const workspaceId = await defaultWorkspace(database);
    const author = { workspaceId, memoryActor: { type: 'api_actor', api_key_id: 'admin' } };
    const stores = new MemoryStores(database);
    const memories = new Memories(database, stores);
    const store = await stores.create(author, { name: 'Notes' });
    const { id } = await memories.create(author, store.id, { path: '/a', content: 'a\n' }, 'basic');
    const theyWrite = (content: string) => memories.update(author, store.id, id, { content }, 'basic');
    const stored = async () => (await memories.get(workspaceId, store.id, id, 'full')).content;

    const recipe = JSON.stringify({
      memoryStores: [{ memory_store_id: store.id, access: 'read_write', mount_path }],
    });
    const row = {
      id: 'hand_1',
      workspace_id: workspaceId,
      created_at: now(),
      made_for: 'sesn_1',
      generation: 1,
      recipe,
    };
    await database.write((sql) => sql.insertInto('hands').values(row).execute());
    const hand = await readHand(database.read, row.id);
    const answer = (name: string, body) => memoryAt(body)[name.slice('memory'.length).toLowerCase()](body);
    const stopped = gate();
    const stopping = (name: string, body) => {
      if (name !== 'memoryConfirm') return answer(name, body);
      if (when === 'after') answer(name, body);
      stopped.open();
      return forever();
    };
    const call = { id: 'sevt_1', sessionId: 'sesn_1', threadId: 'sthr_1', open: ['sevt_1'] };

    const first = new MemorySync(storesIn(database, hand), hand, { ask: stopping });
    const [script, done] = [bash('./remember'), async () => toolResult([], false)];
    void first.around(call, script, async () => {
      writeFileSync(join(mount_path, 'a'), 'a\nours\n');
      await theyWrite('a\ntheirs\n');
      return done();
    });
    await stopped.opened;
    expect(await stored()).toBe('a\ntheirs\nours\n');
    await theyWrite('a\ntidied\n');

    const second = new MemorySync(storesIn(database, hand), hand, { ask: answer });
    const { content } = await second.around(call, script, done);
    expect(content).toEqual([
      { type: 'text', text: expect.stringMatching(/^[^\n]*holds both changes[^\n]*$/) },
    ]);
    expect(await stored()).toBe('a\ntidied\n');
    await second.around(call, script, done);
    expect(readFileSync(join(mount_path, 'a'), 'utf8')).toBe('a\ntidied\n');
  },
);
