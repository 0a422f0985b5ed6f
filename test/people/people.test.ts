import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { groupsIn } from '../../src/services/people/claims.js';
import { enter, linkTo, sessionWithApp } from '../previews/rig.js';
import { clientFor, MODEL } from '../support/client.js';
import { Conversation, message } from '../support/conversation.js';
import { expectRefusal } from '../support/deployment.js';
import { ending, inputsFor } from '../support/dreams.js';
import { skipPostgres } from '../support/postgres.js';
import { TERMINAL, visit } from '../visits/visitor.js';
import { newSigningKey, useTeam } from './provider.js';

test('groups are read from a claim or a path, and never from an email that is not verified', () => {
  const claims = { 'https://a.test/groups': ['a', 1], realm: { roles: ['b'] }, hd: 'c', email: 'd@a.test' };
  const names = ['https://a.test/groups', 'realm.roles', 'hd', 'email', 'hd.none'];
  expect(names.map((name) => groupsIn(claims, name))).toEqual([['a'], ['b'], ['c'], [], []]);
  expect(groupsIn({ ...claims, email_verified: true }, 'email')).toEqual(['d@a.test']);
});

test('a provider, and the way back from it, need TLS unless they are on this machine', () => {
  const good = {
    issuer: 'https://a.test',
    client_id: 'a',
    public_url: 'https://b.test/',
    groups: [{ group: 'a' }],
  };
  expect(configFrom({ sign_in: good }).sign_in.public_url).toBe('https://b.test');
  for (const bad of [{ issuer: 'http://a.test' }, { public_url: 'http://127.0.0.1.b.test' }])
    expect(() => configFrom({ sign_in: { ...good, ...bad } })).toThrow('Must be an https URL');
});

