// How a secret gets into a vault. It is never an argument, which `ps` and the shell's history would show.

import { readWhole } from '../../base/size-limits.js';
import { keyOf } from '../../catalog/vaults/credential-auth.js';
import { quote } from '../../wire/errors.js';
import { serverKey } from '../../wire/hosts.js';
import { decodeTextFile } from '../../wire/text-file.js';
import type { Credential, Vault } from '../../wire/vaults.js';
import { connect } from '../client/connection.js';
import { findNamed, idempotent, listOf, usable } from '../client/lists.js';
import { askLine, canAsk } from '../client/questions.js';
import { err, out, printJson } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { safeLine } from '../safe-text.js';
import { CREDENTIALS } from './kinds.js';
import { listPath } from './lookup.js';

const MAX_SECRET_BYTES = 256 * 1024;

interface Flags {
  host?: string[];
  anyHost?: boolean;
  private?: boolean;
  json?: boolean;
}

const misuse = (message: string): Failure => new Failure(message, EXIT.usage);

export async function createVault(name: string, flags: Flags): Promise<void> {
  const { client } = await connect({ start: true });
  const twin = findNamed(await usable(client, await listOf<Vault>(client, '/v1/vaults')), 'vault', name);
  if (twin) throw misuse(`The vault ${twin.id} is already named ${quote(name)}.`);
  const body = { display_name: name, private: flags.private };
  const vault = await client.post<Vault>('/v1/vaults', { body, ...idempotent() });
  if (flags.json) printJson(vault);
  else out.line(safeLine(vault.id));
}

export async function setSecret(vault: string, target: string, flags: Flags): Promise<void> {
  const isServer = /^https?:\/\//i.test(target) && URL.canParse(target);
  const networking = networkingOf(flags);
  // It is not quoted, since it may be NAME=secret.
  if (!isServer && !/^[a-z_]\w*$/i.test(target))
    throw misuse(
      "Give only a variable's name, or an MCP server's URL. The secret is asked for, or read from stdin.",
    );
  if (isServer && networking)
    throw misuse("An MCP server's token goes only to that server. Leave the hosts out.");

  const { client } = await connect({ start: 'again' });
  const path = await listPath(client, CREDENTIALS, [vault]);
  const key = isServer ? serverKey(target) : target;
  const held = (await listOf<Credential>(client, path)).find(({ auth }) => keyOf(auth) === key);
  if (!isServer && !held && !networking)
    throw misuse('Say where the secret may be sent, with --host api.example.com or --any-host.');

  const secret = await readSecret(target);
  const change = !isServer
    ? { type: 'environment_variable', secret_value: secret, networking }
    : held?.auth.type === 'mcp_oauth'
      ? { type: 'mcp_oauth', access_token: secret, expires_at: null }
      : { type: 'static_bearer', token: secret };
  const auth = held ? change : { ...change, [isServer ? 'mcp_server_url' : 'secret_name']: target };
  const saved = await client.post<Credential>(held ? `${path}/${held.id}` : path, {
    body: { auth },
    ...idempotent(),
  });
  if (flags.json) printJson(saved);
  else err.line(safeLine(`${held ? 'Replaced' : 'Stored'} the secret for ${target} (${saved.id}).`));
}

function networkingOf({ host, anyHost }: Flags): object | undefined {
  if (host && anyHost) throw misuse('Give --host or --any-host, not both.');
  if (anyHost) return { type: 'unrestricted' };
  return host && { type: 'limited', allowed_hosts: host };
}

export async function readSecret(target: string): Promise<string> {
  const secret = await (process.stdin.isTTY ? typed(target) : piped());
  if (secret === '') throw misuse('The secret is empty, so nothing was changed.');
  return secret;
}

async function typed(target: string): Promise<string> {
  if (!canAsk()) throw misuse('There is no terminal to ask on. Pipe the secret in.');
  const secret = await askLine(`Secret for ${safeLine(target)} (it is not shown): `, { isSecret: true });
  if (secret.includes('\n')) throw misuse('That is several lines. Pipe such a secret in from its file.');
  return secret;
}

/** Without the line end that `echo` and editors add. */
async function piped(): Promise<string> {
  const text = await decodeTextFile(
    await readWhole(process.stdin, MAX_SECRET_BYTES, () => misuse('The secret is too large.')),
  );
  if (text === undefined) throw misuse('A secret must be text. Encode it, for example with base64.');
  return text.replace(/\n$/, '');
}
