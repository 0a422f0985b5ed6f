import { describe, expect, test } from 'vitest';
import { Cipher, newCipherKey } from '../../src/base/cipher.js';
import { newState, PendingConnections } from '../../src/catalog/vaults/pending-connections.js';
import { Secrets } from '../../src/catalog/vaults/secrets.js';
import { newId } from '../../src/wire/ids.js';
import { Command } from '../cli/command.js';
import { clientFor } from '../support/client.js';
import { forEachDatabase } from '../support/databases.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { UNLISTED_HOST, upstream } from '../support/upstream.js';
import { begin, connect, consent, finish, ON_LOOPBACK, protectedServer } from './authorization.js';
import { LOCAL } from './official.js';
import { ACT, bearer, mcpServer, PATIENT, sessionWith } from './servers.js';

const cuttle = useDeployment({ env: LOCAL, config: PATIENT });
const someone = async () => clientFor(cuttle.url, (await cuttle.newKey()).key);

test('a connected server works in a session, is refreshed, and shows no secret', async () => {
  const server = await protectedServer();
  const begun = await begin(cuttle.client, server);
  expect(Object.fromEntries(new URL(begun.authorization_url).searchParams)).toMatchObject({
    code_challenge_method: 'S256',
    resource: server.url,
    scope: 'crm',
  });
  const credential = await finish(cuttle.client, await consent(begun));
  const vault = await cuttle.beta.vaults.retrieve(credential.vault_id);
  expect(vault.private).toBe(true);
  const query = { action: 'account_connected', resource_id: credential.id };
  expect((await cuttle.client.get('/v1/audit_records', { query })).data).toHaveLength(1);

  const session = await sessionWith(cuttle, server, vault);
  expect((await session.act()).text).toBe('done');
  server.provider.tokens.clear();
  expect((await session.act()).text).toBe('done');
  expect(await session.errors()).toEqual([]);

  const records = await cuttle.client.get('/v1/audit_records');
  const shown = JSON.stringify([begun, credential, records, await session.conversation.history()]);
  expect(server.provider.secrets).toHaveLength(5);
  expect(
    server.provider.secrets.filter((secret) =>
      (shown + cuttle.server.stdout + cuttle.server.stderr).includes(secret),
    ),
  ).toEqual([]);
});

test.each(['before its tools are listed', 'between calls'])(
  'a session whose token lapses %s says how to mend it, and then goes on',
  async (when) => {
    const server = await protectedServer();
    const { id, vault_id } = await connect(cuttle.client, server);
    const session = await sessionWith(cuttle, server, { id: vault_id });
    if (when === 'between calls') await session.act();
    server.revoke();
    await (when === 'between calls' ? session.act() : session.run());
    const [error] = await session.errors();
    expect(error.message).toContain(`cuttle vaults connect '${server.url}' --vault ${vault_id}`);

    expect(await connect(cuttle.client, server, error.connect)).toMatchObject({ id, vault_id });
    expect((await session.act()).text).toBe('done');
    expect(session.offered()).toEqual([ACT.name]);
    server.provider.tokens.clear();
    expect((await session.act()).text, 'after a refresh by the new client').toBe('done');
  },
);

test.each([
  ['made private', (id) => cuttle.beta.vaults.update(id, { private: true }), 'has been made private'],
  ['archived', (id) => cuttle.beta.vaults.archive(id), 'needs one'],
  ['deleted', (id) => cuttle.beta.vaults.delete(id), 'needs one'],
])('a session is not told to connect to a vault that was %s', async (_, change, cause) => {
  const [server, lost, spare] = await Promise.all([protectedServer(), cuttle.vault(), cuttle.vault()]);
  await connect(cuttle.client, server, { vault_id: lost.id });
  const [stranded, mendable] = [
    await sessionWith(cuttle, server, lost),
    await sessionWith(cuttle, server, lost, spare),
  ];
  await change(lost.id);
  await Promise.all([stranded.run(), mendable.run()]);

  const [error] = await stranded.errors();
  expect(error.message).toMatch(new RegExp(`${cause}.*give that vault to a new session`));
  expect(error).not.toHaveProperty('connect');
  await connect(cuttle.client, server, (await mendable.errors())[0].connect);
  expect((await mendable.act()).text).toBe('done');
});

test("each person's connection has its own vault, which only they can connect to", async () => {
  const [server, one, other] = await Promise.all([protectedServer(), someone(), someone()]);
  const { id, vault_id } = await connect(one, server);
  expect((await connect(other, server)).vault_id).not.toBe(vault_id);
  expect(await connect(one, server)).toMatchObject({ id, vault_id });
  await expectRefusal(begin(other, server, { vault_id }), 403, 'is private');
});

