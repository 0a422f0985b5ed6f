import { expect, test } from 'vitest';
import { query } from '../deployments/due.js';
import { clientFor } from '../support/client.js';
import { bash, forever, message } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { skipPostgres } from '../support/postgres.js';

/** A workspace with a session in a command, one in a model request with a message waiting, and an idle one with a sandbox. */
async function busyWorkspace(cuttle) {
  const operator = cuttle.client;
  const bystander = await cuttle.converse(forever);
  await bystander.send(message('Go.'));
  const { id } = await operator.post('/v1/workspaces', { body: { name: 'leaving' } });
  cuttle.client = clientFor(cuttle.url, (await cuttle.newKey({ workspace_id: id })).key);
  await (await cuttle.workbench()).bash('sleep 600 > /dev/null 2>&1 &');
  const [commanding, asking] = [
    await cuttle.converse([{ calls: [bash('sleep 600')] }]),
    await cuttle.converse(forever),
  ];
  for (const each of [commanding, asking]) await each.send(message('Go.'));
  await expect.poll(() => asking.requests()).toHaveLength(1);
  await asking.send(message('And then this.'));
  await expect.poll(() => query(cuttle, "select 1 from events where type = 'call.started'")).toHaveLength(2);
  cuttle.client = operator;
  const host = cuttle.server ?? cuttle.cluster.withRole('hands')[0];
  const held = (await query(cuttle, 'select sandbox_id from hands')).map(({ sandbox_id }) => sandbox_id);
  const running = async () => (await host.sandboxes().list()).filter((each) => held.includes(each));
  expect(await running()).toHaveLength(2);

  const expectStopped = async () => {
    const statuses = () => query(cuttle, `select status from sessions where workspace_id = '${id}'`);
    await expect.poll(statuses, { timeout: 20_000 }).toEqual(Array(3).fill({ status: 'terminated' }));
    await expect.poll(running).toEqual([]);
    expect([commanding.requests().length, asking.requests().length]).toEqual([1, 1]);
    expect(await query(cuttle, "select 1 from events where body like '%And then this.%'")).toHaveLength(1);
    expect((await bystander.retrieve()).status).toBe('running');
  };
  return { id, expectStopped };
}

test.for([
  ['one server', undefined],
  ['a cluster', ['api', 'harness', 'hands']],
])('archiving a workspace ends its sessions and sandboxes, on %s', async ([, nodes], { skip }) => {
  if (nodes && skipPostgres) skip();
  const cuttle = await ownDeployment({ nodes });
  const { id, expectStopped } = await busyWorkspace(cuttle);
  await cuttle.client.post(`/v1/workspaces/${id}/archive`);
  await expectStopped();
});

test('a server that died just after it archived a workspace ends them when it is back', async () => {
  const cuttle = await ownDeployment();
  const { id, expectStopped } = await busyWorkspace(cuttle);
  await cuttle.server.stop('SIGKILL');
  await query(cuttle, `update workspaces set archived_at = created_at where id = '${id}'`);
  await cuttle.server.start();
  await expectStopped();
});
