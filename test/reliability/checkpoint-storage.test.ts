// What the server does with checkpoints, which is the same whatever makes the sandbox.

import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ofType } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { noSandboxes, replaceSandbox, storedBytes } from '../support/sandboxes.js';

test('a path that is too long is left out and reported, and all else is saved', async () => {
  const cuttle = await ownDeployment();
  const { bash, conversation } = await cuttle.workbench();
  await bash('touch kept; (for n in {1..25}; do mkdir $(printf %0200d 0) && cd 0*; done)');
  expect((await bash('true')).content[1].text).toContain('left out of checkpoints');
  await replaceSandbox(cuttle.server);
  expect((await bash('ls kept')).text).toBe('kept');
  expect(ofType(await conversation.history(), 'session.error')).toHaveLength(1);
});

test("a hand's history is capped, oldest first", async () => {
  const cuttle = await ownDeployment({ config: { checkpoints: { history_mb: 5 } } });
  const { bash } = await cuttle.workbench();
  for (let round = 0; round < 12; round++) await bash('head -c 2M /dev/urandom > big; md5sum big > sum');
  await expect.poll(() => storedBytes(cuttle.server).length).toBeLessThan(12 * 2 ** 20);
  await replaceSandbox(cuttle.server);
  expect((await bash('md5sum -c sum')).text).toBe('big: OK');
});

test('changes that only the checkpoint before a reaping saved are not called lost', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { idle_seconds: 0.3 } } });
  const { bash, conversation } = await cuttle.workbench();
  const blobs = join(cuttle.server.dataDir, 'blobs');
  writeFileSync(blobs, 'in the way');
  await bash('echo kept > kept');
  await cuttle.server.stop();
  rmSync(blobs);
  await cuttle.server.start();
  await noSandboxes(cuttle.server);
  await conversation.open();
  expect((await bash('cat kept')).content).toMatchObject([
    { text: 'kept' },
    { text: expect.stringContaining('every earlier call') },
  ]);
});

test('only what changed is stored, and only once in a workspace', async () => {
  const cuttle = await ownDeployment();
  const [one, other] = [await cuttle.workbench(), await cuttle.workbench()];
  const growth = async (action) => {
    const before = storedBytes(cuttle.server).length;
    await action();
    return storedBytes(cuttle.server).length - before;
  };
  expect(await growth(() => one.bash('echo nothing changes'))).toBe(0);
  expect(await growth(() => one.bash('seq 1000000 > big'))).toBeGreaterThan(6_000_000);
  expect(await growth(() => one.bash('cp big copy; echo small > small'))).toBeLessThan(2000);
  expect(await growth(() => one.bash('echo more >> big'))).toBeLessThan(1_100_000);
  expect(await growth(() => other.bash('seq 1000000 > same'))).toBeLessThan(2000);
});

test("expired checkpoints and deleted sessions are erased, and a hand's latest is not", async () => {
  const cuttle = await ownDeployment({
    config: { checkpoints: { expire_days: 0, collect_every_seconds: 0.05 } },
  });
  const { bash, conversation } = await cuttle.workbench();
  const stored = (word) => storedBytes(cuttle.server).includes(word);
  await bash('echo first-draft > draft; echo constant > kept');
  expect(stored('first-draft')).toBe(true);
  // Collections run all the while, among checkpoints that bring back what has just become garbage.
  for (let round = 0; round < 20; round++) await bash(`echo draft-${round % 2} > draft`);
  await expect.poll(() => stored('first-draft') || stored('draft-0')).toBe(false);
  await replaceSandbox(cuttle.server);
  expect((await bash('cat draft kept')).text).toBe('draft-1\nconstant');
  expect(ofType(await conversation.history(), 'session.error')).toEqual([]);

  await cuttle.beta.sessions.delete(conversation.id);
  await expect.poll(() => storedBytes(cuttle.server).length).toBe(0);
});

test('a checkpoint that cannot be stored is reported, and the next one makes up for it', async () => {
  const cuttle = await ownDeployment();
  const { bash, conversation } = await cuttle.workbench();
  const blobs = join(cuttle.server.dataDir, 'blobs');
  writeFileSync(blobs, 'in the way');
  await bash('echo kept > kept');
  expect(ofType(await conversation.history(), 'session.error')).toMatchObject([
    { error: { message: expect.stringContaining('could not be checkpointed') } },
  ]);
  rmSync(blobs);
  await conversation.turn('Just talk.');
  await replaceSandbox(cuttle.server);
  expect((await bash('cat kept')).content).toMatchObject([
    { text: 'kept' },
    { text: expect.stringContaining('every earlier call') },
  ]);
});