describe('on one server', () => {
  const { provider, cuttle, research, attempt, finish, signIn, identityOf } = useTeam({
    config: { prices: { [MODEL]: { input: 0, output: 10_000 } } },
  });
  const people = async (client = cuttle.client) => (await client.get('/v1/people')).data;

  test('groups give workspaces and the highest role, and a sign-in moves only between those', async () => {
    const first = await signIn('both', ['readers', 'research-leads', 'research', 'unknown']);
    expect(await identityOf(first)).toMatchObject({
      role: 'read_only',
      actor: { type: 'user', name: 'both' },
      workspaces: [
        { name: 'default', role: 'read_only' },
        { name: 'Research', role: 'admin' },
      ],
    });
    const switchTo = ({ key }, workspace_id) =>
      clientFor(cuttle.url, key).post('/v1/sign_in/switch', { body: { workspace_id } });
    await expectRefusal(switchTo(await first.newKey(), research.id), 400, 'stays in its workspace');
    const second = await switchTo(first, research.id);
    expect(second).toMatchObject({ role: 'admin', expires_at: first.expires_at, owner: first.owner });
    await expectRefusal(identityOf(first), 401, 'revoked');

    const outsider = await signIn('outsider', ['staff']);
    await expectRefusal(switchTo(outsider, research.id), 404, research.id);
    const lead = clientFor(cuttle.url, second.key);
    expect(await people(lead)).toMatchObject([{ name: 'both', workspaces: [{ name: 'Research' }] }]);
    await expectRefusal(lead.delete(`/v1/people/${outsider.owner.id}`), 403, 'default workspace');
  });

  test('nobody who is not mapped gets in, or is listed', async () => {
    for (const groups of [[], ['Staff'], ['elsewhere']])
      await expectRefusal(signIn('stranger', groups), 403, 'no group');
    expect(JSON.stringify(await people())).not.toContain('stranger');
  });

  test('a refused sign-in is in the audit log, with who it was and why', async () => {
    const { owner } = await signIn('former', ['research']);
    await expectRefusal(signIn('passer-by', []), 403, 'no group');
    await expectRefusal(signIn('former', []), 403, 'no group');
    await cuttle.client.delete(`/v1/people/${owner.id}`);
    await expectRefusal(signIn('former', ['research']), 403, 'was removed');
    const query = { action: 'sign_in_refused', limit: 3 };
    expect((await cuttle.client.get('/v1/audit_records', { query })).data).toMatchObject([
      { reason: 'removed', actor: owner, ip: '127.0.0.1', route: 'POST /v1/sign_in/finish' },
      { reason: 'unmapped', actor: owner, resource: { id: owner.id } },
      { reason: 'unmapped', actor: { id: 'unknown', name: 'passer-by' }, resource: { id: null } },
    ]);
  });

  test('a person is their subject, whatever their name or email', async () => {
    const email = 'shared@example.com';
    const real = await signIn('real', ['staff'], { email, email_verified: true });
    const other = await signIn('other', ['staff'], { email, name: 'real' });
    const emails = new Map((await people()).map((person) => [person.id, person.email]));
    expect([emails.get(real.owner.id), emails.get(other.owner.id)]).toEqual([email, null]);
    await signIn('real', ['staff'], { name: 'renamed' });
    expect((await identityOf(real)).actor).toEqual({ ...real.owner, name: 'renamed' });
  });

  test("a code that is wrong, expired, replayed or another attempt's is refused", async () => {
    const [own, other, late] = [
      await attempt('a', ['staff']),
      await attempt('a', ['staff']),
      await attempt('a', ['staff']),
    ];
    const codeOf = ({ response }) => new URLSearchParams(response).get('code');
    const withCode = (code) => ({ ...own, response: own.response.replace(codeOf(own), code) });
    await expectRefusal(finish(withCode('wrong')), 401, 'invalid_grant');
    await expectRefusal(finish({ ...own, response: other.response }), 401, 'state');
    await expectRefusal(finish(withCode(codeOf(other))), 401, 'invalid_grant');
    (await provider.oidc.AuthorizationCode.adapter.find(codeOf(late))).exp = 1;
    await expectRefusal(finish(late), 401, 'invalid_grant');
    await finish(own);
    await expectRefusal(finish(own), 401, 'invalid_grant');
  });

  test('an ID token that is forged, expired, replayed or meant for another is refused', async () => {
    let earlier: string;
    provider.forge = (token) => (earlier = provider.altered(token, {}));
    await signIn('a', ['staff']);
    const forgeries = {
      signature: (token) => provider.altered(token, {}, newSigningKey()),
      '"exp"': (token) => provider.altered(token, { exp: 1 }),
      '"aud"': (token) => provider.altered(token, { aud: 'another' }),
      '"iss"': (token) => provider.altered(token, { iss: 'https://another.test' }),
      '"sub"': (token) => provider.altered(token, { sub: 'another' }),
      '"nonce"': () => earlier,
    };
    for (const [reason, forge] of Object.entries(forgeries)) {
      provider.forge = forge;
      await expectRefusal(signIn('a', ['staff']), 401, reason);
    }
    await expectRefusal(identityOf({ key: earlier }), 401, 'not one of this');
  });

  test('a person makes, sees and revokes only keys of their own, and none above their role', async () => {
    const [member, reader] = [await signIn('maker', ['staff']), await signIn('reader', ['readers'])];
    const [own, readers] = [await member.newKey(), await reader.newKey()];
    expect([own, readers]).toMatchObject([
      { role: 'member', owner: member.owner, expires_at: null },
      { role: 'read_only' },
    ]);
    await expectRefusal(member.newKey({ role: 'admin' }), 403, 'above your own role');
    await expectRefusal(reader.newKey({ role: 'member' }), 403, 'above your own role');
    await expectRefusal(member.newKey({ personal: false }), 403, 'Only an admin');
    await expectRefusal(member.newKey({ requests_per_minute: 1000 }), 403, 'admin key');
    await expectRefusal(member.newKey({ workspace_id: research.id }), 404, research.id);
    await expectRefusal(
      member.client.get('/v1/api_keys', { query: { workspace_id: research.id } }),
      404,
      research.id,
    );
    await expectRefusal(clientFor(cuttle.url, own.key).get('/v1/api_keys'), 403, 'admin key');
    expect((await member.client.get('/v1/api_keys')).data.map(({ id }) => id)).toEqual([own.id, member.id]);
    await expectRefusal(member.client.delete(`/v1/api_keys/${readers.id}`), 404, readers.id);
    await reader.client.delete(`/v1/api_keys/${readers.id}`);

    const same = { body: { name: 'same' }, headers: { 'idempotency-key': 'same' } };
    await member.client.post('/v1/api_keys', same);
    await expectRefusal(reader.client.post('/v1/api_keys', same), 400, 'different request');
  });

  test('a change of groups reaches keys and streams at the next sign-in', async () => {
    const before = await signIn('mover', ['operators', 'research']);
    const [admin, far] = [
      await before.newKey({ role: 'admin' }),
      await before.newKey({ workspace_id: research.id }),
    ];
    const shared = await before.newKey({ personal: false });
    const watcher = await new Conversation(before.client, (await cuttle.converse()).id).open();
    await signIn('mover', ['readers']);
    expect(await watcher.rest()).toEqual([]);
    expect([(await identityOf(before)).role, (await identityOf(admin)).role]).toEqual([
      'read_only',
      'read_only',
    ]);
    await expectRefusal(identityOf(far), 401, 'revoked');
    await expectRefusal(signIn('mover', []), 403, 'no group');
    for (const key of [before, admin]) await expectRefusal(identityOf(key), 401, 'revoked');
    expect((await identityOf(shared)).role).toBe('member');
  });

  test("a key's use is written down, but not at each request", async () => {
    const [key, later] = [await cuttle.newKey(), await cuttle.newKey()];
    const lastUse = async ({ id }) =>
      (await cuttle.client.get('/v1/api_keys')).data.find((each) => each.id === id).last_used_at;
    expect(await lastUse(key)).toBeNull();
    await identityOf(key);
    await expect.poll(() => lastUse(key)).not.toBeNull();
    const first = await lastUse(key);
    await identityOf(key);
    await identityOf(later);
    await expect.poll(() => lastUse(later)).not.toBeNull();
    expect(await lastUse(key)).toBe(first);
  });

  test("a person's monthly limit outlasts a sign-in, and covers each key that they make in its workspace", async () => {
    const groups = ['research-leads', 'staff'];
    const intoResearch = async () => {
      const { client } = await signIn('spender', groups);
      return client.post('/v1/sign_in/switch', { body: { workspace_id: research.id } });
    };
    const as = ({ key }) => clientFor(cuttle.url, key);
    const ask = (key) =>
      as(key).messages.create({
        model: MODEL,
        max_tokens: 100,
        messages: [{ role: 'user', content: 'Hi.' }],
      });
    const setLimit = (holder, amount) =>
      cuttle.client.post('/v1/spend_limits', {
        body: { ...holder, max_list_cost: amount && { amount, currency: 'USD' } },
      });
    cuttle.scripts.set('', () => ({ text: 'Done.', usage: { output_tokens: 100 } }));
    const first = await intoResearch();
    const person = { user_id: first.owner.id, workspace_id: research.id };
    await ask(first);
    await expectRefusal(setLimit({ api_key_id: first.id }, '1'), 400, 'Limit the person');
    const outsider = await signIn('outsider', ['staff']);
    await expectRefusal(setLimit({ ...person, user_id: outsider.owner.id }, '1'), 400, 'is not in');
    expect(await setLimit(person, '200')).toMatchObject({
      scope: 'user',
      id: first.owner.id,
      spent: { amount: '100' },
    });

    const second = await intoResearch();
    const make = (personal) => as(second).post('/v1/api_keys', { body: { name: 'more', personal } });
    await ask(second);
    for (const key of [await intoResearch(), await make(true), await make(false)])
      await expectRefusal(ask(key), 400, 'monthly_limit_reached');
    const { beta } = as(second);
    const session = await beta.sessions.create({
      agent: (await beta.agents.create({ name: 'a', model: MODEL })).id,
      environment_id: (await beta.environments.create({ name: 'e' })).id,
    });
    const events = [message('Go.')];
    await expectRefusal(beta.sessions.events.send(session.id, { events }), 400, 'for the person');
    const inputs = inputsFor(await beta.memoryStores.create({ name: 'store' }), [session]);
    const dream = async () => ending({ beta }, await beta.dreams.create({ inputs, model: MODEL }));
    expect((await dream()).error.message).toContain('for the person');
    const usage = async () => (await as(second).get('/v1/usage', { query: { group_by: 'actor' } })).data;
    expect(await usage()).toMatchObject([{ id: first.owner.id, name: 'spender', output_tokens: 200 }]);

    await ask(await signIn('spender', groups));
    expect(await setLimit(person, null)).toEqual({ type: 'spend_limit_deleted', id: first.owner.id });
    await ask(second);
    await dream();
    expect(await usage()).toMatchObject([{ id: first.owner.id, output_tokens: 400 }]);

    const query = { resource_id: first.owner.id };
    const { data } = await cuttle.client.get('/v1/audit_records', { query });
    expect(data.map(({ action, limit_cents }) => [action, limit_cents])).toEqual([
      ['spend_limit_removed', undefined],
      ['spend_limit_set', 200],
    ]);
  });

  test('failed sign-ins are limited', async () => {
    const body = { secret: `cli.${'a'.repeat(43)}`, response: '' };
    const statuses = [];
    while (statuses.length < 30) statuses.push(await finish(body).catch(({ status }) => status));
    expect(new Set(statuses)).toEqual(new Set([401, 429]));
  });
});

