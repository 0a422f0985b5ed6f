// A `cuttle worker` as a session's main hand, which the work queue also offers to SDK workers.

import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Anthropic from '@anthropic-ai/sdk';
import { expect, it } from 'vitest';
import { attachHand, handsOf } from '../hands/hands.js';
import { TOOLSET } from '../support/client.js';
import { bash, ofType, text, typesOf } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { site } from './site.js';

const cuttle = useDeployment();

/** Holds the next item as an SDK worker would. */
async function lease({ id, key }, seconds: number) {
  const { work } = new Anthropic({ baseURL: cuttle.url, apiKey: null, authToken: key.key }).beta.environments;
  const [item, at] = [await work.poll(id, { block_ms: 999 }), { environment_id: id }];
  await work.ack(item.id, at);
  const beat = (desired_ttl_seconds: number) => work.heartbeat(item.id, { ...at, desired_ttl_seconds });
  await beat(seconds);
  return { beat, stop: () => work.stop(item.id, { ...at, force: true }) };
}

it('takes over from an SDK worker that vanishes, and does not repeat the call that it may have run', async () => {
  const office = await site(cuttle);
  const session = await office.session();
  await session.begin(bash('touch twice'));
  await lease(office, 5);
  await office.worker();
  expect((await session.finish()).text).toContain('outcome of this call is unknown');
  expect((await session.run(bash('ls; echo here'))).text).toBe('here');
});

it('leaves a session to a stopped SDK worker, until that would have heard of the stop', async () => {
  const office = await site(cuttle);
  const session = await office.session();
  const held = await lease(office, 300);
  await office.worker();
  await held.beat(10);
  await held.stop();
  await session.begin(bash('touch twice'));
  const [tool_use_id] = (await session.conversation.until()).at(-1).stop_reason.event_ids;
  await session.conversation.send({ type: 'user.tool_result', tool_use_id, content: text('done') });
  await session.conversation.until();
  expect((await session.run(bash('ls; echo here'))).text).toBe('here');
});

it('takes a session that an SDK worker polled and never acknowledged', async () => {
  const office = await site(cuttle);
  const session = await office.session();
  await session.begin(bash('echo here'));
  const { beta } = new Anthropic({ baseURL: cuttle.url, apiKey: null, authToken: office.key.key });
  await beta.environments.work.poll(office.id);
  await office.worker();
  expect((await session.finish()).text).toBe('here');
});

it('does not ask again for a confirmation that was awaited when it connected', async () => {
  const office = await site(cuttle);
  const tools = [{ ...TOOLSET, default_config: { permission_policy: { type: 'always_ask' } } }];
  const script = [{ calls: [bash('echo here')] }];
  const conversation = await cuttle.converse(script, { tools }, { environment_id: office.id });
  const [{ id }] = ofType(await conversation.turn('Go.'), 'agent.tool_use');
  await office.worker();
  await expect
    .poll(() => cuttle.beta.environments.work.stats(office.id))
    .toMatchObject({ oldest_queued_at: null });
  await conversation.send({ type: 'user.tool_confirmation', tool_use_id: id, result: 'allow' });
  const events = await conversation.until();
  expect(typesOf(events)).toContain('agent.tool_result');
  expect(events.at(-1).stop_reason.type).toBe('end_turn');
});

it('can be an MCP server, and the model then has no shell', async () => {
  const desk = await site(cuttle);
  const worker = await desk.worker({ args: ['--mcp', `node '${join(import.meta.dirname, 'device.mjs')}'`] });
  writeFileSync(join(worker.folder, 'release'), '');
  const session = await desk.session();
  expect((await session.run({ name: 'main__press', input: {} })).text).toBe('pressed');
  expect(readFileSync(join(worker.folder, 'calls'), 'utf8')).toBe('press\n');
  expect(JSON.stringify(session.conversation.requests().at(-1))).not.toMatch(/"bash"|takes `hand`/);
});

it('can be passed, and outlives the session that made it', async () => {
  const office = await site(cuttle);
  const worker = await office.worker();
  const [first, second] = [await office.session(), await cuttle.workbench()];
  await first.run(bash('echo mine > note; sleep 300 & echo $! > pid'));
  await attachHand(second.conversation, 'office', (await handsOf(first.conversation))[0].id);
  await cuttle.beta.sessions.delete(first.conversation.id);
  expect((await second.bash('kill -0 $(cat pid) && cat note', { hand: 'office' })).text).toBe('mine');
  expect(existsSync(worker.path('note'))).toBe(true);
  const fork = cuttle.client.post(`/v1/sessions/${second.conversation.id}/fork`);
  await expectRefusal(fork, 400, 'files_on_worker');

  await cuttle.beta.sessions.delete(second.conversation.id);
  await expect.poll(() => worker.usedSandboxes()).toEqual([]);
});
