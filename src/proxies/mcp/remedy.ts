import { shellQuote } from '../../runner/quoting.js';
import type { SessionHead } from '../../session/session.js';
import type { McpServer } from '../../wire/tools.js';
import type { ConnectionTarget } from '../../wire/vault-connections.js';
import type { Credential } from '../../wire/vaults.js';
import type { McpFailure } from './connection.js';

/** A scope is the server's text, and goes into a command only if it is plainly one. */
const PLAIN_SCOPE = /^[\w .:/-]{1,1000}$/;

/** How a person lets a session into a server that refused it. `connect` is the same for a program, if connecting would do. */
export function remedyFor(
  { url }: McpServer,
  failed: McpFailure,
  { definition }: SessionHead,
  held: Credential | undefined,
): { advice: string; connect?: ConnectionTarget } {
  const quotedUrl = shellQuote(url);
  if (held?.auth.type === 'static_bearer')
    return { advice: `To replace its token, run \`cuttle credentials set ${held.vault_id} ${quotedUrl}\`.` };
  const vault_id = held?.vault_id ?? definition.privacy?.vault_id ?? definition.vaultIds[0];
  if (vault_id === undefined)
    return {
      advice: `This session has no vault. Run \`cuttle vaults connect ${quotedUrl}\`, and give that vault to a new session.`,
    };
  const lacking = failed.hasStatus(403) ? failed.challenge?.scope : undefined;
  const scope = lacking && PLAIN_SCOPE.test(lacking) ? lacking : undefined;
  const command = `cuttle vaults connect ${quotedUrl} --vault ${vault_id}${scope ? ` --scope ${shellQuote(scope)}` : ''}`;
  return {
    advice: `To connect it${held ? ' again' : ''}, run \`${command}\`. Then send a message to go on.`,
    connect: { mcp_server_url: url, vault_id, scope: scope ?? null },
  };
}
