// `cuttle vaults connect`. The server does the OAuth. This shows the link, and passes on the address that the browser comes back to.

import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { createInterface } from 'node:readline';
import { messageOf } from '../../wire/errors.js';
import { httpUrl } from '../../wire/hosts.js';
import type { VaultConnection } from '../../wire/vault-connections.js';
import type { Credential, Vault } from '../../wire/vaults.js';
import { connect } from '../client/connection.js';
import { idempotent } from '../client/lists.js';
import { err, out, printJson } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { safeLine } from '../safe-text.js';
import { VAULTS } from './kinds.js';
import { locate } from './lookup.js';
import { readSecret } from './secrets.js';

/** A client that is registered by hand has a fixed redirect URI, so the port is the same whenever it is free. */
const USUAL_PORT = 47470;

interface Flags {
  vault?: string;
  scope?: string;
  clientId?: string;
  withSecret?: boolean;
  port?: string;
  json?: boolean;
}

export async function connectServer(url: string, flags: Flags): Promise<void> {
  if (flags.withSecret && flags.clientId === undefined)
    throw new Failure('--with-secret: Give --client-id too, for the client whose secret it is.', EXIT.usage);
  if (flags.port !== undefined && !/^\d+$/.test(flags.port))
    throw new Failure(`--port: Must be a number, such as ${USUAL_PORT}.`, EXIT.usage);
  const { client } = await connect({ start: true });
  const named =
    flags.vault === undefined ? undefined : (await locate(client, VAULTS, [flags.vault])).resource;
  if (named && !named.private)
    err.line(err.paint('yellow', '! This vault is shared, so anyone in the workspace can use your account.'));
  const client_secret = flags.withSecret ? await readSecret('the OAuth client') : undefined;

  const listener = createServer();
  const loopback_port = await listen(listener, flags.port);
  const begun = await client.post<VaultConnection>('/v1/vault_connections', {
    body: {
      mcp_server_url: url,
      vault_id: named?.id,
      scope: flags.scope,
      client_id: flags.clientId,
      client_secret,
      loopback_port,
    },
    ...idempotent(),
  });
  const callback_url = await consentTo(begun, listener).finally(() => listener.close());
  const credential = await client.post<Credential>('/v1/vault_connections/finish', {
    body: { callback_url },
    ...idempotent(),
  });
  if (flags.json) return printJson(credential);
  const vault = await client.get<Vault>(`/v1/vaults/${credential.vault_id}`);
  const kind = vault.private ? 'your private vault' : 'the shared vault';
  err.line(
    safeLine(`Connected. The token is in ${kind} ${vault.display_name}, for \`--vault ${vault.id}\`.`),
  );
  out.line(safeLine(vault.id));
}

/** Gives the port. */
async function listen(listener: Server, chosen: string | undefined): Promise<number> {
  const on = async (port: number): Promise<unknown> => once(listener.listen(port, '127.0.0.1'), 'listening');
  await on(Number(chosen ?? USUAL_PORT)).catch((error: unknown) => {
    if (chosen === undefined) return on(0);
    throw new Failure(`--port: Cannot listen there (${messageOf(error)}). Choose another.`, EXIT.usage);
  });
  const address = listener.address();
  return typeof address === 'object' && address ? address.port : 0;
}

/** Gives the address that the browser came back to: as it arrives, or as it is pasted from another machine. */
function consentTo(begun: VaultConnection, listener: Server): Promise<string> {
  const { authorization_url, redirect_uri, expires_at } = begun;
  const page = URL.canParse(authorization_url) ? new URL(authorization_url) : undefined;
  if (!page || !httpUrl.safeParse(page.origin).success)
    throw new Failure('The page for consent is not at an http or https address.');
  const isAnswer = (address: string): boolean =>
    URL.canParse(address) && new URL(address).searchParams.get('state') === page.searchParams.get('state');

  err.line(`Open this in a browser, and give your consent:\n\n${safeLine(page.href)}\n`);
  err.line(
    'If the browser is on another machine, it ends on a page that does not load. Paste its address here.',
  );
  const pasted = createInterface({ input: process.stdin, terminal: false });
  return new Promise<string>((resolve, reject) => {
    pasted.on('line', (line) => {
      if (isAnswer(line.trim())) resolve(line.trim());
      else if (line.trim()) err.line(safeLine(`Paste the whole address. It begins with ${redirect_uri}?`));
    });
    listener.on('request', ({ url = '' }, response) => {
      const address = new URL(redirect_uri).origin + url;
      if (!isAnswer(address)) return void response.writeHead(404).end();
      response
        .writeHead(200, { 'content-type': 'text/plain', connection: 'close' })
        .end('You can close this page, and go back to the terminal.', () => resolve(address));
    });
    const giveUp = (): void => reject(new Failure('No consent came in time. Run the command again.'));
    setTimeout(giveUp, Date.parse(expires_at) - Date.now()).unref();
  }).finally(() => pasted.close());
}
