// What holds for every route: keys, headers, and the answer to bad input.

import { expect, test } from 'vitest';
import { clientFor, MODEL } from '../support/client.js';
import { all, message } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();
const post = (path, body) => cuttle.raw('POST', path, { body });
const agentCount = async () => (await all(cuttle.beta.agents.list({ limit: 100 }))).length;

test('nothing but /healthz and /readyz is served without the key, in either header', async () => {
  const status = async (path, headers = {}) => (await fetch(cuttle.url + path, { headers })).status;
  expect(await status('/healthz')).toBe(200);
  expect(await status('/readyz')).toBe(200);
  expect(await status('/metrics')).toBe(401);
  expect(await status('/v1/agents')).toBe(401);
  expect(await status('/v1/nothing')).toBe(401);
  expect(await status('/v1/agents?beta=true', { 'x-api-key': cuttle.key })).toBe(200);
  const error = await expectRefusal(
    clientFor(cuttle.url, `${cuttle.key}x`).beta.agents.list(),
    401,
    'API key',
  );
  expect(error.error).toMatchObject({
    type: 'error',
    request_id: error.requestID,
    error: { type: 'authentication_error' },
  });
});

test('responses name their request and workspace, and another workspace cannot be asked for', async () => {
  const { headers } = await cuttle.raw('GET', '/v1/agents?page=&limit=');
  expect(headers.get('request-id')).toMatch(/^req_/);
  expect(headers.get('content-type')).toMatch(/^application\/json/);
  await cuttle.beta.agents.list({ workspace_id: headers.get('anthropic-workspace-id') });
  await expectRefusal(
    cuttle.beta.agents.list({ workspace_id: 'wrkspc_01other' }),
    403,
    'anthropic-workspace-id',
  );
});

const nested = (depth) =>
  `{"name":"a","model":"${MODEL}","tools":[{"type":"custom","name":"t","description":"[[[\\"","input_schema":{"x":${'['.repeat(depth - 4)}${']'.repeat(depth - 4)}}}]}`;

test.each([
  ['malformed JSON', '{"name": "a",', 400, /^body: Not valid JSON/],
  ['bytes that are not UTF-8', Buffer.from('{"name":"\xff","model":"m"}', 'latin1'), 400, /^body: .*UTF-8/],
  ['an array', '[]', 400, /^body: .*expected object/],
  ['null', 'null', 400, /^body: .*expected object/],
  ['no body', undefined, 400, /^name: Required/],
  ['an unknown field', '{"name":"a","model":"m","colour":1}', 400, /^colour: Unknown field/],
  ['an unknown nested field', '{"name":"a","model":{"id":"m","size":1}}', 400, /^model\.size: Unknown field/],
  [
    'thousands of bad required names',
    `{"name":"a","model":"m","tools":[{"type":"custom","name":"t","description":"","input_schema":{"required":[${'1,'.repeat(90_000)}1]}}]}`,
    400,
    /^tools\.0\.input_schema\.required: /,
  ],
  [
    'a flood of metadata',
    JSON.stringify({ name: 'a', model: 'm', metadata: { ...Array(90_000).fill(1) } }),
    400,
    /^metadata: .*16/,
    'invalid_metadata',
  ],
  ['a number for a model', '{"name":"a","model":5}', 400, /^model: .*string/],
  ['a wrong type', '{"name":1,"model":"m"}', 400, /^name: .*expected string/],
  [
    'a key that JavaScript would lose',
    '{"name":"a","model":"m","metadata":{"__proto__":"x"}}',
    400,
    /^body: .*prototype/,
  ],
  ['nesting 129 deep', nested(129), 400, /^body: .*128/],
  ['millions of open brackets', '['.repeat(30_000_000), 400, /^body: .*128/],
  [
    'thousands of bad tools',
    `{"name":"a","model":"m","tools":[${'0,'.repeat(90_000)}0]}`,
    400,
    /^tools: .*256/,
  ],
  [
    'millions of empty objects',
    `[${'{},'.repeat(10_000_000)}{}]`,
    400,
    /^body: .*100,000 values/,
    'request_json_values_limit_exceeded',
  ],
  [
    'tools of over 40,000 values',
    JSON.stringify({
      name: 'a',
      model: 'm',
      tools: [{ type: 'custom', name: 'a', description: '', input_schema: { enum: Array(40_000).fill(0) } }],
    }),
    400,
    /^tools: .*40,000/,
  ],
  [
    'tools of over 2 MB',
    JSON.stringify({
      name: 'a',
      model: 'm',
      tools: ['a', 'b'].map((name) => ({
        type: 'custom',
        name,
        description: 'x'.repeat(1_100_000),
        input_schema: {},
      })),
    }),
    400,
    /^tools: .*2 MB/,
  ],
  [
    'over 32 MB',
    JSON.stringify({ name: 'a', model: 'm', system: 'x'.repeat(33 * 1024 * 1024) }),
    413,
    /^body: .*32 MB/,
  ],
])(
  '%s gets the error envelope and stores nothing',
  async (_, body, status, message, error_code = undefined) => {
    const before = await agentCount();
    const response = await post('/v1/agents', body);
    expect(response.body).toEqual({
      type: 'error',
      request_id: response.headers.get('request-id'),
      error: {
        type: status === 413 ? 'request_too_large' : 'invalid_request_error',
        message: expect.stringMatching(message),
        details: error_code && { error_code },
      },
    });
    expect(response.status).toBe(status);
    expect(await agentCount()).toBe(before);
  },
);

