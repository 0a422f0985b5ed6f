import { existsSync, readdirSync, readFileSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { cli as command } from '../support/cli.js';
import { ownDeployment } from '../support/deployment.js';
import { uploadTo } from '../support/files.js';

const cli = (CUTTLE_DATA_DIR, ...args) => command({ CUTTLE_DATA_DIR }, ...args);

async function withBackup() {
  const cuttle = await ownDeployment();
  const bench = await cuttle.workbench();
  await bench.bash('echo before > file');
  const history = await bench.conversation.history();
  const upload = await uploadTo(cuttle, 'notes.txt', 'uploaded');

  // Another session writes all the while.
  const backup = join(cuttle.server.folder, 'backup');
  const busy = await cuttle.workbench();
  const backingUp = cli(cuttle.server.dataDir, 'backup', backup);
  while (backingUp.child.exitCode === null) await busy.bash('date +%N > now');
  await backingUp;
  return { cuttle, ...bench, history, upload, backup, fresh: join(cuttle.server.folder, 'restored') };
}

test("a live server's backup restores its sessions and their files as they were", async () => {
  const { cuttle, bash, conversation, history, upload, backup, fresh } = await withBackup();
  await bash('echo after > file');
  await cuttle.server.stop();

  await cli(fresh, 'restore', backup);
  cuttle.server.options.env.CUTTLE_DATA_DIR = fresh;
  await cuttle.server.start();
  expect(await conversation.history()).toEqual(history);
  await conversation.open();
  expect((await bash('cat file')).text).toBe('before');
  await conversation.turn([{ type: 'document', source: { type: 'file', file_id: upload.id } }]);
  expect(conversation.requests().at(-1).messages.at(-1).content[0].source.data).toBe('uploaded');
  await cuttle.beta.sessions.delete(conversation.id);
});

test('neither command overwrites anything, and a damaged backup restores nothing', async () => {
  const { cuttle, backup, fresh } = await withBackup();
  const { dataDir } = cuttle.server;
  await expect(cli(dataDir, 'backup', backup)).rejects.toThrow('exists');
  await expect(cli(fresh, 'backup', `${backup}2`)).rejects.toThrow('holds no data');
  await expect(cli(dataDir, 'restore', backup)).rejects.toThrow('Another Cuttle server');
  await cuttle.server.stop();
  await expect(cli(dataDir, 'restore', backup)).rejects.toThrow('already holds data');

  truncateSync(join(backup, 'blobs', readdirSync(join(backup, 'blobs'))[0]), 1);
  await expect(cli(fresh, 'restore', backup)).rejects.toThrow('are damaged');
  expect(existsSync(join(fresh, 'cuttle.db'))).toBe(false);
});

test('data in a newer format is refused, and left untouched', async () => {
  const { server } = await ownDeployment();
  await server.stop();
  const path = join(server.dataDir, 'cuttle.db');
  new Sqlite(path).exec('insert into format_versions select max(version) + 1 from format_versions').close();
  const before = readFileSync(path);

  await expect(server.start()).rejects.toThrow('Upgrade Cuttle');
  await expect(cli(join(server.folder, 'other'), 'restore', server.dataDir)).rejects.toThrow(
    'Upgrade Cuttle',
  );
  expect(readFileSync(path).equals(before)).toBe(true);
});
