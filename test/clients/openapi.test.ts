import { Validator } from '@seriousme/openapi-schema-validator';
import { createParser } from 'eventsource-parser';
import openapiTS, { astToString } from 'openapi-typescript';
import { beforeAll, expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { operationsOf, responseChecker } from '../support/openapi.js';

const cuttle = useDeployment();
let document;
let fits;
beforeAll(async () => {
  document = await (await fetch(`${cuttle.url}/openapi.json`)).json();
  fits = responseChecker(document);
});

const contentOf = (method, path, status = 200) => document.paths[path][method].responses[status].content;

test('it is valid OpenAPI', async () => {
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });
});

test('a generator makes the types of a client from it', async () => {
  const types = astToString(await openapiTS(structuredClone(document)));
  expect(types).toMatch(/"application\/json": components\["schemas"\]\["BetaManagedAgentsAgent"\]/);
});

test('every route has a response for success, or else its handler needs a return type', () => {
  const lacking = operationsOf(document).filter(({ responses }) => !responses[200] && !responses[101]);
  expect(lacking.map(({ name }) => name)).toEqual([]);
});

test('it tells JSON, text, bytes, sockets and empty answers apart', () => {
  expect(contentOf('get', '/healthz')['application/json'].schema).toEqual({
    type: 'object',
    properties: { status: { type: 'string', const: 'ok' } },
    required: ['status'],
  });
  expect(contentOf('get', '/metrics')).toEqual({ 'text/plain': { schema: { type: 'string' } } });
  const bytes = { schema: { type: 'string', format: 'binary' } };
  expect(contentOf('get', '/v1/sessions/{id}/export')).toEqual({ 'application/gzip': bytes });
  expect(contentOf('get', '/v1/files/{id}/content')).toEqual({ '*/*': bytes });
  expect(contentOf('get', '/v1/sessions/{id}/visit', 101)['application/json'].schema).toEqual({
    $ref: '#/components/schemas/VisitNews',
  });
  const poll = document.paths['/v1/environments/{id}/work/poll'].get;
  expect(Object.keys(poll.responses)).toEqual(['200', '204', 'default']);
});

test('a query has numbers and booleans where it takes them', () => {
  const { parameters } = document.paths['/v1/vaults'].get;
  const schemas = Object.fromEntries(parameters.map(({ name, schema }) => [name, schema]));
  expect(schemas.limit).toEqual({ type: 'integer', minimum: 1, maximum: 100 });
  expect(schemas.include_archived).toEqual({ type: 'boolean' });
});

test('a version of a memory that is not redacted fits its schema', async () => {
  const { memoryStores } = cuttle.beta;
  const store = await memoryStores.create({ name: 'store' });
  await memoryStores.memories.create(store.id, { path: '/a', content: '' });
  const page = await cuttle.client.get(`/v1/memory_stores/${store.id}/memory_versions`);
  expect(page.data).toMatchObject([{ redacted_by: null }]);
  expect(fits({ method: 'GET', path: '/v1/memory_stores/{id}/memory_versions' }, 200, page)).toBe(true);
});

test('a session that is listed with its diagnosis fits its schema', async () => {
  await cuttle.converse();
  const page = await cuttle.client.get('/v1/sessions?include=diagnosis');
  expect(page.data[0]).toHaveProperty('diagnosis');
  expect(fits({ method: 'GET', path: '/v1/sessions' }, 200, page)).toBe(true);
});

test("the answers and refusals of /mcp fit their schemas, in MCP's form or the API's", async () => {
  const mcp = { method: 'POST', path: '/mcp' };
  const post = (body) =>
    fetch(`${cuttle.url}/mcp`, {
      method: 'POST',
      headers: { 'x-api-key': cuttle.key },
      body: JSON.stringify(body),
    });
  const listed = await (await post({ jsonrpc: '2.0', id: 1, method: 'tools/list' })).text();
  expect(fits(mcp, 200, JSON.parse(/^data: (.+)/m.exec(listed)[1]), true)).toBe(true);
  for (const body of [{}, { jsonrpc: '2.0' }, { jsonrpc: '2.0', id: {}, method: 1 }]) {
    const refused = await post(body);
    expect([refused.status, fits(mcp, 400, await refused.json())]).toEqual([400, true]);
  }
});

test("it copies none of the types' comments", () => {
  expect(JSON.stringify(document.components.schemas)).not.toMatch(/"(description|title|\$comment)":"/);
});

test('the events of a turn fit the schemas of their streams, with no field left out', async () => {
  const { conversation, bash } = await cuttle.workbench();
  const { id } = conversation;
  const [thread] = (await cuttle.beta.sessions.threads.list(id)).data;
  const streams = await Promise.all(
    ['events', 'log', 'threads/{innerId}'].map(async (kind) => {
      const path = `/v1/sessions/{id}/${kind}/stream`;
      const url = cuttle.url + path.replace('{id}', id).replace('{innerId}', thread.id);
      const headers = { 'x-api-key': cuttle.key };
      return { path, response: await fetch(`${url}?event_deltas=agent.message`, { headers }) };
    }),
  );
  await bash('echo hello');
  await cuttle.beta.sessions.delete(id);

  for (const { path, response } of streams) {
    const items = [];
    createParser({ onEvent: ({ data }) => items.push(JSON.parse(data)) }).feed(await response.text());
    expect(items.map(({ type }) => type)).toEqual(
      expect.arrayContaining(['ping', 'event_delta', 'agent.tool_result', 'session.deleted']),
    );
    const wrong = { type: 'ping', extra: true };
    const misfits = [...items, wrong].filter((item) => !fits({ method: 'GET', path }, 200, item, true));
    expect(misfits, path).toEqual([wrong]);
  }
});