test('a page of large resources ends early, and the next goes on from there', async () => {
  const tools = [{ type: 'custom', name: 'a', description: 'x'.repeat(2_000_000), input_schema: {} }];
  const agent = await cuttle.beta.agents.create({ name: 'a', model: 'm', tools });
  const { id: environment_id } = await cuttle.beta.environments.create({ name: 'e' });
  const ids = [];
  while (ids.length < 6)
    ids.unshift((await cuttle.beta.sessions.create({ agent: agent.id, environment_id })).id);
  const first = await cuttle.beta.sessions.list({ agent_id: agent.id });
  const pages = [first, await first.getNextPage()].map(({ data }) => data.map(({ id }) => id));
  expect(pages).toEqual([ids.slice(0, 5), ids.slice(5)]);
});

test('JSON as people really send it is read: 128 deep, with a byte-order mark, or labelled as a form', async () => {
  expect((await post('/v1/agents', nested(128))).status).toBe(200);
  expect((await post('/v1/environments', '\ufeff{\r\n"name": "é"\r\n}\r\n')).body.name).toBe('é');
  const headers = { 'content-type': 'application/x-www-form-urlencoded' };
  expect((await cuttle.raw('POST', '/v1/environments', { body: '{"name":"a&b"}', headers })).body.name).toBe(
    'a&b',
  );
});

test.each([
  ['/v1/agents?page=nonsense', 400, /^page: /],
  [`/v1/agents?page=${Buffer.from('{"list":"agents"}').toString('base64url')}`, 400, /^page: /],
  ['/v1/agents?limit=101', 400, /^limit: /],
  ['/v1/agents?limit=0', 400, /^limit: /],
  ['/v1/agents?limit=1.5', 400, /^limit: /],
  ['/v1/agents?colour=red', 400, /^colour: Unknown/],
  ['/v1/agents?created_at[gte]=yesterday', 400, /^created_at\[gte\]: /],
  ['/v1/sessions?statuses[]=asleep', 400, /^statuses/],
  ['/v1/agents/%00', 404, /No agent/],
  ['/v1/agents/%zz', 400, /url/],
  [`/v1/sessions/${'x'.repeat(500)}`, 404, /No session/],
  ["/v1/sessions/x'%20or%201=1/events/stream", 404, /No session/],
  [`/v1/agents/${'x'.repeat(20_000)}`, 400, /16 KB/],
  ['/v1/nothing', 404, /no route/],
])('a bad GET is refused (%#)', async (path, status, message) => {
  const { body, headers, ...response } = await cuttle.raw('GET', path);
  expect(body).toMatchObject({
    type: 'error',
    request_id: headers.get('request-id'),
    error: { message: expect.stringMatching(message) },
  });
  expect(response.status).toBe(status);
});

test('one bad event rejects its whole batch', async () => {
  const conversation = await cuttle.converse();
  const redacted = { type: 'user.message', content: [{ type: 'redacted' }] };
  await expectRefusal(conversation.send(message('Fine.'), redacted), 400, /^events\.1\.content\.0\.type/);
  await expectRefusal(conversation.send({ type: 'agent.message', content: [] }), 400, /^events\.0\.type/);
  const flood = Array(1000).fill({ type: 'user.message', content: Array(90).fill(0) });
  await expectRefusal(conversation.send(...flood), 400, /^events\.0\.content\.0: /);
  await expectRefusal(conversation.send(), 400, /^events: /);
  expect(await conversation.history()).toEqual([]);
});

test('what Cuttle does not support is refused, and never ignored', async () => {
  const { agents } = cuttle.beta;
  const refused = [
    () =>
      agents.create({
        name: 'a',
        model: MODEL,
        execution_identity: { type: 'aws_role', role_arn: 'arn:aws:iam::123456789012:role/agent' },
      }),
  ];
  for (const request of refused) await expectRefusal(request(), 400, /^[\w.]+: Cuttle does not support/);
  await agents.create({ name: 'a', model: MODEL, skills: [], mcp_servers: [], multiagent: null });
});
