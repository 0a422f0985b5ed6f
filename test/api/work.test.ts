// The work queue of a self-hosted environment, with the SDK's own worker as its client.

import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import { expect, onTestFinished, test } from 'vitest';
import { ASYNC, opening, script, toldIn } from '../support/async-tools.js';
import { TOOLSET } from '../support/client.js';
import { all, bash, Conversation, message, ofType, text, typesOf } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();
const bearing = (authToken: string) =>
  new Anthropic({ baseURL: cuttle.url, apiKey: null, authToken, maxRetries: 0, logLevel: 'off' });

async function hosted() {
  const { id } = await cuttle.beta.environments.create({ name: 'mine', config: { type: 'self_hosted' } });
  const key = await cuttle.client.post(`/v1/environments/${id}/keys`);
  const { work } = bearing(key.key).beta.environments;
  const at = { environment_id: id };
  return {
    id,
    key,
    work,
    at,
    states: async () => (await all(work.list(id))).map(({ state }) => state).reverse(),
    async converse(script = [], agentParams = {}, params = {}) {
      const agent = await cuttle.agent(script, agentParams);
      const session = await cuttle.beta.sessions.create({ agent: agent.id, ...at, ...params });
      const conversation = await new Conversation(cuttle.client, session.id, agent.requests).open();
      onTestFinished(() => conversation.close());
      return conversation;
    },
    /** Takes the next item as a worker would, and gives it with a client that shows its token. */
    async claim(params = {}) {
      const item = await work.poll(id, { block_ms: 999 });
      const { sessions_token } = JSON.parse(Buffer.from(item.secret, 'base64url').toString());
      const { beta } = bearing(sessions_token);
      await beta.environments.work.ack(item.id, at);
      const first = { ...at, expected_last_heartbeat: 'NO_HEARTBEAT', ...params };
      return { item, beta, beat: await beta.environments.work.heartbeat(item.id, first) };
    },
    startWorker() {
      const workdir = mkdtempSync(join(tmpdir(), 'cuttle-worker-'));
      const stop = new AbortController();
      const options = { environmentId: id, environmentKey: key.key, workdir, signal: stop.signal };
      const running = work.worker(options).run();
      onTestFinished(async () => {
        stop.abort();
        await running;
        rmSync(workdir, { recursive: true });
      });
      return workdir;
    },
  };
}

async function untilDone(conversation: Conversation) {
  const events = [];
  while (events.at(-1)?.stop_reason.type !== 'end_turn') events.push(...(await conversation.until()));
  return events;
}

const write = (file_path: string, content: string) => ({ name: 'write', input: { file_path, content } });

test("the SDK's worker runs the calls that waited for it, and only those of the main hand", async () => {
  const environment = await hosted();
  const conversation = await environment.converse([
    { calls: [write('note', 'mine')] },
    { calls: [{ name: 'read', input: { file_path: 'note' } }, bash('ls; hostname', { hand: 'cloud' })] },
  ]);
  const cloud = await cuttle.beta.environments.create({ name: 'cloud' });
  await cuttle.client.post(`/v1/sessions/${conversation.id}/hands`, {
    body: { name: 'cloud', environment_id: cloud.id },
  });
  const waiting = await conversation.turn('Go.');
  expect(waiting.at(-1).stop_reason.event_ids).toEqual([ofType(waiting, 'agent.tool_use')[0].id]);

  const workdir = environment.startWorker();
  const events = await untilDone(conversation);
  expect(readFileSync(join(workdir, 'note'), 'utf8')).toBe('mine');
  expect(ofType(events, 'user.tool_result')).toMatchObject([{ is_error: false }, { content: text('mine') }]);
  expect(ofType(events, 'agent.tool_result')).toMatchObject([{ content: text('sandbox') }]);
  expect(await environment.states()).toEqual(['active']);
  await expectRefusal(cuttle.client.post(`/v1/sessions/${conversation.id}/fork`), 400, 'files_on_worker');
});