test('a link that is passed to someone else connects nothing, for them or for its sender', async () => {
  const [server, sender, receiver] = await Promise.all([protectedServer(), someone(), someone()]);
  const callback = await consent(await begin(sender, server));
  await expectRefusal(finish(receiver, callback), 403, 'Someone else began');
  await expectRefusal(finish(sender, callback), 400, 'has been used');
  expect(server.provider.tokens.size).toBe(0);
});

test('a connection outlasts a restart, and is finished once', async () => {
  const callback = await consent(await begin(cuttle.client, await protectedServer()));
  await cuttle.server.stop('SIGKILL');
  await cuttle.server.start();
  const tries = await Promise.allSettled([1, 2, 3].map(() => finish(cuttle.client, callback)));
  expect(
    tries.map(({ value, reason }) => value?.type ?? reason.error.error.details.error_code).sort(),
  ).toEqual(['connection_unknown', 'connection_unknown', 'vault_credential']);
});

test("a client of one's own serves where none can register, and again without being given", async () => {
  const server = await protectedServer({
    metadata: {
      registration_endpoint: undefined,
      token_endpoint_auth_methods_supported: ['client_secret_post'],
    },
  });
  const redirect = 'http://127.0.0.1:1/callback';
  const own = { client_id: 'own', client_secret: 'own-secret' };
  await server.provider.clientsStore.registerClient({ ...own, redirect_uris: [redirect] });
  await expectRefusal(
    begin(cuttle.client, server, { loopback_port: 1 }),
    400,
    `the redirect URI ${redirect}`,
  );
  const wrong = connect(cuttle.client, server, { ...own, client_secret: 'wrong', loopback_port: 1 });
  await expectRefusal(wrong, 400, 'invalid_client');

  const credential = await connect(cuttle.client, server, { ...own, loopback_port: 1 });
  expect(JSON.stringify(credential)).not.toContain(own.client_secret);
  expect((await connect(cuttle.client, server, { loopback_port: 1 })).id).toBe(credential.id);
});

test("a client's id and secret are encoded alike for the first token and a refresh, and never shown", async () => {
  const own = { client_id: 'urn:own', client_secret: 'a+b%2F/c=:d-secret', loopback_port: 1 };
  const sent = [];
  const server = await protectedServer({
    metadata: { token_endpoint_auth_methods_supported: ['client_secret_basic'] },
    routes: {
      '/token'({ headers: { authorization } }, response) {
        sent.push(authorization.slice('Basic '.length));
        if (sent.length === 1)
          response.json({ token_type: 'Bearer', access_token: 'stale', refresh_token: 'r' });
        else response.status(401).json({ error: 'invalid_client', error_description: authorization });
      },
    },
  });
  await server.provider.clientsStore.registerClient({
    ...own,
    redirect_uris: ['http://127.0.0.1:1/callback'],
  });
  const { id, vault_id } = await connect(cuttle.client, server, own);
  await cuttle.beta.vaults.credentials.mcpOAuthValidate(id, { vault_id });
  const { message } = await connect(cuttle.client, server, own).catch((error) => error);

  expect(sent.map(atob)).toEqual(Array(3).fill('urn%3Aown:a%2Bb%252F%2Fc%3D%3Ad-secret'));
  expect(message).toContain('invalid_client');
  expect(message).not.toContain(sent[0].slice(20, 40));
});

describe('says so, and stores nothing, if', () => {
  const answering = (path: string, answer) => () => protectedServer({ routes: { [path]: answer } });
  test.each([
    ['the server needs no sign-in', () => mcpServer({}, ON_LOOPBACK), 'needs no sign-in'],
    ['it has no OAuth', () => mcpServer({ accepts: () => false }, ON_LOOPBACK), 'offers no OAuth'],
    ['it is no MCP server', () => upstream(() => 'Hello.', ON_LOOPBACK), 'No MCP server could be reached'],
    [
      'registration is refused',
      answering('/register', (_, response) => response.status(403).send('Partners only')),
      /refused to register Cuttle.*Partners only.*Register a client/,
    ],
    [
      'consent is denied',
      answering('/authorize', ({ query }, response) =>
        response.redirect(`${query.redirect_uri}?error=access_denied&state=${query.state}`),
      ),
      /Consent was not given.*access_denied/,
    ],
    [
      'the page for consent is not on the web',
      () => protectedServer({ metadata: { authorization_endpoint: 'file:///consent' } }),
      'not at an http or https address',
    ],
    [
      'its authorization server names another issuer',
      () => protectedServer({ metadata: { issuer: 'http://127.0.0.1:1/' } }),
      'names another issuer',
    ],
    [
      'the token comes in a form that cannot be read',
      answering('/token', (_, response) => response.send('token=hidden')),
      /^The authorization server gave no token. Its answer could not be read. Connect again/,
    ],
  ])('%s', async (_, serve, message) => {
    const { id: vault_id } = await cuttle.vault();
    await expectRefusal(connect(cuttle.client, await serve(), { vault_id }), 400, message);
    expect((await cuttle.beta.vaults.credentials.list(vault_id)).data).toEqual([]);
  });

  test.each(['registration_endpoint', 'token_endpoint'])('its %s is at a private address', async (field) => {
    const unlisted = await upstream(undefined, { host: UNLISTED_HOST });
    const server = await protectedServer({ metadata: { [field]: unlisted.url } });
    await expectRefusal(connect(cuttle.client, server), 400, 'is a private address');
    expect(unlisted.received).toEqual([]);
  });

  test('the vault holds a fixed token for it', async () => {
    const server = await protectedServer();
    const { id: vault_id } = await cuttle.vault(bearer(server, 'fixed'));
    await expectRefusal(begin(cuttle.client, server, { vault_id }), 409, 'Remove that first');
  });
});

