import { BetaEnvironmentArchivedError } from '@anthropic-ai/sdk/resources/beta/environments/environments';
import { expect, test } from 'vitest';
import { all } from '../support/conversation.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();

test('an environment is a cloud one unless it says otherwise', async () => {
  const environment = await cuttle.beta.environments.create({ name: 'plain' });
  expect(environment).toMatchObject({
    type: 'environment',
    name: 'plain',
    description: null,
    archived_at: null,
    config: {
      type: 'cloud',
      networking: { type: 'unrestricted' },
      packages: { apt: [], cargo: [], gem: [], go: [], npm: [], pip: [] },
    },
  });
  expect(await cuttle.beta.environments.retrieve(environment.id)).toEqual(environment);
  expect((await cuttle.beta.environments.list()).data[0]).toEqual(environment);
});

test('anthropic_cloud is another name for cloud', async () => {
  const { environments } = cuttle.beta;
  const type = 'anthropic_cloud';
  const { id, config } = await environments.create({ name: 'e', config: { type } });
  expect(config.type).toBe('cloud');
  expect(
    (await environments.update(id, { config: { type, networking: { type: 'limited' } } })).config,
  ).toMatchObject({
    type: 'cloud',
    networking: { type: 'limited' },
  });
});

test('an update keeps what it leaves out, stores an empty description, and drops an emptied key', async () => {
  const { environments } = cuttle.beta;
  const config = { type: 'cloud', networking: { type: 'limited' } };
  const { id } = await environments.create({
    name: 'a',
    description: 'd',
    config,
    metadata: { x: '1', y: '2' },
  });
  const updated = await environments.update(id, {
    description: '',
    config: { type: 'cloud' },
    metadata: { x: '' },
  });
  expect(updated).toMatchObject({ name: 'a', description: '' });
  expect(updated.metadata).toEqual({ y: '2' });
  expect(updated.config.networking).toEqual({
    type: 'limited',
    allowed_hosts: [],
    allow_mcp_servers: false,
    allow_package_managers: false,
  });
});

test("an archived environment gives the SDK's own error, and its sessions go on", async () => {
  const { environments, sessions } = cuttle.beta;
  const conversation = await cuttle.converse([{ text: 'Still here.' }]);
  const { environment_id, agent } = await conversation.retrieve();
  await environments.archive(environment_id);

  await expect(environments.update(environment_id, { name: 'b' })).rejects.toBeInstanceOf(
    BetaEnvironmentArchivedError,
  );
  await expectRefusal(sessions.create({ agent: agent.id, environment_id }), 400, 'environment_archived');
  expect((await all(environments.list())).map(({ id }) => id)).not.toContain(environment_id);
  expect((await conversation.turn('Hello?')).at(-1).stop_reason).toEqual({ type: 'end_turn' });
});

test('a deleted environment is gone, and its sessions still get a sandbox', async () => {
  const { conversation, bash } = await cuttle.workbench();
  const { environment_id: id } = await conversation.retrieve();
  expect(await cuttle.beta.environments.delete(id)).toEqual({
    type: 'environment_deleted',
    id,
    environment_id: id,
  });
  await expectRefusal(cuttle.beta.environments.retrieve(id), 404, id);
  expect((await bash('echo here')).text).toBe('here');
});

test('the account scope is refused', () =>
  expectRefusal(cuttle.beta.environments.create({ name: 'a', scope: 'account' }), 400, /^scope: /));
