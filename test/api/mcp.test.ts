// Cuttle as an MCP server, through the official client.

import { randomUUID } from 'node:crypto';
import { describe, expect, onTestFinished, test } from 'vitest';
import { clientFor, MODEL, TOOLSET } from '../support/client.js';
import { forever, gate } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { mcpClient, VERSIONS } from '../support/mcp-client.js';
import { png } from '../support/media.js';

const cuttle = useDeployment();
const bash = (command: string) => ({ calls: [{ name: 'bash', input: { command } }] });
const PING = { jsonrpc: '2.0', id: 1, method: 'ping' };

/** In a cluster, each request goes to the next node. */
async function connect(key = cuttle.key, version = VERSIONS[0]) {
  const anyNode = (_, init) => fetch(`${cuttle.url}/mcp`, init);
  const connected = await mcpClient(cuttle.url, key, version, { fetch: anyNode });
  onTestFinished(() => connected.client.close());
  return connected;
}

async function start(call, script, input = {}, agentParams = {}) {
  const agent = await cuttle.agent(script, { name: randomUUID(), ...agentParams });
  const { id } = await cuttle.beta.environments.create({ name: 'test' });
  const { session_id } = await call('start_task', {
    agent: agent.name,
    environment: id,
    task: 'Go.',
    ...input,
  });
  return {
    session_id,
    agent,
    on: (name, more = {}, options = {}) => call(name, { session_id, ...more }, options),
  };
}

async function newWorkspace() {
  const { id } = await cuttle.client.post('/v1/workspaces', { body: { name: 'other' } });
  const { key } = await cuttle.newKey({ workspace_id: id });
  return { key, beta: clientFor(cuttle.url, key).beta };
}

const post = (body, headers = {}) => cuttle.raw('POST', '/mcp', { body: JSON.stringify(body), headers });

describe.each(VERSIONS)('in protocol %s', (version) => {
  test('a task takes files and a budget, reports progress, and gives its answer and outputs', async () => {
    const { client, call, errors } = await connect(cuttle.key, version);
    expect(client.getNegotiatedProtocolVersion()).toBe(version);
    await client.listTools();
    const held = gate();
    const steps = [
      bash('cat /mnt/session/uploads/{in/a.txt,b} > /mnt/session/outputs/both.txt'),
      { text: 'Joined.' },
    ];
    const files = [
      { name: 'in/a.txt', content: 'héllo ' },
      { name: 'b', content: btoa('world'), encoding: 'base64' },
    ];
    const script = () => held.opened.then(() => steps.shift());
    const { on, session_id, agent } = await start(call, script, { files, budget_dollars: 1.1 });
    expect(await on('wait_for_task', { timeout_seconds: 0.05 })).toMatchObject({ status: 'working' });

    const reports = [];
    const onprogress = ({ message }) => reports.push(message) && held.open();
    const { outputs, ...rest } = await on('wait_for_task', {}, { onprogress });
    expect(rest).toMatchObject({ status: 'finished', answer: 'Joined.' });
    expect(reports).toContain('Calling bash');
    expect(outputs).toMatchObject([{ name: 'both.txt' }]);
    expect(await on('list_outputs')).toEqual({ outputs });
    expect(await call('get_output', { file_id: outputs[0].file_id })).toMatchObject({ text: 'héllo world' });
    expect(JSON.stringify(agent.requests()[0].messages)).toContain('Attached: /mnt/session/uploads/in/a.txt');
    expect(await cuttle.beta.sessions.retrieve(session_id)).toMatchObject({
      title: 'Go.',
      budget: { max_list_cost: { amount: '110' } },
    });
    expect(errors).toEqual([]);
  });

  test('hanging up ends a command, and the task goes on', async () => {
    const { client, call } = await connect(cuttle.key, version);
    const { on, session_id } = await start(call, forever);
    const command = on('run_command', { command: 'echo begun; sleep 1000', timeout_seconds: 50 }).catch(
      () => {},
    );
    const records = async () => (await cuttle.client.get(`/v1/sessions/${session_id}/log`)).data;
    await expect.poll(records).toContainEqual(expect.objectContaining({ type: 'visit.opened' }));
    await client.close();
    await command;
    await expect.poll(records).toContainEqual(expect.objectContaining({ type: 'visit.closed' }));
    expect((await cuttle.beta.sessions.retrieve(session_id)).status).toBe('running');
  });

  test.skipIf(process.env.CUTTLE_TEST_CLUSTER || process.env.CUTTLE_TEST_URL)(
    'hanging up ends a wait',
    async () => {
      const { client, call } = await connect(cuttle.key, version);
      const { on } = await start(call, forever);
      const streams = async () => {
        const metrics = await fetch(`${cuttle.url}/metrics`, { headers: { 'x-api-key': cuttle.key } });
        return Number(/^\w*streams_open\S* (\d+)/m.exec(await metrics.text())[1]);
      };
      const waiting = on('wait_for_task').catch(() => {});
      await expect.poll(streams).toBe(1);
      await client.close();
      await waiting;
      await expect.poll(streams).toBe(0);
    },
  );
});

