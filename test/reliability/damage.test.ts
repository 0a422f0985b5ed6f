// One flipped bit in a real server's blobs, as its users and its operator meet it.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { obey, run } from '../forks/forking.js';
import { cli } from '../support/cli.js';
import { ofType } from '../support/conversation.js';
import { flipBitOf } from '../support/damage.js';
import { ownDeployment } from '../support/deployment.js';
import { downloadFrom, outputsOf, uploadTo } from '../support/files.js';
import { replaceSandbox } from '../support/sandboxes.js';
import { newSkill } from '../support/skills.js';
import { download, entriesOf, exportOf, imported } from '../transfer/archives.js';

const errorsOf = async (conversation) =>
  ofType(await conversation.history(), 'session.error').map(({ error }) => error.message);

test('only the damaged file is lost, everyone is told its name, and the session goes on', async () => {
  const cuttle = await ownDeployment();
  const { bash, conversation } = await cuttle.workbench();
  const big = '/mnt/session/outputs/big';
  // The damage lies past what a restore reads at once, so the file has been begun by then.
  await bash(`echo sound > kept; { head -c 9M /dev/urandom; echo precious; } > ${big}; ln ${big} ${big}2`);
  const call = ofType(await conversation.history(), 'agent.tool_result').at(-1);
  await replaceSandbox(cuttle.server);
  flipBitOf('precious', cuttle.server);

  const { id } = (await outputsOf(cuttle, conversation.id)).big;
  await expect(downloadFrom(cuttle, id)).rejects.toThrow(/big.* is damaged/);
  const atEvent = `/v1/sessions/${conversation.id}/events/${call.id}/files/content?path=`;
  await expect(cuttle.client.get(atEvent + big)).rejects.toThrow(/outputs\/big.* is damaged/);
  expect(await cuttle.client.get(`${atEvent}/workspace/kept`)).toBe('sound\n');
  expect((await (await download(cuttle, conversation.id)).json()).error.message).toContain(big);

  const { content } = await bash('cat kept; ls /mnt/session/outputs');
  const told = expect.stringContaining(`damaged: "${big}", "${big}2".`);
  expect(content).toMatchObject([{ text: 'sound' }, { text: told }]);
  expect(ofType(await conversation.history(), 'session.error').map(({ error }) => error)).toContainEqual({
    type: 'unknown_error',
    message: told,
    retry_status: { type: 'retrying' },
  });

  const archive = await exportOf(cuttle, conversation.id);
  expect(JSON.parse((await entriesOf(archive)).at(-1).body).damaged).toContain(big);
  await imported(cuttle, archive);
});

test('a sandbox whose listing is damaged goes on saving, and its paged folders travel in an export', async () => {
  const cuttle = await ownDeployment();
  const session = await cuttle.converse(obey);
  await run(session, 'mkdir many; touch many/{1..600} many/listed');
  flipBitOf('"listed"', cuttle.server);
  await run(session, 'touch many/more');
  await replaceSandbox(cuttle.server);
  const copy = await imported(cuttle, await exportOf(cuttle, session.id));
  for (const each of [session, copy]) expect((await run(each, 'ls many | wc -l')).text).toBe('602');
});

test('a sandbox that is reaped first mends what the store has lost of its files', async () => {
  const cuttle = await ownDeployment({ config: { sandboxes: { max_live: 1 } } });
  const [first, second] = [await cuttle.workbench(), await cuttle.workbench()];
  await first.bash('echo precious > kept');
  flipBitOf('precious', cuttle.server);
  await second.bash('true');
  expect((await first.bash('cat kept')).text).toBe('precious');
});

test('a damaged upload or skill is named by the sandbox, doctor and backup, which can still copy the rest', async () => {
  const cuttle = await ownDeployment();
  const { dataDir, folder } = cuttle.server;
  const command = (...args) => cli({ CUTTLE_DATA_DIR: dataDir, CUTTLE_API_KEY: cuttle.key }, ...args);
  const deep = async () => {
    const { stdout } = await command('doctor', '--deep', '--json').catch((error) => error);
    return JSON.parse(stdout).find(({ name }) => name === 'stored files');
  };
  const [upload, skill] = [await uploadTo(cuttle, 'notes.txt', 'uploaded'), await newSkill(cuttle)];
  const resources = [{ type: 'file', file_id: upload.id, mount_path: 'notes.txt' }];
  const session = await cuttle.converse(obey, { skills: [skill] }, { resources });
  flipBitOf('uploaded', cuttle.server);
  flipBitOf('description:', cuttle.server);
  expect((await run(session, 'echo precious | tee kept')).text).toBe('precious');
  expect(await errorsOf(session)).toEqual([
    expect.stringMatching(/(?=.*uploads\/notes.txt)(?=.*skills\/notes)/),
  ]);
  flipBitOf('precious', cuttle.server);

  const { status, detail } = await deep();
  expect(status).toBe('failed');
  for (const name of [
    upload.id,
    skill.skill_id,
    `${session.id} (hand main), latest checkpoint: "/workspace/kept"`,
  ])
    expect(detail).toContain(name);
  const [backup, restored] = [join(folder, 'backup'), join(folder, 'restored')];
  await expect(command('backup', backup)).rejects.toThrow('/workspace/kept');
  expect(existsSync(backup)).toBe(false);
  expect((await command('backup', backup, '--allow-damage')).stderr).toContain('/workspace/kept');
  await expect(command('restore', backup, '--data-dir', restored)).rejects.toThrow('--allow-damage');
  await command('restore', backup, '--data-dir', restored, '--allow-damage');
  expect(existsSync(join(restored, 'cuttle.db'))).toBe(true);

  await uploadTo(cuttle, 'again.txt', 'uploaded');
  await newSkill(cuttle);
  await run(session, 'touch kept');
  expect((await deep()).status).toBe('ok');
  await replaceSandbox(cuttle.server);
  expect((await run(session, 'cat /mnt/session/uploads/*; ls skills/notes')).text).toMatch(
    /^uploaded.*SKILL/s,
  );
});
