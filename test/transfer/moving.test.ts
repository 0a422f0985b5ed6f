import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { clientFor, TOOLSET } from '../support/client.js';
import { bash, forever, gate, message, ofType, text } from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { download, entriesOf, exportOf, imported, query, rowCounts, upload } from './archives.js';

const config = { checkpoints: { collect_every_seconds: 0.05 } };
const [here, there] = [useDeployment({ config }), useDeployment({ config })];

/** A session whose model plays the same script on both servers. */
async function converse(...params) {
  const conversation = await here.converse(...params);
  for (const [tag, script] of here.scripts) there.scripts.set(tag, script);
  return conversation;
}

const outputOf = (events) =>
  ofType(events, 'agent.tool_result')[0]
    .content.map((block) => block.text)
    .join('\n');

test('a session goes on elsewhere with the same history, model context and files', async () => {
  const MAKE = `mkdir -p a/b empty && head -c 3000000 /dev/urandom > a/b/big && ln a/b/big twin && ln -s /etc/passwd link &&
    truncate -s 5M sparse && touch $'\\xff' 日本 none && chmod 750 a && echo home > ~/h && echo out > /mnt/session/outputs/o`;
  const LIST = `find /workspace/* ~/h /mnt/session/outputs -printf '%p %y %m %n %l %Ts\\n' | sort; sha256sum twin sparse ~/h`;
  const original = await converse(
    [
      { thinking: 'Plan.', calls: [bash(MAKE)] },
      { calls: [bash('echo more >> ~/h')] },
      { calls: [bash(LIST)] },
      { text: 'Made.' },
      { calls: [bash(LIST)] },
    ],
    { metadata: { team: 'a' } },
    {
      title: 'Moving',
      metadata: { k: 'v' },
      networking: { type: 'limited', allowed_hosts: ['example.com'] },
    },
  );
  await original.turn('Make them. \0 \ud800');
  await here.beta.sessions.update(original.id, {
    title: 'Moved',
    agent: { tools: [{ ...TOOLSET, configs: [{ name: 'web_fetch', enabled: false }] }] },
  });
  const archive = await exportOf(here, original.id);
  expect(execFileSync('tar', ['tz'], { input: archive }).toString()).toMatch(/^session.json\nevents\//);

  const copy = await imported(there, archive);
  const [before, after] = await Promise.all([original.retrieve(), copy.retrieve()]);
  expect(after.id).not.toBe(before.id);
  expect(after).toMatchObject({
    title: 'Moved',
    metadata: { k: 'v' },
    usage: before.usage,
    agent: { ...before.agent, id: after.agent.id },
  });
  expect(await there.beta.agents.retrieve(after.agent.id)).toMatchObject({
    name: 'tester',
    metadata: { team: 'a' },
  });
  expect(
    (await there.beta.environments.retrieve(after.environment_id)).config.networking.allowed_hosts,
  ).toEqual(['example.com']);
  expect(await copy.history()).toEqual(await original.history());

  const [stayed, moved] = await Promise.all([original.turn('List them.'), copy.turn('List them.')]);
  expect(JSON.stringify(there.model.requests.at(-2))).toBe(JSON.stringify(here.model.requests.at(-2)));
  expect(outputOf(stayed)).toContain('/workspace/twin f 644 2');
  expect(outputOf(moved)).toContain(outputOf(stayed));
  expect(ofType(moved, 'session.error')).toEqual([]);

  const { data } = await there.client.get(`/v1/sessions/${copy.id}/log`, {
    query: { types: 'hand.checkpoint' },
  });
  const stored = query(there, 'select id from checkpoints').map(({ id }) => id);
  expect(stored.length).toBeGreaterThan(1);
  expect(new Set(data.map((record) => record.checkpoint_id)), 'earlier checkpoints').toEqual(new Set(stored));
});

test('copies on the same server use its agent and environment, and outlive the original and each other', async () => {
  const original = await converse([
    { calls: [bash('echo one > f')] },
    { text: 'Done.' },
    { calls: [bash('echo two >> f; cat f')] },
  ]);
  await original.turn('Write.');
  const { agent, environment_id } = await here.beta.sessions.archive(original.id);
  const archive = await exportOf(
    { url: here.url, key: (await here.newKey({ role: 'read_only' })).key },
    original.id,
  );
  const copies = await Promise.all([imported(here, archive), imported(here, archive)]);
  await here.beta.sessions.delete(original.id);
  for (const copy of copies) {
    expect(await copy.retrieve()).toMatchObject({ agent, environment_id, archived_at: null });
    expect(outputOf(await copy.turn('Add.'))).toMatch(/^one\ntwo\s+\[The sandbox was replaced/);
    await here.beta.sessions.delete(copy.id);
  }
});

test("a running session's calls are closed as unknown and never repeated, and its waiting input is kept", async () => {
  const started = bash('echo ran >> count; sleep 600');
  const original = await converse([
    { calls: [bash('echo saved > count')] },
    { calls: [started] },
    { calls: [bash('cat count')] },
    { calls: [bash('cat count')] },
  ]);
  await original.send(message('Go.'));
  const starts = () =>
    here.client.get(`/v1/sessions/${original.id}/log`, { query: { types: 'call.started' } });
  await expect.poll(async () => (await starts()).data.length, { timeout: 20_000 }).toBe(2);
  await original.send(message('Waiting.'));

  const copy = await imported(there, await exportOf(here, original.id));
  const history = await copy.history();
  expect(ofType(history, 'agent.tool_result').at(-1)).toMatchObject({
    is_error: true,
    content: [{ text: expect.stringContaining('unknown') }],
  });
  expect(history.at(-1)).toMatchObject({ content: text('Waiting.'), processed_at: null });
  const events = await copy.turn('Go on.');
  expect(ofType(events, 'user.message')).toHaveLength(2);
  // Nobody saw what the command that was running made of the shell.
  const [withheld, read] = ofType(events, 'agent.tool_result').map(({ content }) =>
    content.map(({ text }) => text).join(),
  );
  expect(withheld).toMatch(/^This command did not run.*The sandbox was replaced.*did not survive/s);
  expect(read).toBe('saved');
  expect((await original.retrieve()).status).toBe('running');
  await original.send({ type: 'user.interrupt' });
});

test('a session that waits for the model or for the client arrives ready for a message', async () => {
  const asked = gate();
  let requests = 0;
  const thinking = await converse(() => {
    asked.open();
    return requests++ > 0 ? { text: 'Here.' } : forever();
  });
  await thinking.send(message('Go.'));
  await asked.opened;
  const tools = [{ type: 'custom', name: 'ask', description: 'Asks.', input_schema: { type: 'object' } }];
  const waiting = await converse([{ calls: [{ name: 'ask', input: {} }] }], { tools });
  await waiting.turn('Go.');
  for (const { id } of [thinking, waiting]) {
    const copy = await imported(there, await exportOf(here, id));
    expect((await copy.turn('Go on.')).at(-1).stop_reason).toEqual({ type: 'end_turn' });
  }
});

test("vaults and tokens stay behind, and the query binds this workspace's own", async () => {
  const resources = [
    { type: 'github_repository', url: 'https://git.invalid/a/b', authorization_token: 'old' },
  ];
  const original = await converse([], {}, { vault_ids: [(await here.vault()).id], resources });
  const before = await original.retrieve();
  await here.beta.environments.delete(before.environment_id);
  const archive = await exportOf(here, original.id);
  const plain = await (await imported(here, archive)).retrieve();
  expect(plain).toMatchObject({ vault_ids: [], resources: [{ url: resources[0].url }] });
  expect(plain.resources[0].id).not.toBe(before.resources[0].id);
  await here.beta.sessions.resources.update(plain.resources[0].id, {
    session_id: plain.id,
    authorization_token: 'new',
  });

  const [vault, environment] = [await there.vault(), await there.beta.environments.create({ name: 'mine' })];
  const bound = await imported(there, archive, `?vault_ids=${vault.id}&environment_id=${environment.id}`);
  expect(await bound.retrieve()).toMatchObject({ vault_ids: [vault.id], environment_id: environment.id });

  const workspace = await here.client.post('/v1/workspaces', { body: { name: 'other' } });
  const { key } = await here.newKey({ workspace_id: workspace.id });
  const stranger = { url: here.url, key };
  expect((await upload(stranger, archive, `?vault_ids=${before.vault_ids}`)).status).toBe(404);
  expect((await upload(stranger, archive, `?environment_id=${plain.environment_id}`)).status).toBe(404);
  const { body } = await upload(stranger, archive);
  expect((await clientFor(here.url, key).beta.agents.retrieve(body.agent.id)).id).not.toBe(before.agent.id);
});

test('any content type will do, and an Idempotency-Key makes one session of one archive', async () => {
  const [archive, other] = [
    await exportOf(here, (await converse()).id),
    await exportOf(here, (await converse()).id),
  ];
  const ids = new Set();
  for (const type of [
    'application/json',
    'application/x-www-form-urlencoded',
    'text/plain',
    'application/gzip',
  ])
    ids.add((await upload(there, archive, '', { 'content-type': type, 'idempotency-key': 'once' })).body.id);
  expect([...ids]).toEqual([expect.stringMatching(/^sesn_/)]);
  expect((await upload(there, other, '', { 'idempotency-key': 'once' })).body.error.message).toMatch(
    'different request',
  );
});

test("files must fit the new server's disk limit, where a hard link takes no room", async () => {
  const small = await ownDeployment({ config: { sandboxes: { disk_mb: 5 } } });
  const { bash: run, conversation } = await here.workbench();
  await run('yes | head -c 3M > a; ln a b; ln a c');
  await imported(small, await exportOf(here, conversation.id));
  await run('cp a d; cp a e');
  expect((await upload(small, await exportOf(here, conversation.id))).body.error.message).toMatch('disk_mb');
});

test('an export keeps its files while it is read, and lets go of them when its client leaves', async () => {
  const original = await converse([{ calls: [bash('head -c 48M /dev/urandom > big')] }]);
  await original.turn('Write.');
  const [read, dropped] = [await download(here, original.id), await download(here, original.id)];
  const held = rowCounts(here, 'objects').objects;
  await here.beta.sessions.delete(original.id);
  await expect
    .poll(() => query(here, 'select sum(garbage) n from workspaces')[0].n, { timeout: 20_000 })
    .toBe(0);

  const archive = Buffer.from(await read.arrayBuffer());
  expect((await entriesOf(archive)).filter(({ body }) => body.length === 2 ** 20)).toHaveLength(48);
  await imported(there, archive);
  await dropped.body.cancel();
  await expect.poll(() => rowCounts(here, 'objects').objects, { timeout: 20_000 }).toBeLessThan(held - 48);
});
