import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { sql } from 'kysely';
import { describe, expect, onTestFinished, test } from 'vitest';
import { newCipherKey } from '../../src/base/cipher.js';
import { unlock } from '../../src/catalog/vaults/master-key.js';
import { checkStore } from '../../src/cli/doctor/storage.js';
import { searchSessions } from '../../src/services/sessions/session-list.js';
import { openBlobs } from '../../src/store/open-blobs.js';
import { openPostgres } from '../../src/store/postgres.js';
import { sessionListQuery } from '../../src/wire/sessions.js';
import { runsOf, setDue, timesOf } from '../deployments/due.js';
import { filesOn, namesIn } from '../store/files.js';
import { cli } from '../support/cli.js';
import { MODEL } from '../support/client.js';
import { TestCluster } from '../support/cluster.js';
import { Conversation, ofType } from '../support/conversation.js';
import { flipBitOf } from '../support/damage.js';
import { ownDeployment } from '../support/deployment.js';
import { ending, inputsFor } from '../support/dreams.js';
import { downloadFrom, outputsOf, uploadTo } from '../support/files.js';
import { newStore } from '../support/memory.js';
import { skipPostgres, startPostgres } from '../support/postgres.js';
import { skipS3, startS3 } from '../support/s3.js';
import { soleSandbox } from '../support/sandboxes.js';
import { deploy, FAR_OFF } from '../support/schedules.js';
import { API_KEY } from '../support/server.js';
import { logOn } from '../support/store.js';
import { REACHING, upstream } from '../support/upstream.js';

const TEXT = "nul \0, 'quotes', \\ and 🦑";

/** A server that has been used, and an empty database. */
async function installation() {
  const [cuttle, postgres] = [await ownDeployment(), await startPostgres()];
  const database = await openPostgres(postgres.url);
  onTestFinished(() => database.close().then(postgres.stop));
  const bench = await cuttle.workbench();
  await bench.bash('echo saved > ~/early');
  await bench.conversation.turn(TEXT);
  expect((await cuttle.client.get('/v1/sessions?query=quotes')).data).toHaveLength(1);
  const vault = await cuttle.vault({
    type: 'static_bearer',
    mcp_server_url: 'https://mcp.example.com/',
    token: 'the-token',
  });
  const { dataDir, folder } = cuttle.server;
  const env = {
    PATH: process.env.PATH,
    CUTTLE_DATA_DIR: dataDir,
    CUTTLE_DATABASE_URL: postgres.url,
    CUTTLE_BLOB_URL: `file://${folder}/shared`,
  };
  const saved = (name) => readFileSync(join(dataDir, name), 'utf8').trim();
  const secret = async (masterKey, id) => {
    const { workspaceId } = await logOn(database);
    return (await unlock({ database, workspaceId, masterKey })).secrets.get({ workspaceId, id });
  };
  return { ...bench, cuttle, database, env, saved, secret, credential: vault.credentials[0].id };
}

