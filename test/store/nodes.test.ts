// Several nodes on one PostgreSQL.

import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sql } from 'kysely';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { newCipherKey } from '../../src/base/cipher.js';
import { Agents } from '../../src/catalog/agents.js';
import { Environments } from '../../src/catalog/environments.js';
import { Vaults } from '../../src/catalog/vaults/vaults.js';
import { configFrom } from '../../src/config/config.js';
import { nativeHarness } from '../../src/harness/native/index.js';
import { defineSession } from '../../src/services/sessions/definition.js';
import { Exports } from '../../src/services/transfer/exports.js';
import { Imports } from '../../src/services/transfer/imports.js';
import { receive } from '../../src/session/rules/input.js';
import { FolderBlobs } from '../../src/store/blobs.js';
import { AS_SYSTEM } from '../../src/store/caller.js';
import { openPostgres } from '../../src/store/postgres.js';
import { agentCreate } from '../../src/wire/agents.js';
import { environmentCreate } from '../../src/wire/environments.js';
import { sessionCreate } from '../../src/wire/sessions.js';
import { MODEL } from '../support/client.js';
import { message } from '../support/conversation.js';
import { skipPostgres, startPostgres } from '../support/postgres.js';
import { logOn } from '../support/store.js';
import { aged, filesOn } from './files.js';

/** Holds up the first call, as a freeze of its node would, until `thaw`. */
function freezer() {
  const pause = { calls: 0 };
  const thawed = new Promise((thaw) => Object.assign(pause, { thaw }));
  pause.frozen = new Promise((reached) => {
    pause.here = async () => {
      if (pause.calls++ > 0) return;
      reached();
      await thawed;
    };
  });
  return pause;
}

/** More than one pack's worth. */
const LARGE = Object.fromEntries([...'abcdefghij'].map((name) => [name, name.repeat(1_000_000)]));

