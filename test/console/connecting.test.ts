import { describe, expect, test } from 'vitest';
import { begin, protectedServer } from '../mcp/authorization.js';
import { LOCAL } from '../mcp/official.js';
import { PATIENT, sessionWith } from '../mcp/servers.js';
import { clientFor } from '../support/client.js';
import { useDeployment } from '../support/deployment.js';
import { review, skipBrowser, useBrowser } from './browser.js';

describe.skipIf(skipBrowser)('connecting an MCP server in the console', () => {
  const cuttle = useDeployment({ env: LOCAL, config: PATIENT });
  const { open } = useBrowser(cuttle);

  test('makes a private vault, and a button on the error mends a lapsed token', async () => {
    const server = await protectedServer();
    const page = await open('/vaults', cuttle.key, [server.issuer]);
    await page.getByRole('button', { name: 'Connect a server' }).click();
    await page.getByLabel('Server URL').fill(server.url);
    await review(page, 'connect');
    await page.getByRole('button', { name: 'Continue' }).click();
    await page.getByRole('row').filter({ hasText: server.url }).waitFor();
    const vault = await cuttle.beta.vaults.retrieve(page.url().split('/').at(-1));
    expect(vault.private).toBe(true);

    const session = await sessionWith(cuttle, server, vault);
    server.revoke();
    await session.run();
    const address = `/sessions/${session.conversation.id}`;
    await page.goto(address);
    await page.getByRole('button', { name: 'Connect', exact: true }).waitFor();
    await review(page, 'lapsed');
    await page.getByRole('button', { name: 'Connect', exact: true }).click();
    await page.getByText('The token goes to the private vault').waitFor();
    const finished = page.waitForResponse('**/vault_connections/finish');
    await page.getByRole('button', { name: 'Continue' }).click();
    await finished;
    await page.waitForURL(address);
    expect((await session.act()).text).toBe('done');
  });

  test("refuses someone else's link", async () => {
    const server = await protectedServer();
    const { authorization_url } = await begin(clientFor(cuttle.url, (await cuttle.newKey()).key), server);
    const page = await open(authorization_url, cuttle.key, [server.issuer]);
    await page.getByText('Someone else began this connection').waitFor();
    expect(server.provider.tokens.size).toBe(0);
  });
});
