// Several hands, when the server, a hand or a session ends.

import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { logOf } from '../forks/forking.js';
import { bash, message, ofType } from '../support/conversation.js';
import { expectRefusal, ownDeployment } from '../support/deployment.js';
import { noSandboxes, onHost, soleSandbox } from '../support/sandboxes.js';
import { exportOf, imported } from '../transfer/archives.js';
import { addHand, handsOf, removeHand } from './hands.js';

test('the calls on every hand run once across a crash of the server', async () => {
  const cuttle = await ownDeployment();
  const names = ['main', 'one', 'two'];
  const held = (hand) =>
    bash(`echo ${hand} >> runs; until [ -e go ]; do sleep 0.02; done; cat runs`, { hand });
  const conversation = await cuttle.converse([{ calls: names.map(held) }]);
  for (const name of names.slice(1)) await addHand(conversation, name);
  await conversation.send(message('Go.'));
  // Until a hand has been given its sandbox, that cannot be told from a spare.
  await expect.poll(() => logOf(conversation, { types: 'call.started' })).toHaveLength(3);
  await expect.poll(() => cuttle.server.usedSandboxes()).toHaveLength(3);
  const ids = await cuttle.server.usedSandboxes();
  const folders = await Promise.all(ids.map(async (id) => (await onHost(cuttle.server, id)).workspace));
  await expect.poll(() => folders.every((folder) => existsSync(join(folder, 'runs')))).toBe(true);

  await cuttle.server.stop('SIGKILL');
  await cuttle.server.start();
  await conversation.open();
  for (const folder of folders) writeFileSync(join(folder, 'go'), '');
  const results = ofType(await conversation.until(), 'agent.tool_result');
  expect(results.map(({ content }) => content[0].text).sort()).toEqual(names);
});

test('a hand that is being set up can go after an interrupt, and leaves no sandbox', async () => {
  const cuttle = await ownDeployment();
  const conversation = await cuttle.converse([{ calls: [bash('true', { hand: 'slow' })] }]);
  await addHand(conversation, 'slow', { config: { type: 'cloud', setup: ['touch begun; sleep 500'] } });
  await conversation.send(message('Go.'));
  await (await soleSandbox(cuttle.server)).made('begun');
  await expectRefusal(removeHand(conversation, 'slow'), 400, 'under way');
  await conversation.send({ type: 'user.interrupt' });
  await conversation.until();
  await removeHand(conversation, 'slow');
  await cuttle.beta.sessions.delete(conversation.id);
  await noSandboxes(cuttle.server);
});

test('a removed hand is in no fork or export, and its files are gone', async () => {
  const cuttle = await ownDeployment();
  const { conversation, bash } = await cuttle.workbench();
  await addHand(conversation, 'gone');
  await bash('echo saved > mine', { hand: 'gone' });
  const event_id = (await conversation.history()).at(-1).id;
  await removeHand(conversation, 'gone');
  await bash('true');

  const namesIn = async ({ id }) => (await handsOf({ client: cuttle.client, id })).map(({ name }) => name);
  expect(await namesIn(await imported(cuttle, await exportOf(cuttle, conversation.id)))).toEqual(['main']);
  const fork = (body) => cuttle.client.post(`/v1/sessions/${conversation.id}/fork`, { body });
  expect(await namesIn(await fork({}))).toEqual(['main']);
  await expectRefusal(fork({ event_id }), 400, 'files_expired');
});
