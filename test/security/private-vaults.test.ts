import { expect, test } from 'vitest';
import { clientFor } from '../support/client.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();

test('a private vault names its owner, who alone can share it', async () => {
  const { id, key } = await cuttle.newKey({ name: 'owner' });
  const { vaults } = clientFor(cuttle.url, key).beta;
  const vault = await vaults.create({ display_name: 'mine', private: true });
  expect(vault).toMatchObject({ private: true, owner: { type: 'api_key', id, name: 'owner' } });
  await expectRefusal(cuttle.client.beta.vaults.update(vault.id, { private: false }), 403, id);
  expect(await vaults.update(vault.id, { display_name: 'renamed' })).toMatchObject({ owner: { id } });
  expect(await vaults.update(vault.id, { private: false })).not.toHaveProperty('owner');
  expect(await vaults.update(vault.id, { private: true })).toMatchObject({ owner: { id } });
});
