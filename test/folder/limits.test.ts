import { execFileSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { newFolder } from '../cli/command.js';
import { expectRefusal, ownDeployment } from '../support/deployment.js';

test("a folder must fit the disk, and outlasts the cap on a hand's history", async () => {
  const cuttle = await ownDeployment({
    config: { checkpoints: { history_mb: 1 }, sandboxes: { disk_mb: 64 } },
  });
  const { conversation, bash } = await cuttle.workbench();
  const route = `/v1/sessions/${conversation.id}`;
  const upload = (script: string) => {
    const body = execFileSync('sh', ['-c', `${script}; tar cz .`], { cwd: newFolder() });
    return cuttle.client.post(`${route}/workspace`, { body });
  };
  await expectRefusal(upload('truncate -s 65M zeros'), 413, 'disk limit of 64 MB');

  await upload('echo first > a');
  for (let round = 0; round < 3; round++) await bash('head -c 2000000 /dev/urandom > a');

  const { data } = await cuttle.client.get(`${route}/changes`);
  expect(data).toMatchObject([{ name: 'a', old: { size_bytes: 6 }, new: { size_bytes: 2_000_000 } }]);
});