test('a wait gives the calls that need an approval or a result, and the agent hears the answers', async () => {
  const { call } = await connect();
  const lookup = {
    type: 'custom',
    name: 'lookup',
    description: 'Looks up.',
    input_schema: { type: 'object' },
  };
  const asking = { ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } };
  const calls = [
    ...bash('echo ran-$((1+1))').calls,
    ...bash('echo no').calls,
    { name: 'lookup', input: { q: 1 } },
  ];
  const { on, agent } = await start(call, [{ text: 'May I?', calls }], {}, { tools: [asking, lookup] });
  const asked = await on('wait_for_task');
  expect(asked).toMatchObject({
    status: 'needs_answer',
    calls: [
      { needs: 'approval', tool: 'bash', input: { command: 'echo ran-$((1+1))' } },
      { needs: 'approval' },
      { needs: 'result', tool: 'lookup', input: { q: 1 } },
    ],
  });
  const [first, second, third] = asked.calls.map(({ call_id }) => ({ call_id }));
  await on('decide_approval', { ...first, decision: 'allow' });
  await on('decide_approval', { ...second, decision: 'deny', reason: 'Not that one.' });
  expect((await on('wait_for_task')).calls).toMatchObject([third]);
  await on('answer_call', { ...third, result: 'Forty-two.' });
  expect(await on('wait_for_task')).toMatchObject({ status: 'finished', answer: 'Done.' });
  expect(JSON.stringify(agent.requests()[1].messages.slice(2))).toMatch(/ran-2.*Not that one\..*Forty-two\./);
});

test('a task is cancelled, steered, and gives only the answer of its last turn', async () => {
  const { call } = await connect();
  const asked = gate();
  const steps = [
    () => asked.open() ?? forever(),
    () => ({ text: 'Second.' }),
    () => ({ error: { status: 400, message: 'No good.' } }),
  ];
  const { on, session_id } = await start(call, () => steps.shift()());
  await asked.opened;
  expect(await on('cancel_task')).toMatchObject({ status: 'cancelled' });
  await on('steer_task', { message: 'Again.' });
  expect(await on('wait_for_task')).toMatchObject({ status: 'finished', answer: 'Second.' });
  expect(await on('cancel_task')).toMatchObject({ status: 'finished', answer: 'Second.' });
  await on('steer_task', { message: 'Once more.' });
  const failed = await on('wait_for_task');
  expect(failed).toMatchObject({ status: 'failed', error: expect.stringContaining('No good.') });
  expect(failed).not.toHaveProperty('answer');
  await cuttle.beta.sessions.archive(session_id);
  expect(await on('wait_for_task')).toMatchObject({ status: 'archived' });
});

test('a task that waits for approval can be cancelled, and one that spends its budget says so', async () => {
  const { call } = await connect();
  const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }];
  const asking = await start(call, [bash('true')], {}, { tools });
  await asking.on('wait_for_task');
  expect(await asking.on('cancel_task')).toMatchObject({ status: 'cancelled' });

  const costly = await start(call, [{ ...bash('true'), text: 'word '.repeat(4000) }], {
    budget_dollars: 0.01,
  });
  expect(await costly.on('wait_for_task')).toMatchObject({ status: 'budget_reached' });
});

test('a task that went on without its repository says so', async () => {
  const { call } = await connect();
  const repository = { url: `${cuttle.url.replace('http', 'https')}/no/such` };
  const { on } = await start(call, [bash('ls'), { text: 'No bugs.' }], { repository });
  expect(await on('wait_for_task')).toMatchObject({
    status: 'finished',
    answer: 'No bugs.',
    error: expect.stringContaining('/no/such'),
  });
});