test.each(['this machine', 'another'])(
  '`cuttle vaults connect` works with a browser on %s',
  async (machine) => {
    const server = await protectedServer();
    const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key };
    const command = new Command(['vaults', 'connect', server.url], { env });
    await expect.poll(() => command.stderr).toContain('Paste its address');
    const callback = await consent({ authorization_url: /^http\S+/m.exec(command.stderr)[0] });
    if (machine === 'another') command.press(`not that\n${callback}\n`);
    else {
      expect((await fetch(new URL('?state=other', callback))).status).toBe(404);
      expect(await (await fetch(callback)).text()).toContain('go back to the terminal');
    }
    expect(await command.exited, command.stderr).toBe(0);
    expect(command.stderr).toContain('your private vault');
    expect((await (await sessionWith(cuttle, server, { id: command.stdout.trim() })).act()).text).toBe(
      'done',
    );
  },
);

test('`cuttle vaults connect` takes a client with its secret on stdin, and warns of a shared vault', async () => {
  const [server, vault] = [await protectedServer(), await cuttle.vault()];
  const own = { client_id: 'own', client_secret: 'own-secret', redirect_uris: [] };
  await server.provider.clientsStore.registerClient(own);
  const flags = ['--vault', vault.id, '--client-id', 'own', '--with-secret', '--json'];
  const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key };
  const command = new Command(['vaults', 'connect', server.url, ...flags], { env });
  command.process.stdin.end('own-secret\n');
  await expect.poll(() => command.stderr).toContain('Paste its address');
  const page = new URL(/^http\S+/m.exec(command.stderr)[0]);
  own.redirect_uris.push(page.searchParams.get('redirect_uri'));
  await fetch(page);
  expect(await command.exited, command.stderr).toBe(0);
  expect(command.stderr).toContain('This vault is shared');
  expect(JSON.parse(command.stdout)).toMatchObject({
    vault_id: vault.id,
    auth: { refresh: { client_id: 'own' } },
  });
});

test.each([
  [['--with-secret'], 'Give --client-id too'],
  [['--port', 'any'], '--port: Must be a number'],
])('`cuttle vaults connect` refuses %s before it asks for anything', async (flags, message) => {
  const env = { CUTTLE_URL: cuttle.url, CUTTLE_API_KEY: cuttle.key };
  const command = new Command(['vaults', 'connect', cuttle.url, ...flags], { env });
  expect([await command.exited, command.stderr]).toEqual([2, expect.stringContaining(message)]);
});

forEachDatabase((store) => {
  test('a connection expires, and is then swept away with no other secret', async () => {
    const { database, workspaceId } = store;
    const secrets = new Secrets(database, new Cipher(newCipherKey()));
    const pending = new PendingConnections(database, secrets);
    const others = [newId('vcrd'), newId('hand')];
    for (const id of others) await secrets.ensure({ workspaceId, id }, () => 'kept');
    const [fresh, late, forgotten] = [newState(), `${Date.now() - 1}.late`, `${Date.now() - 1}.forgotten`];
    for (const state of [fresh, late, forgotten]) await pending.keep(workspaceId, state, 'waiting');

    expect(await pending.take(workspaceId, late)).toBeUndefined();
    await pending.expire();
    expect(await pending.take(newId('wrkspc'), fresh)).toBeUndefined();
    expect(await pending.take(workspaceId, fresh)).toBe('waiting');
    const left = await database.read.selectFrom('secrets').select('id').execute();
    expect(left.map(({ id }) => id).sort()).toEqual(others.sort());
  });
});