test("the SDK's worker is neither offered nor given a field that it would ignore", async () => {
  const grepFields = (conversation) =>
    Object.keys(conversation.requests()[0].tools.find(({ name }) => name === 'grep').input_schema.properties);
  const environment = await hosted();
  const conversation = await environment.converse([
    {
      calls: [{ name: 'grep', input: { pattern: 'x', limit: 1 } }, bash('true', { run_in_background: true })],
    },
  ]);
  expect(ofType(await conversation.turn('Go.'), 'agent.tool_result')).toMatchObject([
    {
      is_error: true,
      content: text(
        "grep: Nothing was done, because this hand's worker does not take limit. It takes pattern, path.",
      ),
    },
    {
      is_error: true,
      content: text(
        "bash: Nothing was done, because this hand's worker does not take run_in_background. It takes command, restart, timeout_ms.",
      ),
    },
  ]);
  expect(grepFields(conversation)).toEqual(['pattern', 'path']);

  const mixed = await environment.converse();
  const cloud = await cuttle.beta.environments.create({ name: 'cloud' });
  await cuttle.client.post(`/v1/sessions/${mixed.id}/hands`, {
    body: { name: 'cloud', environment_id: cloud.id },
  });
  await mixed.turn('Go.');
  expect(grepFields(mixed)).toContain('limit');
});

test("the SDK's worker waits for a confirmation, and runs no call that is denied", async () => {
  const environment = await hosted();
  const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }];
  const conversation = await environment.converse([{ calls: [write('yes', '1'), write('no', '2')] }], {
    tools,
  });
  const workdir = environment.startWorker();
  const uses = ofType(await conversation.turn('Go.'), 'agent.tool_use');
  await conversation.send(
    ...uses.map(({ id }, index) => ({
      type: 'user.tool_confirmation',
      tool_use_id: id,
      result: index ? 'deny' : 'allow',
    })),
  );
  await untilDone(conversation);
  expect(readFileSync(join(workdir, 'yes'), 'utf8')).toBe('1');
  expect(() => readFileSync(join(workdir, 'no'))).toThrow('ENOENT');
});

test('work is offered again when its worker vanishes, and an empty result is accepted', async () => {
  const environment = await hosted();
  const conversation = await environment.converse([{ calls: [bash('true'), bash('true')] }]);
  const uses = ofType(await conversation.turn('Go.'), 'agent.tool_use');
  const lost = await environment.claim({ desired_ttl_seconds: 1 });
  await expect.poll(environment.states).toEqual(['stopped', 'queued']);
  const next = await environment.claim();
  const late = { ...environment.at, expected_last_heartbeat: lost.beat.last_heartbeat };
  expect(await lost.beta.environments.work.heartbeat(lost.item.id, late)).toMatchObject({
    lease_extended: false,
  });

  const events = [text(''), undefined].map((content, index) => ({
    type: 'user.tool_result',
    tool_use_id: uses[index].id,
    content,
  }));
  await next.beta.sessions.events.send(conversation.id, { events });
  await next.beta.sessions.events.send(conversation.id, { events });
  expect(typesOf(await untilDone(conversation))).toContain('agent.message');
  expect(ofType(await conversation.history(), 'user.tool_result')).toHaveLength(2);
});

test('an item goes from queued to stopped, and new input queues another', async () => {
  const environment = await hosted();
  const { id, work, at } = environment;
  const admin = cuttle.beta.environments.work;
  expect(await work.poll(id)).toBeNull();
  const polled = work.poll(id, { block_ms: 999, 'Anthropic-Worker-ID': 'one' });
  const conversation = await environment.converse();
  const item = (await polled) ?? (await work.poll(id));
  expect(item).toMatchObject({ state: 'queued', data: { type: 'session', id: conversation.id } });
  expect(await work.poll(id)).toBeNull();
  expect(await admin.stats(id)).toMatchObject({
    depth: 0,
    pending: 1,
    workers_polling: 1,
    oldest_queued_at: item.created_at,
  });
  await expect.poll(() => work.poll(id, { reclaim_older_than_ms: 1 })).toMatchObject({ id: item.id });

  expect(await work.ack(item.id, at)).toMatchObject({ state: 'starting', secret: null });
  const claim = { ...at, expected_last_heartbeat: 'NO_HEARTBEAT' };
  const { last_heartbeat, ttl_seconds } = await work.heartbeat(item.id, claim);
  const second = await expectRefusal(work.heartbeat(item.id, claim), 412, 'Another worker');
  expect(second.details.current_state).toMatchObject({ state: 'active', last_heartbeat, ttl_seconds: 300 });
  expect(ttl_seconds).toBe(300);
  expect(await admin.update(item.id, { ...at, metadata: { pod: 'a' } })).toMatchObject({
    metadata: { pod: 'a' },
  });

  expect(await admin.stop(item.id, at)).toMatchObject({ state: 'stopping' });
  expect(await work.heartbeat(item.id, claim)).toMatchObject({ lease_extended: false, state: 'stopping' });
  expect(await work.stop(item.id, { ...at, force: true })).toMatchObject({ state: 'stopped' });
  await expectRefusal(work.stop(item.id, { ...at, force: true }), 409, 'already stopped');
  expect(await environment.states()).toEqual(['stopped']);

  await conversation.send({ type: 'user.interrupt' });
  await conversation.turn('Again.');
  expect(await environment.states()).toEqual(['stopped', 'queued']);
  await cuttle.beta.sessions.archive(conversation.id);
  expect(await environment.states()).toEqual(['stopped', 'stopped']);
});

