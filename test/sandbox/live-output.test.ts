// What a command prints, while it runs.

import { expect, test } from 'vitest';
import { MAX_TAIL_CHARACTERS } from '../../src/runner/output-tail.js';
import { bash, message, ofType, typesOf } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { releaser, until, watch } from '../support/live-output.js';

const cuttle = useDeployment();

test('it reaches early and late readers once, in whole characters, and neither the log nor the SDK', async () => {
  const command = String.raw`printf 'one \xe2\x82'; ${until('a')}; printf '\xac\n'; ${until('b')}; echo two >&2; ${until('c')}`;
  const conversation = await cuttle.converse([{ calls: [bash(command)] }]);
  const early = await watch(cuttle.client, conversation.id);
  const turn = conversation.turn('Go.');
  await early.sees('one ');
  const release = await releaser(cuttle, conversation.id);
  await release('a');
  await early.sees('one €\n');
  const late = await watch(cuttle.client, conversation.id);
  await late.sees('one €\n');
  await release('b');
  for (const reader of [early, late]) await reader.sees('one €\ntwo\n');
  await release('c');

  const events = await turn;
  const [call] = ofType(early.items, 'agent.tool_use');
  expect(late.outputs()).toMatchObject([
    { call_id: call.id, thread_id: call.thread_id, offset: 0 },
    { call_id: call.id, offset: 6 },
  ]);
  expect(ofType(events, 'agent.tool_result')[0].content[0].text).toBe('one €\ntwo');
  const { data: log } = await cuttle.client.get(`/v1/sessions/${conversation.id}/log`);
  expect(typesOf([...events, ...log])).not.toContain('call.output');
});

test('of a flood, a reader gets the latest lines and the count of what it missed', async () => {
  const flood = `yes 123456789 | head -c 20000000; echo last; ${until('never')}`;
  const conversation = await cuttle.converse([{ calls: [bash(flood)] }]);
  const reader = await watch(cuttle.client, conversation.id);
  await conversation.send(message('Go.'));
  await expect.poll(() => reader.text().endsWith('last\n')).toBe(true);
  let position = 0;
  for (const { text, offset, skipped = 0 } of reader.outputs()) {
    expect(offset).toBe(position + skipped);
    expect(text.length).toBeLessThanOrEqual(MAX_TAIL_CHARACTERS);
    if (skipped > 0) expect(offset % 10).toBe(0);
    position = offset + text.length;
  }
  expect(position).toBe(20_000_005);
  expect(reader.text().length).toBeLessThan(position / 4);
  await conversation.send({ type: 'user.interrupt' });
  await conversation.until();
});

test('a wait for a job shows what is unread, and then what is new', async () => {
  const { conversation, bash, call } = await cuttle.workbench();
  const job = `echo read; ${until('a')}; echo unread; touch b; read line; echo $line; ${until('c')}`;
  const [id] = /job_\w+/.exec((await bash(job, { run_in_background: true, wait_for: 'read' })).text);
  await bash(`touch a; ${until('b')}`);
  const reader = await watch(cuttle.client, conversation.id);
  const waiting = call('bash', { job: id, input: 'new\n', wait_ms: 50_000 });
  await reader.sees('unread\nnew\n');
  await (await releaser(cuttle, conversation.id))('c');
  expect((await waiting).text).toMatch(/^unread\nnew\n.*exit code 0/);
});

test('a reader who comes after a crash of the server gets what was printed before it, and what follows', async () => {
  const conversation = await cuttle.converse([
    { calls: [bash(`echo before; ${until('a')}; echo after; ${until('b')}`)] },
  ]);
  const first = await watch(cuttle.client, conversation.id);
  await conversation.send(message('Go.'));
  await first.sees('before\n');
  await cuttle.server.stop('SIGKILL');
  await cuttle.server.start();
  const second = await watch(cuttle.client, conversation.id);
  await second.sees('before\n');
  const release = await releaser(cuttle, conversation.id);
  await release('a');
  await second.sees('before\nafter\n');
  await release('b');
  await expect.poll(() => typesOf(second.items)).toContain('session.status_idle');
});
