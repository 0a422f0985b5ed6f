import { expect, test } from 'vitest';
import { TOOLSET } from '../support/client.js';
import { bash, Conversation, message, ofType } from '../support/conversation.js';
import { expectRefusal, ownDeployment, useDeployment } from '../support/deployment.js';
import { gitHost } from '../support/git.js';
import { INSIDE } from '../support/sandboxes.js';
import { ON_HOST } from '../support/server.js';
import { REACHING, upstream } from '../support/upstream.js';
import { exportOf, imported } from '../transfer/archives.js';
import { addHand, handsOf, removeHand } from './hands.js';

const cuttle = useDeployment({ env: REACHING });
const texts = (results) => results.map(({ text }) => text);

test('each hand has its own files and network, is named in events, and is made only when it is used', async () => {
  const own = await ownDeployment({ env: REACHING });
  const site = await upstream(() => 'open');
  const { conversation, run } = await own.workbench();
  await run(bash('echo main > who'));
  expect(JSON.stringify(conversation.requests()[0])).not.toMatch(/"hand"|# Hands/);

  const config = { type: 'cloud', networking: { type: 'limited' } };
  await addHand(conversation, 'locked', { description: 'No network', config });
  await addHand(conversation, 'unused');
  const probe = `cat who 2>/dev/null; curl -fs ${site.url} || echo closed`;
  expect(texts(await run(bash(probe, { hand: 'locked' }), bash(probe, { hand: 'main' })))).toEqual([
    'closed',
    'main\nopen',
  ]);
  expect(ofType(await conversation.history(), 'agent.tool_use').slice(1)).toEqual([
    expect.objectContaining({ name: 'locked/bash', input: { command: probe } }),
    expect.objectContaining({ name: 'bash', input: { command: probe } }),
  ]);
  const { system, tools } = conversation.requests().at(-1);
  expect(system[0].text).toMatch(/## locked \(locked: No network\)[^#]*no host/);
  expect(tools[0].input_schema.properties.hand.enum).toEqual(['main', 'locked', 'unused']);
  expect(await own.server.usedSandboxes()).toHaveLength(2);
});

test('hands work at once, and one that dies takes no other with it', async () => {
  // There a command can end its own sandbox.
  const cuttle = await ownDeployment({ env: { ...REACHING, ...ON_HOST } });
  const held = [];
  const meeting = await upstream((_, response) => {
    if (held.push(response) === 2) for (const each of held) each.end('met');
    return new Promise(() => {});
  });
  const { conversation, run } = await cuttle.workbench();
  await addHand(conversation, 'other');
  const meet = `echo kept > file; STATE=alive; curl -fs ${meeting.url}`;
  expect(texts(await run(bash(meet), bash(meet, { hand: 'other' })))).toEqual(['met', 'met']);

  const [killed] = await run(bash(`${INSIDE} kill -9 -1`, { hand: 'other' }));
  expect(killed.text).toContain('The sandbox was lost');
  const [main, other] = await run(
    bash('cat file; echo $STATE'),
    bash('cat file; echo $STATE', { hand: 'other' }),
  );
  expect([main.text, main.content.length]).toEqual(['kept\nalive', 1]);
  expect([other.text, other.content[1].text]).toEqual([
    'kept\nalive',
    expect.stringContaining('was replaced'),
  ]);
});

test('a call on a hand that is not there is an error result, and a name can be used again', async () => {
  const { conversation, run } = await cuttle.workbench();
  await addHand(conversation, 'constructor');
  await run(bash('touch old', { hand: 'constructor' }));
  await removeHand(conversation, 'constructor');
  for (const result of await run(...['constructor', 'a/b', 7].map((hand) => bash('true', { hand }))))
    expect(result).toMatchObject({
      isError: true,
      text: expect.stringMatching(/no hand named .* There are: main/),
    });
  await addHand(conversation, 'constructor');
  expect((await run(bash('ls', { hand: 'constructor' })))[0].content).toEqual([
    { type: 'text', text: '(no output)' },
  ]);
});

test('a hand that is added during a turn is offered with the next request, and cannot go while a call waits', async () => {
  const tools = [{ ...TOOLSET, configs: [{ name: 'write', permission_policy: { type: 'always_ask' } }] }];
  const conversation = await cuttle.converse(
    async ({ messages, tools: [{ input_schema }] }) => {
      if (messages.length > 1)
        return {
          calls: [
            {
              name: 'write',
              input: { file_path: 'a', content: '', hand: input_schema.properties.hand.enum[1] },
            },
          ],
        };
      await addHand(conversation, 'late');
      return { calls: [bash('true')] };
    },
    { tools },
  );
  expect(ofType(await conversation.turn('Go.'), 'agent.tool_use')[1]).toMatchObject({
    name: 'late/write',
    evaluated_permission: 'ask',
  });
  await expectRefusal(removeHand(conversation, 'late'), 400, 'under way');
});

test('a session with more hands than the server has room for takes turns with itself', async () => {
  const own = await ownDeployment({ config: { sandboxes: { max_live: 1 } } });
  const { conversation, run } = await own.workbench();
  const names = ['main', 'b', 'c'];
  for (const name of names.slice(1)) await addHand(conversation, name);
  await run(...names.map((hand) => bash(`echo ${hand} > who`, { hand })));
  expect(texts(await run(...names.map((hand) => bash('cat who', { hand }))))).toEqual(names);
  expect(ofType(await conversation.history(), 'session.error')).toEqual([]);
});

test("a hand's repository, files and name go into forks and exports", async () => {
  const app = (await gitHost()).repository('team/app', 'token');
  const { conversation, run } = await cuttle.workbench();
  await addHand(conversation, 'code', {}, { resources: [app.resource] });
  const [cloned, elsewhere] = await run(
    bash('git -C app fetch && echo saved | tee mine', { hand: 'code' }),
    bash('ls'),
  );
  expect(texts([cloned, elsewhere])).toEqual(['saved', '(no output)']);

  const fork = await cuttle.client.post(`/v1/sessions/${conversation.id}/fork`);
  const copy = await imported(cuttle, await exportOf(cuttle, conversation.id));
  await cuttle.beta.sessions.delete(conversation.id);
  const tag = /\[script (.*?)\]/.exec(fork.agent.system)[1];
  for (const [id, command] of [
    [fork.id, 'git -C app fetch && cat mine'],
    [copy.id, 'cat mine'],
  ]) {
    const steps = [{ calls: [bash(command, { hand: 'code' })] }];
    cuttle.scripts.set(tag, () => steps.shift() ?? { text: 'Done.' });
    const next = await new Conversation(cuttle.client, id).open();
    expect(ofType(await next.turn('Go.'), 'agent.tool_result')[0].content[0].text).toBe('saved');
    expect((await handsOf(next)).map(({ name }) => name)).toEqual(['main', 'code']);
    next.close();
  }
});

test('a bad request for a hand says why', async () => {
  const conversation = await cuttle.converse();
  const [{ id, environment_id }] = await handsOf(conversation);
  const add = (body) => cuttle.client.post(`/v1/sessions/${conversation.id}/hands`, { body });
  await expectRefusal(add({ name: 'a/b', environment_id }), 400, 'name: Must be');
  await expectRefusal(add({ name: 'a' }), 400, 'Give environment_id');
  await expectRefusal(add({ name: 'main', environment_id }), 400, 'already has');
  await expectRefusal(add({ name: 'twin', hand_id: id }), 400, 'already holds');
  await expectRefusal(add({ name: 'a', hand_id: 'hand_01none' }), 404, 'No hand');
  await expectRefusal(removeHand(conversation, 'main'), 400, 'keeps its main');
  await expectRefusal(removeHand(conversation, 'none'), 404, 'No hand');
});

test('an interrupt ends the calls on every hand', async () => {
  const conversation = await cuttle.converse([
    { calls: [bash('sleep 600'), bash('sleep 600', { hand: 'other' })] },
  ]);
  await addHand(conversation, 'other');
  await conversation.send(message('Go.'));
  const started = () => cuttle.client.get(`/v1/sessions/${conversation.id}/log?types=call.started`);
  await expect.poll(async () => (await started()).data).toHaveLength(2);
  await conversation.send({ type: 'user.interrupt' });
  const interrupted = { is_error: true, content: [{ text: expect.stringContaining('interrupted') }] };
  expect(ofType(await conversation.until(), 'agent.tool_result')).toMatchObject([interrupted, interrupted]);
});