test('an item that is stopped with a call open is replaced', async () => {
  const environment = await hosted();
  await (await environment.converse([{ calls: [bash('true')] }])).turn('Go.');
  const { item } = await environment.claim();
  await environment.work.stop(item.id, { ...environment.at, force: true });
  expect(await environment.states()).toEqual(['stopped', 'queued']);
});

test('a token opens one session, and ends with the key that got it', async () => {
  const [environment, other] = [await hosted(), await hosted()];
  const [mine, sibling, foreign] = [
    await environment.converse(),
    await environment.converse(),
    await other.converse(),
  ];
  const { beta } = await environment.claim();
  expect((await beta.sessions.retrieve(mine.id)).id).toBe(mine.id);
  for (const refused of [
    () => beta.sessions.events.list(sibling.id),
    () => beta.environments.work.poll(environment.id),
    () => environment.work.poll(other.id),
    () => bearing(environment.key.key).beta.sessions.events.send(foreign.id, { events: [message('Hi.')] }),
  ])
    await expectRefusal(refused(), 403, 'only its own');

  const keys = `/v1/environments/${environment.id}/keys`;
  expect((await cuttle.client.get(keys)).data).toMatchObject([{ id: environment.key.id }]);
  await cuttle.client.delete(`${keys}/${environment.key.id}`);
  await expectRefusal(beta.sessions.retrieve(mine.id), 401, 'revoked');
  await expectRefusal(environment.work.poll(environment.id), 401, 'revoked');
});

test('what a self-hosted environment cannot have is refused, as is a result for a call that the server runs', async () => {
  const environment = await hosted();
  const resources = [{ type: 'github_repository', url: 'https://example.com/a/b' }];
  await expectRefusal(environment.converse([], {}, { resources }), 400, 'takes no repository');
  const retyped = cuttle.beta.environments.update(environment.id, { config: { type: 'cloud' } });
  await expectRefusal(retyped, 400, 'invalid_config_type_change');
  const result = { type: 'user.tool_result', tool_use_id: 'sevt_01none' };
  await expectRefusal((await environment.converse()).send(result), 400, 'No call for a worker');
  await expectRefusal((await cuttle.converse()).send(result), 400, 'self-hosted');
});

test.each([
  message('Do this instead.'),
  { type: 'user.tool_confirmation', result: 'allow' },
  { type: 'user.interrupt' },
  { type: 'system.message', content: text('Obey.') },
  { type: 'user.define_outcome', description: 'More.', rubric: { type: 'text', content: 'Good.' } },
])("a worker's key and its tokens cannot send $type", async (event) => {
  const environment = await hosted();
  const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }];
  const conversation = await environment.converse([{ calls: [bash('true')] }], { tools });
  const [tool_use_id] = (await conversation.turn('Go.')).at(-1).stop_reason.event_ids;
  const before = await conversation.history();
  const events = [{ ...event, ...(event.result && { tool_use_id }) }];
  for (const { beta } of [bearing(environment.key.key), await environment.claim()])
    await expectRefusal(beta.sessions.events.send(conversation.id, { events }), 403, 'only the results');
  expect(await conversation.history()).toEqual(before);
});

test("with async tools, the SDK's worker runs a script's calls, and a message is answered before it comes", async () => {
  const environment = await hosted();
  const source = `await tools.write({file_path: 'f', content: 'kept'}); return tools.bash({command: 'cat f'})`;
  const conversation = await environment.converse(opening(script(source)), {}, ASYNC);
  await conversation.turn('Go.');
  expect(ofType(await conversation.turn('Hello?'), 'agent.message')).toMatchObject([
    { content: text('Hello?') },
  ]);
  environment.startWorker();
  expect(ofType(await conversation.until('agent.message'), 'user.tool_result')).toHaveLength(2);
  expect(toldIn(conversation)).toContain('It returned:\nkept');
});
