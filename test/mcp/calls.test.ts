// A call's way from the model to the server and back. One that may have run is never sent again.

import { expect, test } from 'vitest';
import { ASYNC, ask, opening } from '../support/async-tools.js';
import { forever, gate, message, ofType } from '../support/conversation.js';
import { ownDeployment, useDeployment } from '../support/deployment.js';
import { png } from '../support/media.js';
import { ASK, lastTold } from '../support/team.js';
import { REACHING } from '../support/upstream.js';
import { ACT, errorsIn, mcpServer, PATIENT, reply, said, sessionWith, tool, using } from './servers.js';

const cuttle = useDeployment({ env: REACHING, config: PATIENT });
const UNKNOWN = { isError: true, text: expect.stringContaining('unknown') };
const STREAM = { 'content-type': 'text/event-stream' };

test.each([
  ['allow', 1, { is_error: false, content: [{ text: 'done' }] }],
  ['deny', 0, { is_error: true, content: [{ text: expect.stringContaining('denied') }] }],
])('by default a call waits for the client, who may %s it', async (result, runs, outcome) => {
  const server = await mcpServer();
  const conversation = await cuttle.converse([{ calls: [ACT] }], using({ crm: server }, {}));
  const asked = await conversation.turn('Go.');
  const [use] = ofType(asked, 'agent.mcp_tool_use');
  expect(use).toMatchObject({ name: 'act', mcp_server_name: 'crm', evaluated_permission: 'ask' });
  expect(asked.at(-1).stop_reason).toEqual({ type: 'requires_action', event_ids: [use.id] });
  expect(server.ran).toEqual([]);

  await conversation.send({ type: 'user.tool_confirmation', tool_use_id: use.id, result });
  expect(ofType(await conversation.until(), 'agent.mcp_tool_result')).toMatchObject([
    { mcp_tool_use_id: use.id, ...outcome },
  ]);
  expect(server.ran).toHaveLength(runs);
});

test('a server of the 2026-07-28 revision, which has no initialize, works too', async () => {
  const results = {
    'server/discover': { supportedVersions: ['2026-07-28'], capabilities: { tools: {} } },
    'tools/list': { tools: [tool('act')] },
    'tools/call': said('done'),
  };
  const server = await mcpServer({
    before({ id, method }, response) {
      const result = { resultType: 'complete', ttlMs: 0, cacheScope: 'private', ...results[method] };
      if (method in results) reply(response, 200, { jsonrpc: '2.0', id, result });
      else reply(response, 400, { jsonrpc: '2.0', id, error: { code: -32601, message: 'No such method' } });
    },
  });
  const session = await sessionWith(cuttle, server);
  expect((await session.act()).text).toBe('done');
  expect(await session.errors()).toEqual([]);
});

test('a session keeps its MCP session, and shares it with no other', async () => {
  const server = await mcpServer({ call: (_, { headers }) => said(headers['mcp-session-id']) });
  const [one, other] = [await sessionWith(cuttle, server), await sessionWith(cuttle, server)];
  const { text } = await one.act();
  expect((await other.act()).text).not.toBe(text);
  expect((await one.act()).text).toBe(text);
});

test.each([404, 400])('an MCP session that has expired with a %i is opened again', async (unknownSession) => {
  const server = await mcpServer({ unknownSession });
  const session = await sessionWith(cuttle, server);
  await session.act();
  server.sessions.clear();

  expect(await session.run(ACT, ACT, ACT)).toMatchObject(Array(3).fill({ text: 'done' }));
  expect(server.ran).toHaveLength(4);
  expect(await session.errors()).toEqual([]);
});

test('a server that loses every session is not tried for ever', async () => {
  const server = await mcpServer({
    before: ({ method }) => method === 'tools/call' && server.sessions.clear(),
  });
  const session = await sessionWith(cuttle, server);
  expect((await session.act()).text).toContain('The call did not run.');
  expect(server.got('tools/call')).toHaveLength(2);
});

