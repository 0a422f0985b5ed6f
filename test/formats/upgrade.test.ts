// The last release, built from its own commit, does the work. This build then takes over.

import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { buildRelease, hasReleaseCommit, RELEASE_COMMIT } from '../../scripts/release.mjs';
import { forkOf, obey, run } from '../forks/forking.js';
import { cli } from '../support/cli.js';
import { clientFor, TOOLSET } from '../support/client.js';
import { ALL_ROLES } from '../support/cluster.js';
import { bash, Conversation, message, ofType } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { divergedRepository, gitHost } from '../support/git.js';
import { until, watch } from '../support/live-output.js';
import { newStore } from '../support/memory.js';
import { skipPostgres } from '../support/postgres.js';
import { soleSandbox } from '../support/sandboxes.js';
import { TestServer } from '../support/server.js';
import { childrenIn, delegate, doing, reportsIn, team } from '../support/team.js';
import { REACHING } from '../support/upstream.js';
import { exportOf, imported } from '../transfer/archives.js';
import { run as runAsPerson } from '../visits/visitor.js';
import { appears, site } from '../worker/site.js';

const skip = !hasReleaseCommit() && !process.env.CI;
if (skip) console.warn(`This clone lacks commit ${RELEASE_COMMIT}, so the tests of an upgrade are skipped.`);

const NOTE = '/mnt/memory/notes/note.md';
const ASKING = { ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } };
const DATABASES = [
  { name: 'SQLite', nodes: undefined },
  ...(skipPostgres ? [] : [{ name: 'PostgreSQL', nodes: [ALL_ROLES] }]),
];

let build: string;

async function released(nodes?: string[], env = {}) {
  const cuttle = await ownDeployment({ build, nodes, env });
  const server = cuttle.server ?? cuttle.cluster.nodes[0];
  const upgrade = async () => {
    expect(await server.stop()).toBe(0);
    server.options.build = undefined;
    await server.start();
  };
  return { cuttle, server, upgrade };
}

/**
 * The release did not ask for tools' input to be streamed, and the stand-in binds thinking to every field of a tool. So it may
 * refuse each session's earlier thinking once, after which the session goes on without.
 */
function allowStaleThinking({ model: { refusals } }, sessions: number) {
  const others = refusals.filter((refusal) => !refusal.includes('Invalid `signature`'));
  expect(refusals.length - others.length).toBeLessThanOrEqual(sessions);
  refusals.splice(0, refusals.length, ...others);
}

/** Makes sessions of every kind. It gives a check that a server has them all, and that each goes on. */
async function populate(cuttle) {
  const store = await newStore(cuttle, { '/note.md': 'first\n' });
  const parent = await cuttle.converse(obey, {}, { resources: [store.resource()] });
  await run(parent, `echo parent > file; chmod 750 file; ln -s file link; echo second >> ${NOTE}`);
  const fork = await forkOf(parent);
  await run(fork, 'echo fork >> file');

  const child = await cuttle.agent(doing(bash('echo child >> log; cat log')), { name: 'child' });
  const leader = await team(cuttle, [child]);
  const [thread] = childrenIn(await leader.lead(delegate('child')));

  const asking = await cuttle.converse(obey, { tools: [ASKING] });
  const [waiting] = ofType(await asking.turn('$ echo approved'), 'agent.tool_use');

  const sessions = [parent, fork, leader.conversation, asking];
  for (const each of sessions) each.close();
  const paths = [
    '/v1/sessions',
    '/v1/agents',
    `/v1/memory_stores/${store.id}/memory_versions`,
    `/v1/sessions/${leader.session_id}/threads/${thread}/events`,
    ...sessions.flatMap(({ id }) => [`/v1/sessions/${id}/events`, `/v1/sessions/${id}/threads`]),
  ];
  const answersOf = (client) => Promise.all(paths.map(async (path) => timeless(await client.get(path))));
  const answers = await answersOf(cuttle.client);

  const check = async (client) => {
    expect(await answersOf(client)).toMatchObject(answers);
    const [parent, fork, coordinator, asking] = await Promise.all(
      sessions.map(({ id }) => new Conversation(client, id).open()),
    );
    onTestFinished(() => [parent, fork, coordinator, asking].forEach((each) => void each.close()));

    // What it wrote before still counts as read, so this is no conflict.
    expect((await run(parent, `printf 'first\\nthird\\n' > ${NOTE}; cat link; stat -c %a file`)).text).toBe(
      'parent\n750',
    );
    expect((await run(fork, `cat file /mnt/memory/notes/*`)).text).toBe('parent\nfork\nfirst\nthird');
    const [result] = ofType(await parent.history(), 'agent.tool_result');
    expect((await run(await forkOf(fork, { event_id: result.id }), 'cat file')).text).toBe('parent');

    leader.plan(delegate('child'));
    expect(reportsIn(await coordinator.turn('Go.'))).toEqual([expect.stringMatching(/^child\nchild\b/)]);

    leader.plan(
      { name: 'send_to_agent', input: { thread_id: thread, message: 'Again.' } },
      { name: 'wait_for_agents' },
    );
    expect(reportsIn(await coordinator.turn('Go.'))).toEqual([expect.stringMatching(/^(child\s*){3}/)]);

    await asking.send({ type: 'user.tool_confirmation', tool_use_id: waiting.id, result: 'allow' });
    expect(ofType(await asking.until(), 'agent.tool_result')[0].content[0].text).toBe('approved');
  };
  return { fork, check };
}

