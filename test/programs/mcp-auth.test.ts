// The MCP conformance suite's scenarios for a client's authorization.

import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connect } from '../mcp/authorization.js';
import { official } from '../mcp/official.js';
import { PATIENT, sessionWith } from '../mcp/servers.js';
import { expectRefusal, useDeployment } from '../support/deployment.js';

const cuttle = useDeployment({ env: { CUTTLE_ALLOW_PRIVATE_HOSTS: 'localhost' }, config: PATIENT });
const CALL = { name: 'mcp__crm__test-tool', input: {} };

/** Serves the scenario while `play` runs, and gives the ids of the checks that did not pass. */
async function faultsIn(scenario: string, play: (server: { url: string }) => Promise<unknown>) {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-conformance-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const suite = await official('conformance', [
    'client',
    '--scenario',
    `auth/${scenario}`,
    '--output-dir',
    folder,
  ]);
  await expect.poll(suite.output).toContain('Ctrl+C');
  await play({ url: /http:\/\/localhost:\d+\/mcp/.exec(suite.output())[0] });
  suite.child.kill('SIGINT');
  await expect.poll(suite.output).toContain('Checks saved');
  const file = readdirSync(folder, { recursive: true }).find((name) => name.endsWith('checks.json'));
  const checks = JSON.parse(readFileSync(join(folder, file), 'utf8')).filter(
    ({ status }) => status !== 'INFO',
  );
  expect(checks).not.toEqual([]);
  return checks.filter(({ status }) => status !== 'SUCCESS').map(({ id }) => id);
}

async function connectAndCall(server, more = {}) {
  const { vault_id } = await connect(cuttle.client, server, { vault_id: (await cuttle.vault()).id, ...more });
  const session = await sessionWith(cuttle, server, { id: vault_id });
  expect(await session.run(CALL)).toMatchObject([{ isError: false }]);
}

test.each([
  'metadata-default',
  'metadata-var1',
  'metadata-var2',
  'metadata-var3',
  'scope-from-www-authenticate',
  'scope-from-scopes-supported',
  'scope-omitted-when-undefined',
  'token-endpoint-auth-basic',
  'token-endpoint-auth-post',
  'token-endpoint-auth-none',
  '2025-03-26-oauth-metadata-backcompat',
  '2025-03-26-oauth-endpoint-fallback',
  'offline-access-scope',
  'offline-access-not-supported',
])('%s', async (scenario) => {
  expect(await faultsIn(scenario, connectAndCall)).toEqual([]);
});

test('pre-registration', async () => {
  const client = { client_id: 'pre-registered-client', client_secret: 'pre-registered-secret' };
  expect(await faultsIn('pre-registration', (server) => connectAndCall(server, client))).toEqual([]);
});

test('resource-mismatch', async () => {
  const play = (server) => expectRefusal(connect(cuttle.client, server), 400, 'meant for another server');
  expect(await faultsIn('resource-mismatch', play)).toEqual([]);
});

test.each([
  ['scope-step-up', false],
  ['scope-retry-limit', true],
])("%s, by connecting as the session's error says", async (scenario, isError) => {
  const play = async (server) => {
    const { vault_id } = await connect(cuttle.client, server, { vault_id: (await cuttle.vault()).id });
    const session = await sessionWith(cuttle, server, { id: vault_id });
    await session.run(CALL);
    await connect(cuttle.client, server, (await session.errors())[0].connect);
    const before = (await session.errors()).length;
    await session.run(CALL);
    expect((await session.errors()).length > before).toBe(isError);
  };
  expect(await faultsIn(scenario, play)).toEqual([]);
});

test('basic-cimd connects by registering, since Cuttle publishes no client metadata document', async () => {
  expect(await faultsIn('basic-cimd', connectAndCall)).toEqual(['cimd-client-id-used']);
});
