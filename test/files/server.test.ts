import { randomBytes } from 'node:crypto';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { attachHand, handsOf } from '../hands/hands.js';
import { bash, gate, message } from '../support/conversation.js';
import { useDeployment } from '../support/deployment.js';
import { downloadFrom, outputsOf } from '../support/files.js';

const cuttle = useDeployment();

test('an upload that breaks off leaves no file and no bytes', async () => {
  const blobs = join(cuttle.server.dataDir, 'blobs');
  const pieces = () =>
    existsSync(blobs) ? readdirSync(blobs).filter((name) => name.startsWith('blob_')) : [];
  const headers = { 'x-api-key': cuttle.key, 'content-type': 'multipart/form-data; boundary=the-boundary' };
  const sending = request(`${cuttle.url}/v1/files`, { method: 'POST', headers }).on('error', () => {});
  sending.write('--the-boundary\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n');
  sending.write(randomBytes(5 * 2 ** 20));
  await expect.poll(pieces).toHaveLength(1);
  sending.destroy();
  await expect.poll(pieces).toEqual([]);
  expect((await cuttle.beta.files.list()).data).toEqual([]);
});

const JOB = `cd /mnt/session/outputs; echo half > out
  (until [ -e /workspace/go ]; do sleep 0.02; done; echo whole >> out; touch /workspace/done) >/dev/null 2>&1 &`;

/** A turn whose one call has been checkpointed, and whose model is still writing its last reply. */
async function nearItsEnd(command: string) {
  const { open, opened } = gate();
  const earlier = await cuttle.server.usedSandboxes();
  const conversation = await cuttle.converse(({ messages }) =>
    messages.length === 1 ? { calls: [bash(command)] } : opened.then(() => ({ text: 'Done.' })),
  );
  await conversation.send(message('Go.'));
  const query = { types: ['hand.checkpoint'] };
  const saved = async () => (await cuttle.client.get(`/v1/sessions/${conversation.id}/log`, { query })).data;
  await expect.poll(saved).toHaveLength(1);
  const [id] = (await cuttle.server.usedSandboxes()).filter((each) => !earlier.includes(each));
  const workspace = join(cuttle.server.dataDir, 'sandboxes', id, 'workspace');

  const endAfterJob = async () => {
    writeFileSync(join(workspace, 'go'), '');
    await expect.poll(() => existsSync(join(workspace, 'done'))).toBe(true);
    open();
    await conversation.until();
    const { out } = await outputsOf(cuttle, conversation.id);
    return String(await downloadFrom(cuttle, out.id));
  };
  return { conversation, open, endAfterJob };
}

test('what a job finishes while the model writes its last reply is listed whole at the idle', async () => {
  const { endAfterJob } = await nearItsEnd(JOB);
  expect(await endAfterJob()).toBe('half\nwhole\n');
});

test('so is that of a job which another user of the hand started after the last checkpoint', async () => {
  const { conversation, endAfterJob } = await nearItsEnd('true');
  const other = await cuttle.workbench();
  await attachHand(other.conversation, 'shared', (await handsOf(conversation))[0].id);
  await other.bash(JOB, { hand: 'shared' });
  expect(await endAfterJob()).toBe('half\nwhole\n');
});

test('a turn that leaves no job running ends with no second checkpoint', async () => {
  const taken = async () => {
    const metrics = await cuttle.client.get<string>('/metrics');
    return Number(/checkpoint_seconds_count (\d+)/.exec(metrics)?.[1] ?? 0);
  };
  const before = await taken();
  const { conversation, open } = await nearItsEnd('touch file');
  await expect.poll(taken).toBe(before + 1);
  open();
  await conversation.until();
  expect(await taken()).toBe(before + 1);
});