describe.skipIf(skipPostgres)('nodes', () => {
  let postgres;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.stop());

  async function emptyCluster() {
    const name = `test_${randomUUID().slice(0, 8)}`;
    const admin = await openPostgres(postgres.url);
    await sql`create database ${sql.id(name)}`.execute(admin.read).finally(() => admin.close());
    const url = postgres.url.replace(/postgres$/, name);
    const folder = mkdtempSync(join(tmpdir(), 'cuttle-nodes-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    return {
      stored: () =>
        readdirSync(folder)
          .map((pack) => readFileSync(join(folder, pack), 'latin1'))
          .join(''),
      /** Shares nothing with another but the database and the blobs. */
      async node(hooks) {
        const store = await logOn(await openPostgres(url));
        onTestFinished(() => store.database.close());
        return { ...store, ...filesOn(store, new FolderBlobs(folder), hooks) };
      },
      async processes(...jobs) {
        const options = { execArgv: ['--import', 'tsx'], env: {} };
        const children = jobs.map(() => fork(new URL('./node.ts', import.meta.url), options));
        const exits = children.map((child) => once(child, 'exit'));
        const kill = () => Promise.all(children.map((child, index) => child.kill('SIGKILL') && exits[index]));
        onTestFinished(kill);
        await Promise.all(children.map((child) => once(child, 'message')));
        const masterKey = newCipherKey();
        for (const [index, job] of jobs.entries()) children[index].send({ job, url, folder, masterKey });
        const answers = await Promise.all(children.map(async (child) => (await once(child, 'message'))[0]));
        expect(children.map(({ exitCode }) => exitCode)).toEqual(jobs.map(() => null));
        await kill();
        return answers;
      },
    };
  }

  test('processes that start at once on an empty database agree on its workspace and keys', async () => {
    const cluster = await emptyCluster();
    const answers = await cluster.processes('start', 'start', 'start', 'start');
    expect(answers[0].adminKey).toMatch('key of');
    expect(answers).toEqual(answers.map(() => answers[0]));
  });

  test('processes save, fork and restore while two others collect and are then killed', async () => {
    const cluster = await emptyCluster();
    const [one, other, ...collectors] = await cluster.processes('work', 'work', 'collect', 'collect');
    expect([one.error, other.error, ...collectors]).toEqual([
      undefined,
      undefined,
      'collecting',
      'collecting',
    ]);
    const node = await cluster.node({ list: aged });
    for (const { hand, files } of [one, other]) {
      await node.collect();
      expect(await node.restore(hand)).toEqual(files);
      await node.drop(hand);
    }
    await node.collect();
    expect(cluster.stored()).toBe('');
  });

  async function withGarbage(cluster, files = { old: 'garbage' }) {
    const node = await cluster.node();
    const hand = await node.newHand();
    await node.save(hand, files);
    await node.drop(hand);
    return node;
  }

  test.each([
    ['lives', 1],
    ['is frozen until its hold runs out', 2],
  ])('a long save outlasts collections elsewhere when its node %s', async (_, scans) => {
    const cluster = await emptyCluster();
    const [saver, collector, pause] = [await cluster.node(), await withGarbage(cluster), freezer()];
    const hand = await saver.newHand();
    const saving = saver.save(hand, async function* () {
      yield* Object.entries(LARGE);
      await pause.here();
    });
    await pause.frozen;
    if (scans > 1) await sql`update object_holds set expires_at = ''`.execute(collector.database.read);
    await collector.collect();
    await collector.collect();
    expect(cluster.stored().includes('aaaaaaaa')).toBe(scans === 1);
    pause.thaw();
    await saving;
    await collector.collect();
    expect(pause.calls).toBe(scans);
    expect(await collector.restore(hand)).toEqual(LARGE);
    expect(cluster.stored()).not.toContain('garbage');
  });

  test('a save stores again what was collected after it chose to share it', async () => {
    const [cluster, pause] = [await emptyCluster(), freezer()];
    const [saver, collector] = [await cluster.node({ put: pause.here }), await withGarbage(cluster)];
    const hand = await saver.newHand();
    const saving = saver.save(hand, { mine: 'garbage' });
    await pause.frozen;
    await collector.collect();
    pause.thaw();
    await saving;
    expect(await collector.restore(hand)).toEqual({ mine: 'garbage' });
  });

  test('a save that froze so long that its pack was taken for a stray writes another', async () => {
    const [cluster, pause] = [await emptyCluster(), freezer()];
    const [saver, collector] = [await cluster.node(), await cluster.node({ list: aged })];
    const hand = await saver.newHand();
    const { write } = saver.database;
    saver.database.write = (work) => pause.here().then(() => write(work));
    const saving = saver.save(hand, { a: 'late' });
    await pause.frozen;
    expect(cluster.stored()).toContain('late');
    await collector.collect();
    expect(cluster.stored()).toBe('');
    pause.thaw();
    await saving;
    expect(await collector.restore(hand)).toEqual({ a: 'late' });
  });

  test.each(['read', 'put', 'delete'])(
    'a collection that freezes at a %s harms nothing when it thaws',
    async (step) => {
      const [cluster, pause] = [await emptyCluster(), freezer()];
      const [frozen, node] = [
        await cluster.node({ [step]: pause.here }),
        await withGarbage(cluster, { a: 'kept', b: 'revived', c: 'garbage' }),
      ];
      const hand = await node.newHand();
      await node.save(hand, { a: 'kept' });
      const collecting = frozen.collect();
      await pause.frozen;
      await node.save(hand, { b: 'revived' });
      await node.collect();
      pause.thaw();
      await collecting;
      await node.collect();
      expect(await node.restore(hand)).toEqual({ a: 'kept', b: 'revived' });
      expect(cluster.stored()).not.toContain('garbage');
    },
  );

  test('an export keeps its files while another node collects them, and is imported whole', async () => {
    const cluster = await emptyCluster();
    const [node, other] = [await cluster.node(), await cluster.node()];
    const { database, workspaceId } = node;
    const agents = new Agents(database, [nativeHarness]);
    const environments = new Environments(database, () => undefined);
    const parts = {
      ...node,
      agents,
      environments,
      vaults: new Vaults(database),
      config: configFrom({}),
      folder: tmpdir(),
    };
    const agent = await agents.create({ workspaceId }, agentCreate.parse({ name: 'a', model: MODEL }));
    const environment = await environments.create({ workspaceId }, environmentCreate.parse({ name: 'e' }));
    const params = sessionCreate.parse({ agent: agent.id, environment_id: environment.id });
    const hand = await node.newHand(
      undefined,
      (await defineSession(parts, { workspaceId }, params)).definition,
    );
    await node.log.commit(hand.sessionId, (draft) => receive(draft, [message('Hello')]), AS_SYSTEM);
    await node.save(hand, LARGE);

    const archive = await new Exports(parts).open(workspaceId, hand.sessionId);
    await other.drop(hand);
    await other.collect();
    const imports = new Imports(parts);
    const { id } = await imports.receive(archive, undefined, (received) =>
      imports.create({ workspaceId }, received, {}),
    );
    await imports.sweep();
    await other.collect();
    const [copy] = (await other.log.getHead(id, { workspaceId })).definition.hands;
    expect(await other.restore({ ...copy, workspaceId })).toEqual(LARGE);
    await other.drop({ sessionId: id });
    await other.collect();
    expect(cluster.stored()).toBe('');
  });
});