/** Without the one field that moves with the clock. */
function timeless(answer) {
  return JSON.parse(JSON.stringify(answer, (key, value) => (key === 'duration_seconds' ? undefined : value)));
}

describe.skipIf(skip)('after an upgrade from the last release', () => {
  beforeAll(() => {
    build = buildRelease();
  }, 600_000);

  test.for(DATABASES)('every session on $name is whole, and goes on', async ({ nodes }) => {
    const { cuttle, upgrade } = await released(nodes);
    const { check } = await populate(cuttle);
    await upgrade();
    await check(cuttle.client);
    allowStaleThinking(cuttle, 4);
  });

  test('a request that it answered is not done again', async () => {
    const { cuttle, upgrade } = await released();
    const create = (name) =>
      cuttle.beta.environments.create({ name }, { headers: { 'Idempotency-Key': 'once' } });
    const first = await create('first');
    await upgrade();
    expect(await create('first')).toEqual(first);
    await expect(create('other')).rejects.toThrow('was used for a different request');
  });

  test('its shallow clone gets its history, and until then nobody takes it for whole', async () => {
    const { cuttle, upgrade } = await released(undefined, REACHING);
    const host = await gitHost();
    const app = divergedRepository(host);
    const resources = [{ ...app.resource, checkout: { type: 'branch', name: 'topic' } }];
    const conversation = await cuttle.converse(obey, {}, { resources });
    const before = await run(
      conversation,
      'cd app; echo mine > mine; git add .; git commit -qm Mine; ls .git',
    );
    expect(before.text).toContain('shallow');
    conversation.close();
    await upgrade();
    await conversation.open();

    host.tokens.set('team/app', 'another-token');
    expect((await run(conversation, 'true')).note).toContain('can silently bring deleted files back');
    host.tokens.set('team/app', 'the-token');
    app.commit('unseen');
    const rebased = await run(
      conversation,
      'cd /workspace/app; git rebase -q origin/main; echo * $(git tag) $(git log --format=%s)',
    );
    expect(rebased.text).toBe('README feature mine v1 Mine Feature third second first');
    allowStaleThinking(cuttle, 1);
  });

  test("its worker can neither set an environment's variables nor let a person in, and the client is told so", async () => {
    const cuttle = await ownDeployment();
    const office = await site(cuttle);
    await cuttle.beta.environments.update(office.id, { config: { type: 'self_hosted', env: { A: '1' } } });
    await office.worker({ build });
    const session = await office.session();
    expect((await runAsPerson(cuttle, session.conversation.id, 'true')).message).toContain('too old');
    const { errors } = await session.run(bash('true'));
    expect(errors).toMatchObject([{ error: { message: expect.stringContaining('Upgrade the worker') } }]);
  });

  test('its worker goes on serving this server, until it is removed', async () => {
    const cuttle = await ownDeployment();
    const office = await site(cuttle);
    const worker = await office.worker({ build });
    const session = await office.session();
    expect(await session.run(bash('echo kept | tee file'))).toEqual({
      text: 'kept',
      isError: false,
      errors: [],
    });
    await session.begin(bash('touch began; sleep 600'));
    await appears(() => worker.path('began'));
    expect((await session.interrupt()).isError).toBe(true);
    expect((await session.run(bash('cat file'))).text).toBe('kept');

    await cuttle.client.delete(`/v1/environments/${office.id}/workers/${worker.id}`);
    expect(await worker.exited).toBe(1);
    expect(worker.stderr).toContain('was removed from its environment');
  });

  test('a watched command runs to its end on its worker, and in its sandbox, with no live output', async () => {
    const cuttle = await ownDeployment();
    const office = await site(cuttle);
    const worker = await office.worker({ build });
    const session = await office.session();
    const reader = await watch(cuttle.client, session.conversation.id);
    await session.begin(bash(`echo one; sleep 0.3; touch began; ${until('go')}; sleep 0.3`));
    await appears(() => worker.path('began'));
    await worker.stop('SIGKILL');
    worker.options.build = undefined;
    await worker.start();
    const late = await watch(cuttle.client, session.conversation.id);
    writeFileSync(worker.path('go'), '');
    expect(await session.finish()).toMatchObject({ text: 'one', isError: false });
    expect([...reader.outputs(), ...late.outputs()]).toEqual([]);
  });

  test('its backup restores, and its export imports', async () => {
    const { cuttle, server } = await released();
    const { fork, check } = await populate(cuttle);
    const [archive, history] = [await exportOf(cuttle, fork.id), await fork.history()];
    const backup = join(server.folder, 'backup');
    const env = { CUTTLE_DATA_DIR: server.dataDir };
    await promisify(execFile)(process.execPath, [join(build, 'dist/cli.js'), 'backup', backup], { env });
    await server.stop();

    const restored = new TestServer({ env: server.options.env });
    onTestFinished(() => restored.destroy());
    await cli({ CUTTLE_DATA_DIR: restored.dataDir }, 'restore', backup);
    const { url } = await restored.start();
    await check(clientFor(url));

    const copy = await imported({ url, key: cuttle.key, client: clientFor(url) }, archive);
    const said = (events) => events.map(({ type, content, input }) => ({ type, content, input }));
    expect(said(await copy.history())).toEqual(said(history));
    expect((await run(copy, 'cat link')).text).toBe('parent\nfork');
    allowStaleThinking(cuttle, 5);
  });

  test.for(DATABASES)(
    'a command that was running on $name gives its result, and its sandbox is replaced',
    async ({ nodes }) => {
      const { cuttle, server, upgrade } = await released(nodes);
      const conversation = await cuttle.converse(obey);
      await conversation.send(
        message(
          '$ echo ran >> runs; touch /tmp/old; until [ -e go ]; do sleep 0.02; done; echo late > late; echo real',
        ),
      );
      const sandbox = await soleSandbox(server);
      await sandbox.made('runs');
      const [id] = await server.usedSandboxes();
      conversation.close();
      await upgrade();

      await conversation.open();
      sandbox.touch('go');
      expect(ofType(await conversation.until(), 'agent.tool_result')).toMatchObject([
        { is_error: false, content: [{ text: 'real' }] },
      ]);
      expect(await run(conversation, 'cat runs late; [ ! -e /tmp/old ]')).toMatchObject({
        text: 'ran\nlate',
        note: expect.stringMatching(/because Cuttle was upgraded.*hold the changes of every earlier call/),
      });
      expect(await server.usedSandboxes()).not.toContain(id);
      allowStaleThinking(cuttle, 1);
    },
  );
});