test.each([
  ['a 400', (response) => reply(response, 400, 'No such session of yoga')],
  ['a 404', (response) => reply(response, 404)],
  ['a 502', (response) => reply(response, 502)],
  ['a broken connection', (response) => response.destroy()],
  ['a stream that ends', (response) => response.writeHead(200, STREAM).end(': working\n\n')],
  [
    'a stream that breaks',
    (response) => response.writeHead(200, STREAM).write(': working\n\n', () => response.destroy()),
  ],
  ['over 32 MB', (response) => response.writeHead(200, STREAM).end(`: ${'x'.repeat(1 << 20)}\n`.repeat(33))],
])('a call that ran and was answered with %s is unknown, and not repeated', async (_, fail) => {
  const server = await mcpServer({ call: (_, __, response) => void fail(response) });
  const session = await sessionWith(cuttle, server);
  expect(await session.act()).toMatchObject(UNKNOWN);
  expect(server.ran).toHaveLength(1);
  expect(await session.errors()).toMatchObject([
    { type: 'mcp_connection_failed_error', mcp_server_name: 'crm' },
  ]);

  server.call = () => said('better');
  expect((await session.act()).text).toBe('better');
});

test('a result may hold 250,000 values', async () => {
  const rows = (count) => () => ({ ...said('rows'), _meta: { rows: Array(count).fill(0) } });
  const server = await mcpServer({ call: rows(240_000) });
  const session = await sessionWith(cuttle, server);
  expect((await session.act()).text).toBe('rows');
  server.call = rows(260_000);
  expect(await session.act()).toMatchObject(UNKNOWN);
  expect(await session.errors()).toMatchObject([{ message: expect.stringContaining('250,000 values') }]);
});

test("one call's refusal is not taken for another's", async () => {
  const server = await mcpServer({
    async call({ arguments: { refused } }, _, response) {
      if (refused) return reply(response, 403);
      await expect.poll(session.errors).toHaveLength(1);
      response.destroy();
    },
  });
  const session = await sessionWith(cuttle, server);
  expect(await session.run(ACT, { ...ACT, input: { refused: true } })).toMatchObject([
    UNKNOWN,
    { text: expect.stringContaining('The call did not run.') },
  ]);
});

test("a tool's own error is the model's business, and no error of the session", async () => {
  const server = await mcpServer({ call: () => ({ ...said('No such customer.'), isError: true }) });
  const session = await sessionWith(cuttle, server);
  expect(await session.act()).toMatchObject({ text: 'No such customer.', isError: true });
  expect(await session.errors()).toEqual([]);
});

test('an interrupt cancels the call at the server, and keeps the MCP session', async () => {
  const arrived = gate();
  const server = await mcpServer({
    call: () => (server.ran.length > 1 ? said('done') : forever(arrived.open())),
  });
  const session = await sessionWith(cuttle, server);
  const interrupted = session.act();
  await arrived.opened;
  await session.conversation.send({ type: 'user.interrupt' });

  expect(await interrupted).toMatchObject({
    isError: true,
    text: expect.stringContaining('may have had its effect'),
  });
  await expect
    .poll(() => server.got('notifications/cancelled'))
    .toMatchObject([{ params: { requestId: server.got('tools/call')[0].id } }]);
  await session.act();
  expect(server.ran[1].headers['mcp-session-id']).toBe(server.ran[0].headers['mcp-session-id']);
});

test('stop_task cancels the call at the server, and the session idles for what is left', async () => {
  const arrived = gate();
  const server = await mcpServer({ call: () => forever(arrived.open()) });
  const { mcp_servers, tools } = using({ crm: server });
  const model = (request) => {
    if (lastTold(request) !== 'Stop it.') return opening(ACT, ask('a'))(request);
    const [, task] = /as the task (\w+)/.exec(JSON.stringify(request.messages));
    return { calls: [{ name: 'stop_task', input: { task } }] };
  };
  const conversation = await cuttle.converse(model, { mcp_servers, tools: [...tools, ASK] }, ASYNC);
  await conversation.send(message('Go.'));
  await arrived.opened;
  await conversation.send(message('Hello?'));
  await conversation.until('agent.message');

  const events = await conversation.turn('Stop it.');
  expect(events.at(-1).stop_reason.event_ids).toHaveLength(1);
  expect(ofType(events, 'agent.mcp_tool_result')).toMatchObject([{ is_error: true }]);
  expect(errorsIn(events)).toEqual([]);
  await expect.poll(() => server.got('notifications/cancelled')).toHaveLength(1);
});