test('a command gives its streams and code, is bounded in size and time, and is audited', async () => {
  const { key, id } = await cuttle.newKey();
  const { call } = await connect(key);
  const { on } = await start(call, [], { task: undefined });
  expect(await on('run_command', { command: 'pwd; cat; echo é >&2; exit 3' })).toEqual({
    exit_code: 3,
    stdout: '/workspace\n',
    stderr: 'é\n',
  });
  const { stdout } = await on('run_command', { command: 'seq 200000' });
  expect(stdout).toMatch(/^1\n2\n.*\n\[1268895 bytes are left out\]\n.*\n200000\n$/s);
  expect(await on('run_command', { command: 'sleep 1000', timeout_seconds: 0.2 })).toMatchObject({
    exit_code: null,
  });
  await expect(on('run_command', { command: 'true', hand: 'other' })).rejects.toThrow('No hand');
  await expect(on('run_command', { command: 'a\0' })).rejects.toThrow('NUL');
  const { data } = await cuttle.client.get('/v1/audit_records');
  expect(data).toContainEqual(expect.objectContaining({ action: 'visit_opened', key_id: id }));
  expect(data).toContainEqual(
    expect.objectContaining({ action: 'session_created', key_id: id, via: 'mcp_server', ip: '127.0.0.1' }),
  );
});

test('long text comes in parts, an image or a small file whole, and a large one not at all', async () => {
  const { client, call } = await connect();
  const { on } = await start(call, [], { task: undefined });
  const picture = png(2, 2).toString('base64');
  const command = `cd /mnt/session/outputs; yes '€€€' | head -n 9000 | tail -c +4 > long.txt; base64 -d <<< ${picture} > a.png
    printf '\\0\\1' > small.bin; head -c 1000001 /dev/zero > large.bin`;
  await on('run_command', { command });
  const ids = Object.fromEntries(
    (await on('list_outputs')).outputs.map(({ name, file_id }) => [name, file_id]),
  );
  const parts = [];
  for (let offset = 0; offset !== undefined; offset = parts.at(-1).next_offset)
    parts.push(await call('get_output', { file_id: ids['long.txt'], offset }));
  expect(parts).toHaveLength(3);
  expect(parts.map(({ text }) => text).join('')).toBe('€€€\n'.repeat(9000).slice(1));

  const read = (name) => client.callTool({ name: 'get_output', arguments: { file_id: ids[name] } });
  expect((await read('a.png')).content[1]).toEqual({ type: 'image', mimeType: 'image/png', data: picture });
  expect((await read('small.bin')).content[1].resource.blob).toBe(btoa('\0\x01'));
  expect(await read('large.bin')).toMatchObject({
    content: [{ type: 'text' }],
    structuredContent: { note: expect.stringContaining(`/v1/files/${ids['large.bin']}/content`) },
  });
});

test('an agent is found by name, with a sensible environment, and a refused start leaves no upload', async () => {
  const { key, beta } = await newWorkspace();
  const { call } = await connect(key);
  const begin = (more = {}) => call('start_task', { agent: 'helper', ...more });
  await expect(begin()).rejects.toThrow('no agent yet');
  const { id } = await beta.agents.create({ name: 'helper', description: 'Helps.', model: MODEL });
  await expect(begin({ agent: 'helpr' })).rejects.toThrow('There are: "helper"');
  await expect(begin({ task: ' \n' })).rejects.toThrow('Must not be blank');
  expect(await begin()).toMatchObject({ environment: 'default' });
  await beta.environments.create({ name: 'one' });
  expect(await begin()).toMatchObject({ environment: 'default' });
  await beta.environments.archive((await call('list_agents', { search: 'DEF' })).environments[0].id);
  expect(await begin()).toMatchObject({ environment: 'one' });
  await beta.environments.create({ name: 'two' });
  await expect(begin()).rejects.toThrow('There are: "two", "one"');
  expect((await call('list_agents')).agents).toEqual([{ id, name: 'helper', description: 'Helps.' }]);

  const files = [{ name: 'a', content: 'a' }];
  await expect(begin({ environment: 'two', files, repository: { url: 'nowhere' } })).rejects.toThrow('url');
  expect((await beta.files.list()).data).toEqual([]);
  const repository = { url: `${cuttle.url.replace('http', 'https')}/a/b`, ref: 'next', token: 'dummy' };
  const { session_id } = await begin({ environment: 'two', repository });
  expect((await beta.sessions.retrieve(session_id)).resources).toMatchObject([
    { url: repository.url, checkout: { type: 'branch', name: 'next' } },
  ]);
  await beta.agents.create({ name: 'helper', model: MODEL });
  await expect(begin()).rejects.toThrow('2 agents are named');
});

