import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { MODEL } from '../support/client.js';
import { all, gate, message } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();
const keyed = () => ({ headers: { 'Idempotency-Key': randomUUID() } });
const RETRY = { headers: { 'X-Stainless-Retry-Count': '1' } };

async function messagesIn(conversation) {
  await expect.poll(async () => (await conversation.retrieve()).status).toBe('idle');
  return (await conversation.history({ types: ['user.message'] })).map(({ content }) => content[0].text);
}

/** Makes a request three times under one key, two of them at once, and expects one answer. */
async function thrice(request) {
  const options = keyed();
  const [first, twin] = await Promise.all([request(options), request(options)]);
  expect([twin, await request(options)]).toEqual([first, first]);
  return first;
}

test('with an Idempotency-Key, every POST happens once and always gives the same answer', async () => {
  const { agents, environments, sessions } = cuttle.beta;
  const agent = await thrice((options) => agents.create({ name: 'a', model: MODEL }, options));
  expect(
    (await thrice((options) => agents.update(agent.id, { name: 'b', version: 1 }, options))).version,
  ).toBe(2);
  const environment = await thrice((options) => environments.create({ name: 'e' }, options));
  await thrice((options) => environments.update(environment.id, { name: 'f' }, options));
  const { id } = await thrice((options) =>
    sessions.create({ agent: agent.id, environment_id: environment.id }, options),
  );
  await thrice((options) => sessions.update(id, { title: 't' }, options));
  await thrice((options) => cuttle.client.post(`/v1/sessions/${id}/wake`, options));
  await thrice((options) => sessions.events.send(id, { events: [{ type: 'user.interrupt' }] }, options));
  await thrice((options) => sessions.archive(id, {}, options));
  await thrice((options) => environments.archive(environment.id, {}, options));
  await thrice((options) => agents.archive(agent.id, {}, options));

  expect(await all(sessions.list({ agent_id: agent.id, include_archived: true }))).toHaveLength(1);
  expect((await sessions.events.list(id)).data).toMatchObject([
    { type: 'session.updated' },
    { type: 'user.interrupt' },
  ]);
});

test('a repeated send is answered with its content, however large', async () => {
  const conversation = await cuttle.converse();
  const events = [message('"é😀,{\n'.repeat(200_000)), message('b')];
  const { data } = await thrice((options) =>
    cuttle.beta.sessions.events.send(conversation.id, { events }, options),
  );
  expect(data).toMatchObject(events);
  expect(await messagesIn(conversation)).toHaveLength(2);
});

test('a late repeat does not undo what has happened since', async () => {
  const { id } = await cuttle.agent();
  const options = keyed();
  await cuttle.beta.agents.update(id, { name: 'tester' }, options);
  await cuttle.beta.agents.update(id, { name: 'later' });
  await cuttle.beta.agents.update(id, { name: 'tester' }, options);
  expect((await cuttle.beta.agents.retrieve(id)).name).toBe('later');
});

test('a key is for one request, and a refusal does not use it up', async () => {
  const { agents } = cuttle.beta;
  const options = keyed();
  await expectRefusal(
    agents.create({ name: 'a', model: { id: MODEL, speed: 'fast' } }, options),
    400,
    'model.speed',
  );
  await agents.create({ name: 'a', model: MODEL }, options);
  await expectRefusal(agents.create({ name: 'b', model: MODEL }, options), 400, /^Idempotency-Key: /);
});

test('a dry run neither uses a key up nor is answered from one', async () => {
  const options = { ...keyed(), body: { name: 'a', model: MODEL } };
  await cuttle.client.post('/v1/agents?dry_run=true', options);
  const { id } = await cuttle.client.post('/v1/agents', options);
  expect((await cuttle.beta.agents.retrieve(id)).name).toBe('a');
  expect((await cuttle.client.post('/v1/agents?dry_run=true', options)).id).not.toBe(id);
  expect((await cuttle.client.post('/v1/agents', options)).id).toBe(id);
});

test('a request with another query is another request', async () => {
  const { id } = await cuttle.beta.memoryStores.create({ name: 's' });
  const options = { ...keyed(), body: { path: '/a', content: 'a' } };
  const create = (view) => cuttle.client.post(`/v1/memory_stores/${id}/memories?view=${view}`, options);
  expect(await create('basic')).toEqual(await create('basic'));
  await expectRefusal(create('full'), 400, /^Idempotency-Key: /);
});

test("the SDK's retry of the latest send is that send while its turn is going, and nothing else is", async () => {
  const { open, opened } = gate();
  const conversation = await cuttle.converse(() => opened.then(() => ({ text: 'Done.' })));
  const send = (content, options) =>
    cuttle.beta.sessions.events.send(conversation.id, { events: [message(content)] }, options);
  const first = await send('a');
  expect(await send('a', RETRY)).toEqual(first);
  await send('a');
  await send('b', RETRY);
  await send('a', RETRY);
  await send('a', { headers: { ...RETRY.headers, ...keyed().headers } });
  open();
  expect(await messagesIn(conversation)).toEqual(['a', 'a', 'b', 'a', 'a']);
  // Another node learns a moment later that the last send was answered. That must not take the 10 seconds of a recent send.
  const retried = () => send('a', RETRY).then(() => messagesIn(conversation));
  await expect.poll(retried, { timeout: 8000 }).toHaveLength(6);
});

test('creates are never folded, since equal bodies there are different callers', async () => {
  const [one, other] = [
    await cuttle.beta.environments.create({ name: 'e' }),
    await cuttle.beta.environments.create({ name: 'e' }, RETRY),
  ];
  expect(other.id).not.toBe(one.id);
});
