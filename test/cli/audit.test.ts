import { expect, test } from 'vitest';
import { clientFor, TOOLSET } from '../support/client.js';
import { bash } from '../support/conversation.js';
import { useCommandLine } from './command-line.js';

const { cuttle, run, json } = useCommandLine();

test('audit, show and tail say who did what, as plain text', async () => {
  const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }];
  const conversation = await cuttle.converse([{ calls: [bash('true')] }], { tools });
  const { id } = conversation;
  const asked = (await conversation.turn('Go.')).find(({ type }) => type === 'agent.tool_use');
  const key = await cuttle.newKey({ name: 'reviewer\u202e' });
  const events = [{ type: 'user.tool_confirmation', tool_use_id: asked.id, result: 'deny' }];
  await clientFor(cuttle.url, key.key).beta.sessions.events.send(id, { events });
  await conversation.until();

  const [shown, tailed, table, listed, csv, ...wrong] = await Promise.all([
    run('sessions', 'show', id),
    run('sessions', 'tail', id),
    run('audit', '--actor', key.id),
    json('audit', '--session', 'last', '--since', '1h'),
    run('audit', '--action', 'denial_sent', '--export', 'csv'),
    run('audit', '--since', 'lately'),
    run('audit', '--since', '2027-02-30'),
  ]);
  expect(shown.stdout).toMatch(/Started by +The admin key \(admin\)/);
  expect(tailed.stdout).toMatch(/The admin key:\n› Go\..*✗ Denied by reviewer<U\+202E>/s);
  expect(table.stdout).toContain(`reviewer<U+202E>\t${key.id}\tdenial_sent\t${id}\t127.0.0.1\n`);
  expect(listed.map(({ action }) => action)).toEqual(['denial_sent', 'message_sent', 'session_created']);
  expect(csv.stdout.trimEnd().split('\r\n')).toEqual([
    expect.stringContaining('actor_name'),
    expect.stringContaining(key.id),
  ]);
  for (const { code, stderr } of wrong)
    expect([code, stderr]).toEqual([2, expect.stringContaining('--since: Give a date')]);
});