test("no tool reaches another workspace's session or file, or another route", async () => {
  const owner = await start((await connect()).call, [bash('echo a > /mnt/session/outputs/a')]);
  const [{ file_id }] = (await owner.on('wait_for_task')).outputs;
  const { client, call } = await connect((await newWorkspace()).key);
  const { session_id } = owner;
  const inputs = {
    start_task: { agent: owner.agent.id },
    wait_for_task: { session_id },
    steer_task: { session_id, message: 'Hi.' },
    decide_approval: { session_id, call_id: 'sevt_1', decision: 'allow' },
    answer_call: { session_id, call_id: 'sevt_1', result: 'a' },
    cancel_task: { session_id },
    list_outputs: { session_id },
    get_output: { file_id },
    run_command: { session_id, command: 'true' },
  };
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual([
    'list_agents',
    ...Object.keys(inputs),
  ]);
  expect((await call('list_agents')).agents).toEqual([]);
  for (const [name, input] of Object.entries(inputs))
    await expect(call(name, input), name).rejects.toThrow(/^No \w+ has the (name or )?id/);
  await expect(call('get_output', { file_id: '../agents' })).rejects.toThrow('Not an id');
});

test('a read-only key has only the tools that read, and revoking it ends its wait', async () => {
  const { session_id } = await start((await connect()).call, forever);
  const { key, id } = await cuttle.newKey({ role: 'read_only' });
  const { client, call } = await connect(key);
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual([
    'list_agents',
    'wait_for_task',
    'list_outputs',
    'get_output',
  ]);
  await expect(call('cancel_task', { session_id })).rejects.toThrow('not found');
  const begun = gate();
  const refused = expect(call('wait_for_task', { session_id }, { onprogress: begun.open })).rejects.toThrow(
    'revoked',
  );
  await begun.opened;
  await cuttle.client.delete(`/v1/api_keys/${id}`);
  await refused;
});

test("an environment's key, a work token, a browser's sign-in and a foreign page are refused", async () => {
  const { id } = await cuttle.beta.environments.create({ name: 'hosted', config: { type: 'self_hosted' } });
  const { key } = await cuttle.client.post(`/v1/environments/${id}/keys`);
  await cuttle.beta.sessions.create({ agent: (await cuttle.agent()).id, environment_id: id });
  const { secret } = await clientFor(cuttle.url, key).beta.environments.work.poll(id, { block_ms: 999 });
  const { sessions_token } = JSON.parse(Buffer.from(secret, 'base64url').toString());
  const link = await cuttle.client.post('/v1/sign_in_links');
  const token = link.url.split(/[#=]/).at(-1);
  const signIn = await cuttle.raw('POST', '/v1/sign_in', { headers: { authorization: `Bearer ${token}` } });
  const cookie = signIn.headers.get('set-cookie').split(';')[0];

  for (const [headers, why] of [
    [{ authorization: `Bearer ${key}` }, "worker's key"],
    [{ authorization: `Bearer ${sessions_token}` }, "worker's key"],
    [{ authorization: '', cookie, 'x-cuttle-proof': signIn.body.proof }, "browser's sign-in"],
    [{ origin: 'https://other.test' }, 'Origin'],
    [{ origin: 'http://127.0.0.1:1' }, 'Origin'],
    [{ origin: 'null' }, 'Origin'],
  ])
    expect(await post(PING, headers)).toMatchObject({
      status: 403,
      body: { error: { message: expect.stringContaining(why) } },
    });
});

test('a call counts as one request against a rate limit, and a batch is refused', async () => {
  const { url } = cuttle;
  const { key } = await cuttle.newKey({ requests_per_minute: 2 });
  const body = JSON.stringify({ ...PING, method: 'tools/call', params: { name: 'list_agents' } });
  const list = async () =>
    (await fetch(`${url}/mcp`, { method: 'POST', body, headers: { 'x-api-key': key } })).text();
  expect(await list()).toContain('structuredContent');
  expect(await list()).toContain('structuredContent');
  expect(await list()).toContain('rate_limit_error');
  expect((await post([PING, PING])).status).toBe(400);
  expect((await post(PING, { 'idempotency-key': 'a' })).status).toBe(400);
  expect((await cuttle.raw('GET', '/mcp')).status).toBe(405);
});