describe.skipIf(skipPostgres)('in a cluster', () => {
  const { cuttle, signIn, identityOf } = useTeam({ nodes: ['api,harness,hands', 'api'] });

  test('removing a person ends all that they hold, on every node, until they are let back', async () => {
    const [leaver, stayer] = [await signIn('leaver', ['staff']), await signIn('stayer', ['staff'])];
    const own = await leaver.newKey();
    const { id } = await sessionWithApp(cuttle);
    const ends = [];
    for (const { url } of cuttle.cluster.nodes) {
      const watcher = await new Conversation(clientFor(url, leaver.key), id).open();
      const terminal = await visit({ url }, id, TERMINAL, { key: own.key });
      terminal.type('echo $((6 * 7))\n');
      await terminal.shows('42');
      const link = await linkTo(cuttle, id, { headers: { authorization: `Bearer ${leaver.key}` } });
      const socket = await (await enter({ url }, link)).socket();
      ends.push(watcher.rest(), terminal.ended, once(socket.resume(), 'close'));
    }

    // A key that is made during the removal is either refused or revoked.
    const racing = [1, 2, 3].map(() => leaver.newKey().catch(() => own));
    await cuttle.client.delete(`/v1/people/${leaver.owner.id}`);
    await Promise.all(ends);
    for (const key of [leaver, own, ...(await Promise.all(racing))])
      await expectRefusal(identityOf(key), 401, 'revoked');
    await expectRefusal(signIn('leaver', ['staff']), 403, 'was removed');
    await identityOf(stayer);

    await cuttle.client.post(`/v1/people/${leaver.owner.id}/restore`);
    expect((await signIn('leaver', ['staff'])).owner).toEqual(leaver.owner);
    await expectRefusal(identityOf(own), 401, 'revoked');
    const { data } = await cuttle.client.get('/v1/audit_records');
    expect(data.slice(0, 2)).toMatchObject([
      { action: 'signed_in_with_provider', actor: leaver.owner },
      { action: 'user_restored', resource: { id: leaver.owner.id } },
    ]);
  });
});
