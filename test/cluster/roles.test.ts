import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { request } from 'node:http';
import { connect } from 'node:tls';
import { describe, expect, test } from 'vitest';
import { PROTOCOL } from '../../src/cluster/methods.js';
import { ACT, bearer, mcpServer, PATIENT, sessionWith } from '../mcp/servers.js';
import { clientFor } from '../support/client.js';
import { MASTER_KEY } from '../support/cluster.js';
import { bash, Conversation, forever, gate, message, ofType, typesOf } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { skipPostgres } from '../support/postgres.js';
import { noSandboxes } from '../support/sandboxes.js';
import { TestServer } from '../support/server.js';
import { REACHING } from '../support/upstream.js';
import { site } from '../worker/site.js';

describe.skipIf(skipPostgres)('with each role on nodes of its own', () => {
  const cuttle = useDeployment({ nodes: ['api', 'api', 'harness', 'hands'], env: REACHING, config: PATIENT });

  test('a harness with no key and no file reaches the model, an MCP server and a sandbox', async () => {
    const server = await mcpServer();
    const vault = await cuttle.vault(bearer(server, 'the-token'));
    expect(await (await sessionWith(cuttle, server, vault)).run(ACT)).toMatchObject([{ text: 'done' }]);
    expect(server.received.at(-1).headers.authorization).toBe('Bearer the-token');
    const { bash, conversation } = await cuttle.workbench();
    expect((await bash('hostname')).text).toBe('sandbox');

    const [[harness], [hands]] = [cuttle.cluster.withRole('harness'), cuttle.cluster.withRole('hands')];
    expect(readdirSync(harness.folder)).toEqual(['cuttle.yaml']);
    expect(Object.entries(harness.options.env).filter(([name, value]) => value && /KEY/.test(name))).toEqual(
      [],
    );
    await cuttle.beta.sessions.delete(conversation.id);
    await noSandboxes(hands);
  });

  test('events and previews reach the streams of every node, as does a deletion', async () => {
    const conversation = await cuttle.converse([{ text: ['One, ', 'two.'] }]);
    const readers = await Promise.all(
      cuttle.cluster
        .withRole('api')
        .map(({ url }) =>
          new Conversation(clientFor(url), conversation.id).open({ event_deltas: ['agent.message'] }),
        ),
    );
    const plain = await conversation.turn('Count.');
    // A deletion erases whatever a node has yet to read.
    const turns = await Promise.all(readers.map((reader) => reader.until()));
    await cuttle.beta.sessions.delete(conversation.id);
    for (const [index, reader] of readers.entries()) {
      const events = [...turns[index], ...(await reader.rest())];
      expect(
        ofType(events, 'event_delta')
          .map(({ delta }) => delta.content.text)
          .join(''),
      ).toBe('One, two.');
      expect(typesOf(events.filter(({ id }) => id))).toEqual([...typesOf(plain), 'session.deleted']);
    }
  });

  test('an interrupt reaches the harness, and a diagnosis tells what it waits on', async () => {
    const asked = gate();
    const conversation = await cuttle.converse(() => asked.open() ?? forever());
    await conversation.send(message('Go.'));
    await Promise.all([asked.opened, conversation.until('span.model_request_start')]);
    expect((await cuttle.client.get(`/v1/sessions/${conversation.id}/diagnosis`)).waiting_on).toMatchObject({
      part: 'model',
    });
    await conversation.send({ type: 'user.interrupt' });
    expect(typesOf(await conversation.until())).toContain('user.interrupt');
  });

  test('a revoked key loses its streams on every node', async () => {
    const { id, key } = await cuttle.newKey();
    const session = await cuttle.converse();
    const readers = await Promise.all(
      cuttle.cluster
        .withRole('api')
        .map(({ url }) => new Conversation(clientFor(url, key), session.id).open()),
    );
    await cuttle.client.delete(`/v1/api_keys/${id}`);
    expect(await Promise.all(readers.map((reader) => reader.rest()))).toEqual([[], []]);
  });

  test('a worker at one node serves a harness on another, and may move in mid-call', async () => {
    const office = await site(cuttle);
    const [first, second] = cuttle.cluster.withRole('api');
    const worker = await office.worker({ url: first.url });
    const session = await office.session();
    expect((await session.run(bash('echo kept | tee file'))).text).toBe('kept');
    for (const _ of [first, second]) expect(await office.workers()).toMatchObject([{ connected: true }]);

    await session.begin(bash('echo x >> runs; sleep 1; cat file runs'));
    await expect
      .poll(
        async () =>
          (await cuttle.client.get(`/v1/sessions/${session.conversation.id}/log?types=call.started`)).data,
      )
      .toHaveLength(2);
    worker.process.kill('SIGKILL');
    await worker.exited;
    await Object.assign(worker, { url: second.url }).start();
    expect((await session.finish()).text).toBe('kept\nx');
  });

  test('an api node asks a hands node what it can build', async () => {
    const config = { type: 'cloud', image: 'absent' };
    await expectRefusal(cuttle.beta.environments.create({ name: 'absent', config }), 400, 'cuttle rootfs');
  });

  test('every role answers for its health, and only an api node serves the API', async () => {
    for (const { url, roles } of cuttle.cluster.nodes) {
      const statuses = await Promise.all(
        ['/healthz', '/readyz', '/v1/agents'].map(
          async (path) => (await fetch(url + path, { headers: { 'x-api-key': cuttle.key } })).ok,
        ),
      );
      expect(statuses).toEqual([true, true, roles === 'api']);
    }
  });

  test("a link is refused to a stranger, and to one who has only read a node's row", async () => {
    const [{ id, public_key }] = await cuttle.cluster.query('select * from nodes');
    const dial = (node: string) =>
      request(`${cuttle.url}/node_link`, {
        headers: { connection: 'upgrade', upgrade: `cuttle-node/${PROTOCOL}`, 'cuttle-node': node },
      }).end();
    expect((await once(dial('node_01stranger'), 'response'))[0].statusCode).toBe(403);
    const [, socket] = await once(dial(id), 'upgrade');
    const pskCallback = () => ({ identity: id, psk: Buffer.from(public_key, 'base64') });
    const link = connect({
      socket,
      pskCallback,
      ciphers: 'PSK',
      maxVersion: 'TLSv1.2',
      checkServerIdentity: () => {},
    });
    await expect(once(link, 'secureConnect')).rejects.toThrow();
  });
});

test.each([
  [{ CUTTLE_ROLES: 'harness' }, /CUTTLE_ROLES is for a node of a cluster/],
  [{ CUTTLE_ROLES: 'brain' }, /CUTTLE_ROLES .* must be a list of api, harness and hands/],
  [{ CUTTLE_DATABASE_URL: 'mysql://db' }, /CUTTLE_DATABASE_URL .* postgres:\/\//],
  [{ CUTTLE_DATABASE_URL: 'postgres://db' }, /needs CUTTLE_MASTER_KEY and CUTTLE_BLOB_URL/],
  [
    {
      CUTTLE_DATABASE_URL: 'postgres://me:hidden@127.0.0.1:1/db',
      CUTTLE_BLOB_URL: 'file:///none',
      CUTTLE_MASTER_KEY: MASTER_KEY,
    },
    /CUTTLE_DATABASE_URL: Cannot open the database: (?!.*hidden)/,
  ],
])('%j stops the start', async (env, reason) => {
  const server = new TestServer({ env });
  await expect(server.start().finally(() => server.destroy())).rejects.toThrow(reason);
});