test('after kill -9, a call that was in flight is unknown, and the server has had it once', async () => {
  const own = await ownDeployment({ env: REACHING, config: PATIENT });
  const server = await mcpServer({ call: forever });
  const conversation = await own.converse([{ calls: [ACT] }], using({ crm: server }));
  await conversation.send(message('Go.'));
  await expect.poll(() => server.ran).toHaveLength(1);
  await own.server.stop('SIGKILL');
  await own.server.start();

  await expect
    .poll(async () => (await conversation.history()).at(-1).stop_reason)
    .toEqual({ type: 'end_turn' });
  const history = await conversation.history();
  expect(ofType(history, 'agent.mcp_tool_result')).toMatchObject([
    { is_error: true, content: [{ text: UNKNOWN.text }] },
  ]);
  expect(errorsIn(history)).toEqual([]);
  expect(server.got('tools/call')).toHaveLength(1);
});

test('a huge result is whole in the log, and cut for the model', async () => {
  const huge = 'A line of a report.\n'.repeat(100_000);
  const session = await sessionWith(cuttle, await mcpServer({ call: () => said(huge) }));
  expect((await session.act()).text).toHaveLength(huge.length);
  const shown = JSON.stringify(session.conversation.requests().at(-1).messages);
  expect(shown).toContain('[Cut here, of 2000000 characters.');
  expect(shown.length).toBeLessThan(110_000);
});

test('the model gets the images that it can read, and a note for other media', async () => {
  const data = png(2, 2).toString('base64');
  const content = [
    { type: 'text', text: '' },
    { type: 'text', text: 'Half of a pair: \ud83d' },
    { type: 'image', mimeType: 'image/png', data },
    { type: 'image', mimeType: 'image/svg+xml', data: btoa('<svg/>') },
    { type: 'audio', mimeType: 'audio/wav', data: btoa('RIFF') },
    { type: 'resource', resource: { uri: 'crm://notes', mimeType: 'text/plain', blob: btoa('Notes') } },
  ];
  const session = await sessionWith(cuttle, await mcpServer({ call: () => ({ content }) }));
  await session.act();
  expect(session.conversation.requests().at(-1).messages.at(-1).content[0].content).toMatchObject([
    { text: expect.stringContaining('Half of a pair') },
    { type: 'image', source: { data } },
    { type: 'text' },
    { text: '[Content of type audio/wav was left out.]' },
    { text: 'Notes' },
  ]);
});

test('the model gets the data of a result, in whatever form it comes, and once', async () => {
  const embedded = (mimeType, bytes) => ({
    content: [{ type: 'resource', resource: { uri: 'crm://a', mimeType, text: null, blob: btoa(bytes) } }],
  });
  const cases = [
    [{ ...said('Found 1.'), structuredContent: { id: 7 } }, ['Found 1.', '{"id":7}']],
    [{ ...said('{ "id": 7 }'), structuredContent: { id: 7 } }, ['{ "id": 7 }']],
    [{ ...said('Ann'), structuredContent: { result: 'Ann' } }, ['Ann']],
    [{ content: null, structuredContent: { id: 7 } }, ['{"id":7}']],
    [
      { content: [{ type: 'text', text: 'Ann', annotations: null }], isError: null, structuredContent: null },
      ['Ann'],
    ],
    [{ content: [{ type: 'json', json: [7] }] }, ['{"type":"json","json":[7]}']],
    [embedded('application/json; charset=utf-8', '{"id":7}'), ['{"id":7}']],
    [embedded('image/svg+xml', '<svg/>'), ['<svg/>']],
    [embedded(null, 'id: 7'), ['id: 7']],
    [embedded('application/zip', 'PK\0\xff'), ['[Content of type application/zip was left out.]']],
  ];
  const session = await sessionWith(
    cuttle,
    await mcpServer({ call: (params) => cases[params.arguments.index][0] }),
  );
  const results = await session.run(
    ...cases.map((_, index) => ({ name: 'mcp__crm__act', input: { index } })),
  );
  expect(results.map(({ isError, content }) => [isError, content.map(({ text }) => text)])).toEqual(
    cases.map(([, texts]) => [false, texts]),
  );
});