describe.skipIf(skipPostgres)('cuttle migrate', () => {
  test.skipIf(skipS3)(
    'moves sessions, secrets and what only a sandbox had, and leaves the source usable',
    async () => {
      const [s3, { cuttle, database, bash, conversation, saved, secret, credential, ...rest }] =
        await Promise.all([startS3(), installation()]);
      onTestFinished(s3.stop);
      const env = { ...rest.env, ...s3.env, CUTTLE_BLOB_URL: `${s3.url}/blobs` };
      await bash(
        '(until [ -e /workspace/go ]; do sleep 0.05; done; echo unsaved > ~/late; touch /workspace/done) >/dev/null 2>&1 &',
      );
      const sandbox = await soleSandbox(cuttle.server);
      const inputs = inputsFor(await newStore(cuttle), [conversation]);
      const dream = await ending(cuttle, await cuttle.beta.dreams.create({ inputs, model: MODEL }));
      await expect(cli(env, 'migrate')).rejects.toThrow('Another Cuttle server');
      await cuttle.server.stop();
      const [id] = await cuttle.server.usedSandboxes();
      writeFileSync(join(env.CUTTLE_DATA_DIR, 'sandboxes', id, 'workspace/go'), '');
      await sandbox.made('done');
      writeFileSync(join(env.CUTTLE_DATA_DIR, 'api-key'), 'the-saved-admin-key\n');

      const { stdout, stderr } = await cli(env, 'migrate');
      expect(stderr).toMatch(/sandboxes: 1 saved.*events: (\d+) of \1/s);
      expect(stdout).toContain(join(env.CUTTLE_DATA_DIR, 'master-key'));
      const source = new Sqlite(join(env.CUTTLE_DATA_DIR, 'cuttle.db'), { readonly: true });
      const events = await database.read.selectFrom('events').selectAll().orderBy('processed_at').execute();
      expect(events).toEqual(source.prepare('select * from events order by processed_at').all());
      source.close();
      expect(await database.read.selectFrom('dreams').selectAll().execute()).toMatchObject([
        { id: dream.id },
      ]);
      const hands = database.read.selectFrom('hands').selectAll();
      const [hand] = await hands.where('made_for', '=', conversation.id).execute();
      expect(hand).toMatchObject({ node: null, sandbox_id: null, generation: 1, saved_generation: 1 });
      const store = await logOn(database);
      const found = await searchSessions(
        database.read,
        store.workspaceId,
        sessionListQuery.parse({ query: 'quot' }),
      );
      expect(found.data).toMatchObject([{ id: conversation.id }]);
      const files = filesOn(store, await openBlobs(env.CUTTLE_BLOB_URL, env));
      expect(await files.restore({ id: hand.id, workspaceId: store.workspaceId })).toMatchObject({
        early: 'saved\n',
        late: 'unsaved\n',
      });
      expect(await secret(saved('master-key'), 'admin_key')).toBe('the-saved-admin-key');
      expect(JSON.stringify(await secret(saved('master-key'), credential))).toContain('the-token');

      await expect(cli(env, 'migrate')).rejects.toThrow('already holds data');
      await cuttle.server.start();
      await conversation.open();
      expect((await bash('cat ~/late')).text).toBe('unsaved');
    },
  );

  test('gives a cluster that serves the same sessions, sandboxes, files, vaults and schedules', async () => {
    const site = await upstream(({ headers }) => `got ${headers.authorization === 'the-token'}`);
    const cuttle = await ownDeployment({ env: REACHING });
    const vault = await cuttle.vault({
      type: 'environment_variable',
      secret_name: 'TOKEN',
      secret_value: 'the-token',
      networking: { type: 'unrestricted' },
    });
    const { bash, conversation } = await cuttle.workbench({}, { vault_ids: [vault.id] });
    await bash('echo saved | tee ~/early /mnt/session/outputs/out');
    const { id: file_id } = await uploadTo(cuttle, 'notes.txt', 'uploaded');
    const history = await conversation.history();
    const agent = await cuttle.beta.agents.create({ name: 'scheduled', model: MODEL });
    const deployment = await deploy(cuttle, { agent: agent.id, schedule: FAR_OFF });
    await cuttle.server.stop();
    const due = await setDue(cuttle, Date.now(), deployment);

    const { dataDir, folder, options } = cuttle.server;
    const shared = {
      CUTTLE_BLOB_URL: `file://${folder}/shared`,
      CUTTLE_MASTER_KEY: readFileSync(join(dataDir, 'master-key'), 'utf8').trim(),
    };
    const cluster = await new TestCluster({ env: { ...options.env, ...shared } }).start();
    onTestFinished(() => cluster.destroy());
    const where = { CUTTLE_DATA_DIR: dataDir, CUTTLE_DATABASE_URL: cluster.postgres.url };
    await cli({ PATH: process.env.PATH, ...shared, ...where }, 'migrate');
    await Promise.all([cluster.add('api,harness'), cluster.add('hands')]);

    const client = cluster.client();
    const moved = await new Conversation(client, conversation.id).open();
    onTestFinished(() => moved.close());
    expect(await moved.history()).toEqual(history);
    await expect.poll(async () => timesOf(await runsOf(client, deployment))).toEqual([due]);
    const calls = [
      [{ name: 'bash', input: { command: `cat ~/early; curl -sS -H "Authorization: $TOKEN" ${site.url}` } }],
    ];
    for (const tag of cuttle.scripts.keys())
      cuttle.scripts.set(tag, () => ({ text: 'So.', calls: calls.pop() ?? [] }));
    const [result] = ofType(await moved.turn('Go on.'), 'agent.tool_result');
    expect(result.content[0].text).toBe('saved\ngot true');
    expect(String(await downloadFrom(client, (await outputsOf(client, moved.id)).out.id))).toBe('saved\n');
    await moved.turn([{ type: 'document', source: { type: 'file', file_id } }]);
    expect(conversation.requests().at(-1).messages.at(-1).content[0].source.data).toBe('uploaded');
  });

  test('a move that is killed or reads back wrong leaves no row, and can be run again', async () => {
    const { cuttle, database, ...rest } = await installation();
    await cuttle.server.stop();
    const env = { ...rest.env, CUTTLE_MASTER_KEY: newCipherKey(), CUTTLE_API_KEY: API_KEY };
    const run = (text) => sql.raw(text).execute(database.read);
    const onInsert = (body) =>
      run(
        `create or replace function meddle() returns trigger language plpgsql as $$ begin ${body}; return new; end $$`,
      );
    const workspaces = () => database.read.selectFrom('workspaces').select('id').execute();

    // A table that the command cannot know by name.
    const later = 'create table later (id text primary key, workspace_id text references workspaces (id))';
    new Sqlite(join(env.CUTTLE_DATA_DIR, 'cuttle.db'))
      .exec(`${later}; insert into later select 'row', id from workspaces`)
      .close();
    await run(later);
    await onInsert("new.id = 'changed'");
    await run('create trigger meddle before insert on later for each row execute function meddle()');
    await expect(cli(env, 'migrate')).rejects.toThrow('later could not be copied: It reads back differently');
    expect(await workspaces()).toEqual([]);

    await onInsert('perform pg_sleep(60)');
    const killed = cli(env, 'migrate');
    const sleeping = "from pg_stat_activity where wait_event = 'PgSleep'";
    await expect.poll(async () => (await run(`select pid ${sleeping}`)).rows).toHaveLength(1);
    killed.child.kill('SIGKILL');
    await expect(killed).rejects.toMatchObject({ signal: 'SIGKILL' });
    await run(`select pg_cancel_backend(pid) ${sleeping}`);
    expect(await workspaces()).toEqual([]);

    await run('drop trigger meddle on later');
    await cli(env, 'migrate');
    expect((await run('select id from later')).rows).toEqual([{ id: 'row' }]);
    expect(await rest.secret(env.CUTTLE_MASTER_KEY, 'admin_key')).toBe(API_KEY);
    expect(await namesIn(await openBlobs(env.CUTTLE_BLOB_URL))).toHaveLength(1);
    expect(existsSync(join(env.CUTTLE_DATA_DIR, 'migrating'))).toBe(false);
  });

  test('damage stops a move unless it is allowed, and doctor names it in the cluster', async () => {
    const { cuttle, env } = await installation();
    await uploadTo(cuttle, 'notes.txt', 'uploaded');
    await cuttle.server.stop();
    flipBitOf('uploaded', cuttle.server);
    await expect(cli(env, 'migrate')).rejects.toThrow('notes.txt');
    await cli(env, 'migrate', '--allow-damage');
    const cluster = { databaseUrl: env.CUTTLE_DATABASE_URL, blobUrl: env.CUTTLE_BLOB_URL };
    expect((await checkStore({}, cluster)).detail).toMatch(
      /^These are damaged:\nFile file_\w+ \("notes.txt"\)$/,
    );
  });

  test("a cluster's master key is rotated only while no node runs, and its backups are left to PostgreSQL", async () => {
    const { cuttle, database, env, saved, secret, credential } = await installation();
    await cuttle.server.stop();
    await expect(cli({ ...env, CUTTLE_BLOB_URL: '' }, 'migrate')).rejects.toThrow('CUTTLE_BLOB_URL');
    await expect(
      cli({ ...env, CUTTLE_BLOB_URL: `file://${env.CUTTLE_DATA_DIR}/blobs` }, 'migrate'),
    ).rejects.toThrow('of its own');
    await cli(env, 'migrate');
    for (const command of ['backup', 'restore'])
      await expect(cli(env, command, 'folder')).rejects.toThrow('pg_dump');

    const keys = { CUTTLE_MASTER_KEY: saved('master-key'), CUTTLE_NEW_MASTER_KEY: newCipherKey() };
    const rotate = (more) =>
      cli({ CUTTLE_DATABASE_URL: env.CUTTLE_DATABASE_URL, ...keys, ...more }, 'keys', 'rotate-master');
    const run = (text) => sql.raw(text).execute(database.read);
    await run(
      `drop table nodes cascade; create table nodes as select 'node' as id, ${Date.now() + 600_000} as expires_at`,
    );
    await expect(rotate()).rejects.toThrow('Stop them all');
    await run('update nodes set expires_at = 0');
    await expect(rotate({ CUTTLE_MASTER_KEY: '' })).rejects.toThrow("cluster's key");
    await expect(rotate({ CUTTLE_MASTER_KEY: newCipherKey() })).rejects.toThrow('not the key');
    await rotate();
    expect(JSON.stringify(await secret(keys.CUTTLE_NEW_MASTER_KEY, credential))).toContain('the-token');
    await expect(secret(keys.CUTTLE_MASTER_KEY, credential)).rejects.toThrow('not the key');
  });
});
