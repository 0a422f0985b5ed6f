import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { Cipher, newCipherKey } from '../../src/base/cipher.js';
import { Credentials } from '../../src/catalog/vaults/credentials.js';
import { Secrets } from '../../src/catalog/vaults/secrets.js';
import { Vaults } from '../../src/catalog/vaults/vaults.js';
import { defaultWorkspace } from '../../src/catalog/workspaces.js';
import { openPostgres } from '../../src/store/postgres.js';
import { skipPostgres, startPostgres } from '../support/postgres.js';
import { REACHING } from '../support/upstream.js';
import { oauth, tokenEndpoint } from './servers.js';

test.skipIf(skipPostgres)('two processes on one PostgreSQL database refresh a credential once', async () => {
  const { url, stop } = await startPostgres();
  onTestFinished(stop);
  const database = await openPostgres(url);
  onTestFinished(() => database.close());
  const [key, workspaceId] = [newCipherKey(), await defaultWorkspace(database)];
  const secrets = new Secrets(database, new Cipher(key));
  const vaults = new Vaults(database, secrets);
  const vault = await vaults.create({ workspaceId }, { display_name: 'test' });
  const endpoint = await tokenEndpoint();
  const credential = await new Credentials(database, vaults, secrets).create({ workspaceId }, vault.id, {
    auth: oauth({ url: 'https://crm.example/mcp' }, endpoint),
  });

  const children = [1, 2].map(() =>
    fork(join(import.meta.dirname, 'refresher.ts'), [JSON.stringify({ url, key, workspaceId, credential })], {
      execArgv: ['--import', 'tsx'],
      env: REACHING,
      stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
    }),
  );
  onTestFinished(() => {
    for (const child of children) child.kill('SIGKILL');
  });
  const bothHaveAsked = Promise.all(children.map((child) => once(child, 'message')));
  endpoint.before = () => bothHaveAsked;

  expect(await Promise.all(children.map(({ stdout }) => text(stdout)))).toEqual(
    Array(2).fill('succeeded access-1\n'),
  );
  expect(endpoint.received).toHaveLength(1);
});
