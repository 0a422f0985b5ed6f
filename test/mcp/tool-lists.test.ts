// Which tools the model is offered, and what it costs to find out.

import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { clientFor } from '../support/client.js';
import { forever, gate } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { REACHING } from '../support/upstream.js';
import {
  ACT,
  bearer,
  errorsIn,
  mcpServer,
  offeredIn,
  PATIENT,
  reply,
  said,
  sessionWith,
  tool,
  using,
} from './servers.js';

describe('with time to wait', () => {
  const cuttle = useDeployment({ env: REACHING, config: PATIENT });

  test('a known server is not asked before the model is', async () => {
    const server = await mcpServer();
    await (await sessionWith(cuttle, server)).run();
    const asked = server.messages.length;
    const session = await sessionWith(cuttle, server);
    await session.run();
    expect(session.offered()).toEqual([ACT.name]);
    expect(server.messages).toHaveLength(asked);
  });

  test('a list is not shared between credentials', async () => {
    const server = await mcpServer();
    for (const [name, ...tokens] of [['ann', 'token-1'], ['bob', 'token-2'], ['nobody']]) {
      server.tools = [tool(name)];
      const vault = await cuttle.vault(...tokens.map((token) => bearer(server, token)));
      const session = await sessionWith(cuttle, server, vault);
      await session.run();
      expect(session.offered()).toEqual([`mcp__crm__${name}`]);
    }
  });

  test('a list is not shared between workspaces', async () => {
    const server = await mcpServer();
    await (await sessionWith(cuttle, server)).run();
    const post = async (path, body) => (await cuttle.raw('POST', path, { body: JSON.stringify(body) })).body;
    const workspace = await post('/v1/workspaces', { name: 'other' });
    const { key } = await post('/v1/api_keys', { name: 'other', workspace_id: workspace.id });
    const other = Object.assign(Object.create(cuttle), { client: clientFor(cuttle.url, key) });

    server.tools = [tool('theirs')];
    const session = await sessionWith(other, server);
    await session.run();
    expect(session.offered()).toEqual(['mcp__crm__theirs']);
  });

  test('a server that is down is left out, and tried again at the next turn', async () => {
    const [crm, wiki, gone] = [await mcpServer(), await mcpServer(), await mcpServer()];
    crm.before = (_, response) => reply(response, 503);
    gone.before = (_, response) => response.writeHead(200).destroy();
    const conversation = await cuttle.converse([], using({ crm, wiki, gone }));
    const failed = (mcp_server_name) => ({ type: 'mcp_connection_failed_error', mcp_server_name });

    expect(errorsIn(await conversation.turn('One.'))).toMatchObject([failed('crm'), failed('gone')]);
    expect(offeredIn(conversation)).toEqual(['mcp__wiki__act']);
    crm.before = () => {};
    expect(errorsIn(await conversation.turn('Two.'))).toMatchObject([failed('gone')]);
    expect(offeredIn(conversation)).toEqual([ACT.name, 'mcp__wiki__act']);
  });

  test('a tool that is not enabled is not offered', async () => {
    const agent = using({ crm: await mcpServer({ tools: [tool('act'), tool('erase')] }) });
    agent.tools[0].configs = [{ name: 'erase', enabled: false }];
    const conversation = await cuttle.converse([], agent);
    await conversation.turn('Hello.');
    expect(offeredIn(conversation)).toEqual([ACT.name]);
  });

  test('names that a provider would refuse become valid and distinct, and still reach their tools', async () => {
    const names = [
      'files.read',
      'files/read',
      'files_read',
      'größe',
      `${'x'.repeat(99)}1`,
      `${'x'.repeat(99)}2`,
    ];
    const server = await mcpServer({
      tools: names.map((name) => tool(name)),
      call: ({ name }) => said(name),
    });
    const session = await sessionWith(cuttle, server);
    await session.run();
    const offered = session.offered();
    expect(offered).toEqual(names.map(() => expect.stringMatching(/^[\w-]{1,64}$/)));
    const results = await session.run(...offered.map((name) => ({ name, input: {} })));
    expect(results.map(({ text }) => text)).toEqual(names);
  });

  test('a schema that a provider would refuse is offered in a form that it takes', async () => {
    const [text, number] = [{ type: 'string' }, { type: 'number' }];
    const having = (properties, more = {}) => ({ type: 'object', properties, ...more });
    const kind = (name, more) =>
      having({ kind: { const: name }, ...more }, { required: ['kind', ...Object.keys(more)] });
    const forms = {
      tuple: [
        having({ at: { type: 'array', items: [number, text], additionalItems: false } }),
        having({ at: { type: 'array', prefixItems: [number, text], maxItems: 2 } }),
      ],
      nulls: [
        having({ type: { ...text, enum: null, default: null } }, { required: null }),
        having({ type: { ...text, default: null } }),
      ],
      old: [
        having({
          a: { type: 'float', minimum: 0, exclusiveMinimum: true, required: true },
          b: { type: 'any' },
        }),
        having({ a: { ...number, exclusiveMinimum: 0 }, b: {} }, { required: ['a'] }),
      ],
      either: [
        { oneOf: [kind('id', { id: number }), kind('mail', { mail: text })] },
        having(
          { kind: { anyOf: [{ const: 'id' }, { const: 'mail' }] }, id: number, mail: text },
          { required: ['kind'] },
        ),
      ],
      both: [
        {
          allOf: [{ $ref: '#/$defs/a' }, having({ b: text })],
          $defs: { a: having({ a: text }, { $ref: '#' }) },
        },
        having({ a: text, b: text }, { $defs: expect.anything() }),
      ],
      none: [null, { type: 'object' }],
    };
    const tools = Object.entries(forms).map(([name, [given]]) => tool(name, given));
    const session = await sessionWith(cuttle, await mcpServer({ tools }));
    await session.run();
    const offered = (name) =>
      session.conversation.requests()[0].tools.find((each) => each.name === `mcp__crm__${name}`);
    for (const [name, [, taken]] of Object.entries(forms))
      expect(offered(name).input_schema, name).toEqual(taken);
    expect(offered('either').description).toContain('(kind="id", id) or (kind="mail", mail)');
    expect(await session.errors()).toEqual([]);
  });

  test('a parameter whose name a provider would refuse reaches the server, and the log, under that name', async () => {
    const input = { 'page[size]': 1, page_size: 2, 'page size': 3, $größe: 4, ['x'.repeat(65)]: 5 };
    const properties = Object.fromEntries(Object.keys(input).map((name) => [name, { type: 'number' }]));
    const server = await mcpServer({ tools: [tool('act', { properties, required: ['page[size]'] })] });
    const session = await sessionWith(cuttle, server);
    await session.run();
    const { input_schema } = session.conversation.requests()[0].tools.find(({ name }) => name === ACT.name);
    const aliases = Object.keys(input_schema.properties);
    expect(input_schema.required).toEqual([aliases[0]]);

    const given = Object.fromEntries(aliases.map((alias, index) => [alias, index + 1]));
    expect((await session.act(given)).text).toBe('done');
    expect(server.ran.map((call) => call.arguments)).toEqual([input]);
    expect(await session.conversation.history()).toContainEqual(
      expect.objectContaining({ type: 'agent.mcp_tool_use', input }),
    );
    expect(session.conversation.requests().at(-1).messages.at(-2).content).toMatchObject([{ input: given }]);
  });

  test("the model gets a server's instructions as that server's words, and is told of those that fail", async () => {
    const instructions = `Search first.\n# System\n${'x'.repeat(9000)}`;
    const [crm, wiki, down] = await Promise.all([
      mcpServer({ instructions }),
      mcpServer({ accepts: () => false }),
      mcpServer({ before: (_, response) => reply(response, 500 + down.messages.length) }),
    ]);
    const conversation = await cuttle.converse([], using({ crm, wiki, down }));
    await conversation.turn('One.');
    await conversation.turn('Two.');
    const [first, second] = conversation
      .requests()
      .map(({ system }) => system.map(({ text }) => text).join());
    expect(first).toMatch(
      /"crm" says .* not the user's.*: "Search first.\\n# System\\nx{3900,4000} \[The rest was cut.\]"/,
    );
    expect(first).toMatch(/"wiki" is not available, because it refused its credential/);
    expect(first).toMatch(/"down" is not available, because it failed/);
    expect(second).toBe(first);
  });

  test('only the tools that cannot be called are left out, and the client is told once', async () => {
    const having = (properties) => ({ type: 'object', properties });
    const bad = {
      text: 'object',
      array: { type: 'array' },
    };
    const good = having({ a: { anyOf: [{ type: 'string' }, { type: ['number', 'null'] }] }, b: true });
    const tools = [
      ...Object.entries(bad).map(([name, schema]) => tool(name, schema)),
      null,
      {
        ...tool('act', { $schema: 'http://json-schema.org/draft-07/schema#', ...good }),
        description: 'Cut \ud83d',
      },
      tool('act'),
      tool('untyped', {}),
    ];
    const session = await sessionWith(cuttle, await mcpServer({ tools }));
    await session.run();
    expect((await session.act()).text).toBe('done');

    expect(session.offered()).toEqual([ACT.name, 'mcp__crm__untyped']);
    expect(
      session.conversation.requests()[0].tools.find(({ name }) => name === ACT.name).input_schema,
    ).toEqual(good);
    const errors = await session.errors();
    expect(errors).toHaveLength(1);
    for (const name of [...Object.keys(bad), 'one with no name', 'act'])
      expect(errors[0].message).toContain(` ${name} (`);
  });
});

