// The commands that list, show and remove resources, as real processes against a real server.

import { toFile } from '@anthropic-ai/sdk';
import { expect, test } from 'vitest';
import { KINDS } from '../../src/cli/resources/kinds.js';
import { mcpServer, sessionWith } from '../mcp/servers.js';
import { MODEL } from '../support/client.js';
import { forever, message } from '../support/conversation.js';
import { REACHING } from '../support/upstream.js';
import { site } from '../worker/site.js';
import { Command } from './command.js';
import { useCommandLine } from './command-line.js';

const { cuttle, run, json } = useCommandLine({ env: REACHING });

const post = (path, body) => cuttle.client.post(`/v1/${path}`, { body });
const inTerminal = (...args) =>
  new Command(args, { env: { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key }, inTerminal: true });
const VARIABLE = {
  type: 'environment_variable',
  secret_value: 'hidden',
  networking: { type: 'unrestricted' },
};

/** Each makes one, and gives its id and then the words that name it. */
const MAKERS = {
  agents: async () => [(await post('agents', { name: 'it', model: MODEL })).id, 'it'],
  environments: async () => [(await post('environments', { name: 'it' })).id, 'it'],
  async deployments() {
    const agent = (await post('agents', { name: 'other', model: MODEL })).id;
    const environment_id = (await post('environments', { name: 'other' })).id;
    const made = await post('deployments', {
      name: 'it',
      agent,
      environment_id,
      initial_events: [message('Go.')],
    });
    return [made.id, 'it'];
  },
  files: async () => [
    (await cuttle.beta.files.upload({ file: await toFile(Buffer.from('1'), 'it.txt') })).id,
    'it.txt',
  ],
  async skills() {
    const file = await toFile(Buffer.from('---\ndescription: Does.\n---\n'), 'it/SKILL.md');
    return [(await cuttle.beta.skills.create({ files: [file] })).id, 'it'];
  },
  vaults: async () => [(await post('vaults', { display_name: 'it' })).id, 'it'],
  async credentials() {
    const { id } = await post('vaults', { display_name: 'holder' });
    return [
      (await post(`vaults/${id}/credentials`, { auth: { ...VARIABLE, secret_name: 'IT' } })).id,
      'holder',
      'IT',
    ];
  },
  'memory-stores': async () => [(await post('memory_stores', { name: 'it' })).id, 'it'],
  async memories() {
    const { id } = await post('memory_stores', { name: 'holder' });
    return [(await post(`memory_stores/${id}/memories`, { path: '/it', content: '' })).id, 'holder', '/it'];
  },
  async 'eval-cases'() {
    const agent = await post('agents', { name: 'holder', model: 'scripted' });
    const environment = await post('environments', { name: 'of a case' });
    const { id } = await post('sessions', { agent: agent.id, environment_id: environment.id });
    const saved = await post('eval_cases', {
      name: 'it',
      from: { session: id },
      prompt: 'Hi.',
      check: 'true',
    });
    return [saved.id, 'it'];
  },
  async webhooks() {
    const url = 'https://hooks.invalid/it';
    return [
      (await post('webhook_endpoints', { url, event_types: ['vault_credential.refresh_failed'] })).id,
      url,
    ];
  },
  async workers() {
    const desk = await site(cuttle);
    await (
      await desk.worker({ args: ['--mcp', `node '${import.meta.dirname}/../worker/careless-device.mjs'`] })
    ).stop();
    const [{ id, name }] = await desk.workers();
    return [id, desk.id, name];
  },
  async 'worker-keys'() {
    const { id } = await post('environments', { name: 'holder', config: { type: 'self_hosted' } });
    return [(await post(`environments/${id}/keys`, { name: 'it' })).id, 'holder', 'it'];
  },
  workspaces: async () => [(await post('workspaces', { name: 'it' })).id, 'it'],
  keys: async () => [(await post('api_keys', { name: 'it' })).id, 'it'],
};

test.for([...KINDS.map(({ plural }) => plural), 'keys'])(
  '%s are listed, shown and removed by name',
  async (kind) => {
    const [id, ...names] = await MAKERS[kind]();
    const [listed, shown] = await Promise.all([
      run(kind, 'list', ...names.slice(0, -1)),
      json(kind, 'show', ...names),
    ]);
    expect(listed.stdout, listed.stderr).toContain(`${id}\t${names.at(-1)}\t`);
    expect(shown.id).toBe(id);
    const removed = await json(kind, 'remove', ...names, '--yes');
    expect(removed.id).toBe(id);
    expect(removed.archived_at ?? removed.type).toMatch(/^\d{4}-|_deleted$/);
  },
);

