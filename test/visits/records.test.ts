// Who may visit a sandbox, what a visit leaves behind, and how long it keeps its sandbox.

import { describe, expect, test } from 'vitest';
import { Conversation } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { exportOf, imported } from '../transfer/archives.js';
import { dial, recordsOf, run, TERMINAL, visit } from './visitor.js';

const cuttle = useDeployment();
const notices = (request) =>
  JSON.stringify(request.messages).split('A person has been in your sandbox').length - 1;

describe('a visit', () => {
  test('is recorded, reaches diffs, forks and exports, and is told to the model once', async () => {
    const conversation = await cuttle.converse();
    const { id } = conversation;
    const key = await cuttle.newKey();
    await run(cuttle, id, 'echo by hand > note; seq 200000; echo the end', { key: key.key });

    const [opened, ...rest] = await recordsOf(cuttle, id, 'visit.opened', 'visit.output', 'visit.closed');
    const actor = { type: 'api_key', id: key.id, name: key.name };
    expect(opened).toMatchObject({ actor, key_id: key.id, hand: 'main', kind: 'run' });
    expect(rest.pop()).toMatchObject({ type: 'visit.closed', exit_code: 0 });
    const kept = rest.map(({ text }) => text).join('');
    expect([kept.length, kept.slice(0, 4), kept.slice(-8)]).toEqual([256_000, '1\n2\n', 'the end\n']);
    expect(rest.at(-1).left_out).toBe(1_288_903 - 256_000);
    const audit = (await cuttle.client.get('/v1/audit_records')).data.filter(
      ({ session_id, visit_id }) => session_id === id && visit_id,
    );
    expect(audit).toMatchObject(
      ['visit_closed', 'visit_opened'].map((action) => ({ action, actor, key_id: key.id, ip: '127.0.0.1' })),
    );
    expect(await conversation.history()).toEqual([]);

    expect(await (await cuttle.client.get(`/v1/sessions/${id}/diff`).asResponse()).text()).toContain(
      '+by hand',
    );
    const fork = await cuttle.client.post(`/v1/sessions/${id}/fork`, { body: {} });
    const copy = await imported(cuttle, await exportOf(cuttle, id));
    for (const each of [fork, copy])
      expect((await run(cuttle, each.id, 'cat note')).stdout).toBe('by hand\n');

    await conversation.turn('Hello.');
    await conversation.turn('Again.');
    expect(conversation.requests().map(notices)).toEqual([1, 1]);
    const later = await new Conversation(cuttle.client, fork.id).open();
    await later.turn('Hello.').finally(() => later.close());
    expect(notices(conversation.requests().at(-1))).toBe(1);
  });

  test('is checkpointed while it is open, and ends when its session is archived', async () => {
    const { id } = await cuttle.converse();
    const shell = await visit(cuttle, id, TERMINAL);
    shell.type('echo by hand > note\r');
    await expect
      .poll(async () => (await recordsOf(cuttle, id, 'hand.checkpoint')).at(-1)?.checkpoint_id)
      .toMatch(/^ckpt/);
    await cuttle.beta.sessions.archive(id);
    expect(await shell.ended).toMatchObject({ type: 'error', message: expect.stringContaining('archived') });
    await expectRefusal(dial(cuttle, id), 400, 'is archived');
  });

  test('needs a key that may change things, and ends when that is revoked', async () => {
    const { id } = await cuttle.converse();
    const site = await cuttle.beta.environments.create({ name: 'site', config: { type: 'self_hosted' } });
    const workers = await cuttle.client.post(`/v1/environments/${site.id}/keys`, { body: { name: 'test' } });
    const workspace = await cuttle.client.post('/v1/workspaces', { body: { name: 'other' } });
    await expectRefusal(dial(cuttle, id, { headers: {} }), 401, 'API key');
    await expectRefusal(dial(cuttle, id, await cuttle.newKey({ role: 'read_only' })), 403, 'read-only');
    await expectRefusal(dial(cuttle, id, workers), 403, "A worker's key");
    await expectRefusal(
      dial(cuttle, id, await cuttle.newKey({ workspace_id: workspace.id })),
      404,
      'No session',
    );
    await expectRefusal(dial(cuttle, id, { hand: 'other' }), 404, 'No hand');
    await expectRefusal(cuttle.client.get(`/v1/sessions/${id}/visit`), 400, 'only a WebSocket');
    expect((await (await visit(cuttle, id, { type: 'run', command: [] })).ended).message).toMatch(
      /^command:/,
    );

    const member = await cuttle.newKey();
    const shell = await visit(cuttle, id, TERMINAL, member);
    await shell.shows('$ ');
    await cuttle.client.delete(`/v1/api_keys/${member.id}`);
    expect((await shell.ended).message).toContain('revoked');
  });

  test("takes a browser's sign-in only whole, and only from the server's own origin, and ends with it", async () => {
    const { id } = await cuttle.converse();
    const token = new URL((await cuttle.raw('POST', '/v1/sign_in_links')).body.url).hash.slice(1);
    const { body, headers } = await cuttle.raw('POST', '/v1/sign_in', { headers: { 'x-api-key': token } });
    const [cookie] = headers.get('set-cookie').split(';');
    const protocols = ['cuttle', `cuttle.proof.${body.proof}`];
    await dial(cuttle, id, { protocols, headers: { cookie, origin: cuttle.url } });
    await expectRefusal(
      dial(cuttle, id, { protocols, headers: { cookie, origin: 'http://127.0.0.1:1' } }),
      403,
      'Origin',
    );
    await expectRefusal(dial(cuttle, id, { protocols, headers: { cookie } }), 403, 'Origin');
    await expectRefusal(dial(cuttle, id, { headers: { cookie, origin: cuttle.url } }), 401, 'API key');

    const browser = await visit(cuttle, id, TERMINAL, { protocols, headers: { cookie, origin: cuttle.url } });
    const sameKey = await visit(cuttle, id, TERMINAL);
    await Promise.all([browser.shows('$ '), sameKey.shows('$ ')]);
    const signedIn = { cookie, 'x-cuttle-proof': body.proof };
    const stream = await fetch(`${cuttle.url}/v1/sessions/${id}/log/stream`, { headers: signedIn });
    await fetch(`${cuttle.url}/v1/sign_in`, { method: 'DELETE', headers: signedIn });
    expect((await browser.ended).message).toContain('signed out');
    expect(await stream.text()).toContain('event: ping');
    sameKey.type('echo $((6 * 7))\n');
    await sameKey.shows('42');
  });

  test('keeps its sandbox while it is used, lets go once abandoned, and wakes the next', async () => {
    const brief = await ownDeployment({ config: { sandboxes: { idle_seconds: 0.3, working_seconds: 3 } } });
    const { id } = await brief.converse();
    const shell = await visit(brief, id, TERMINAL);
    // Typing keeps it open for longer than processes would keep the sandbox.
    shell.type('echo by hand > note; sleep 4; echo slept $((1 + 1))\r');
    const typing = setInterval(() => shell.type(' '), 100);
    await shell.shows('slept 2').finally(() => clearInterval(typing));
    expect(await recordsOf(brief, id, 'hand.ended')).toEqual([]);
    expect((await shell.ended).message).toContain('no input for 3 seconds');
    await expect.poll(() => recordsOf(brief, id, 'hand.ended')).toHaveLength(1);
    expect((await run(brief, id, 'cat note')).stdout).toBe('by hand\n');
  });
});