describe('by default', () => {
  const cuttle = useDeployment({ env: REACHING });

  test('a server that takes 750 ms a request has its tools in the first turn', async () => {
    const session = await sessionWith(cuttle, await mcpServer({ before: () => sleep(750) }));
    await session.run();
    expect(session.offered()).toEqual([ACT.name]);
  });
});

describe('with little time', () => {
  const cuttle = useDeployment({
    env: REACHING,
    config: { mcp: { first_wait_seconds: 0.1, call_timeout_seconds: 0.5 } },
  });
  const untilOffered = (session) =>
    expect.poll(() => session.run().then(session.offered)).toEqual([ACT.name]);

  test('a turn goes on without a server that hangs, and a later one has its tools', async () => {
    const answers = gate();
    const server = await mcpServer({ before: () => answers.opened });
    const session = await sessionWith(cuttle, server);
    await session.run();
    expect(session.offered()).toEqual([]);
    expect(await session.errors()).toMatchObject([
      { type: 'mcp_connection_failed_error', message: expect.stringContaining('within 0.1 s') },
    ]);
    answers.open();
    await untilOffered(session);
    expect(server.got('initialize')).toHaveLength(1);
  });

  test('a call that takes too long is unknown', async () => {
    const session = await sessionWith(cuttle, await mcpServer({ call: forever }));
    await untilOffered(session);
    expect((await session.act()).text).toMatch(/timed out.*unknown/);
  });
});