test('nothing is removed without a yes, or by a name that several have', async () => {
  const [one, two] = await Promise.all([1, 2].map(() => post('memory_stores', { name: 'twin' })));
  const [unasked, ambiguous] = await Promise.all([
    run('memory-stores', 'remove', one.id),
    run('memory-stores', 'remove', 'twin', '--yes'),
  ]);
  expect(unasked).toMatchObject({ code: 2, stderr: expect.stringContaining('Add --yes') });
  expect(ambiguous).toMatchObject({ code: 2, stderr: expect.stringContaining(two.id) });
  for (const [answer, code, isArchived] of [
    ['', 1, false],
    ['y', 0, true],
  ]) {
    const asked = inTerminal('memory-stores', 'archive', one.id);
    await asked.type('[y/N]', `${answer}\r`);
    expect(await asked.exited).toBe(code);
    expect(Boolean((await cuttle.beta.memoryStores.retrieve(one.id)).archived_at)).toBe(isArchived);
  }
  expect((await json('memory-stores', 'show', 'twin')).id).toBe(two.id);
});

test("other people's text stays text", async () => {
  const { id } = await post('agents', {
    name: 'a\x1b[2J\u202e',
    model: MODEL,
    system: 'b\x1b]0;x\x07\u202e\nid: 1',
  });
  const results = await Promise.all([
    run('agents', 'list'),
    run('agents', 'show', id),
    run('agents', 'remove', id),
  ]);
  for (const { stdout, stderr } of results) {
    expect(stdout + stderr).toContain(id);
    expect(stdout + stderr).not.toMatch(/[^\P{Cc}\t\n]|\u202e|^id: 1/mu);
  }
});

test("a name means your own private vault, and not another's", async () => {
  const headers = { authorization: `Bearer ${(await cuttle.newKey()).key}` };
  await cuttle.raw('POST', '/v1/vaults', {
    headers,
    body: JSON.stringify({ display_name: 'mail', private: true }),
  });
  const own = await json('vaults', 'create', 'mail', '--private');
  expect(own.private).toBe(true);
  expect(await json('vaults', 'show', 'mail')).toEqual(own);
  expect((await run('vaults', 'list')).stdout).toContain(own.owner.name);
});

test('a secret is typed unseen or piped in, and reaches its server', async () => {
  await json('vaults', 'create', 'work');
  const typed = inTerminal('credentials', 'set', 'work', 'TOKEN', '--host', 'api.example.com');
  await typed.type('not shown', 'swordfish\r');
  expect(await typed.exited, typed.stdout).toBe(0);
  expect(typed.stdout).not.toContain('swordfish');

  const server = await mcpServer();
  for (const token of ['first', 'second']) {
    const piped = run('credentials', 'set', 'work', server.url);
    piped.child.stdin.end(`${token}\r\n`);
    expect(await piped).toMatchObject({ code: 0 });
  }
  const held = await json('credentials', 'list', 'work');
  expect(held.map(({ auth }) => auth)).toMatchObject([
    { mcp_server_url: server.url },
    { secret_name: 'TOKEN', networking: { allowed_hosts: ['api.example.com'] } },
  ]);
  await (await sessionWith(cuttle, server, { id: held[0].vault_id })).act();
  expect(server.ran[0].headers.authorization).toBe('Bearer second');

  const [inline, anywhere] = await Promise.all([
    run('credentials', 'set', 'work', 'TOKEN=swordfish'),
    run('credentials', 'set', 'work', 'OTHER'),
  ]);
  expect(inline).toMatchObject({ code: 2, stderr: expect.not.stringContaining('swordfish') });
  expect(anywhere).toMatchObject({ code: 2, stderr: expect.stringContaining('--host') });
});

test('a session is interrupted, archived and deleted', async () => {
  const conversation = await cuttle.converse(forever);
  await conversation.send(message('Go.'));
  await conversation.until('span.model_request_start');
  const { id } = conversation;
  expect((await run('sessions', 'delete', id, '--yes')).stderr).toContain(`cuttle sessions interrupt ${id}`);
  await json('sessions', 'interrupt', id);
  await conversation.until('session.status_idle');
  expect((await json('sessions', 'archive', id, '--yes')).archived_at).toBeTruthy();
  await json('sessions', 'delete', id, '--yes');
  await expect(cuttle.beta.sessions.retrieve(id)).rejects.toMatchObject({ status: 404 });
});
