import { shellQuote } from '../../runner/quoting.js';
import type { Actor } from '../../wire/actors.js';
import { quote } from '../../wire/errors.js';
import { isOpenTo } from '../../wire/owners.js';
import type { McpServer } from '../../wire/tools.js';
import type { ConnectionTarget } from '../../wire/vault-connections.js';
import type { Credential, Vault } from '../../wire/vaults.js';
import type { McpFailure } from './connection.js';

/** A scope is the server's text, and goes into a command only if it is plainly one. */
const PLAIN_SCOPE = /^[\w .:/-]{1,1000}$/;

/** What a session has to sign in with. */
interface Holdings {
  /** Set if the session is private. */
  owner: Actor | undefined;
  vaults: Vault[];
  /** Its credential for the server. */
  held: Credential | undefined;
}

/** How a person lets a session into a server that refused it. `connect` is the same for a program, if connecting would do. */
export function remedyFor(
  { url }: McpServer,
  failed: McpFailure,
  { owner, vaults, held }: Holdings,
): { advice: string; connect?: ConnectionTarget } {
  const quotedUrl = shellQuote(url);
  if (held?.auth.type === 'static_bearer')
    return { advice: `To replace its token, run \`cuttle credentials set ${held.vault_id} ${quotedUrl}\`.` };
  const usable = vaults.filter((vault) => isOpenTo(owner, vault.owner));
  const lost = held ? undefined : vaults.find((vault) => !usable.includes(vault));
  const loss = lost
    ? `The vault ${quote(lost.display_name)} (${lost.id}) has been made private, so only its owner's new sessions can use it. `
    : '';
  const vault_id = held?.vault_id ?? (usable.find((vault) => vault.private) ?? usable[0])?.id;
  if (vault_id === undefined)
    return {
      advice: `${loss}This session has no vault that it can use. Run \`cuttle vaults connect ${quotedUrl}\`, and give that vault to a new session.`,
    };
  const lacking = failed.hasStatus(403) ? failed.challenge?.scope : undefined;
  const scope = lacking && PLAIN_SCOPE.test(lacking) ? lacking : undefined;
  const command = `cuttle vaults connect ${quotedUrl} --vault ${vault_id}${scope ? ` --scope ${shellQuote(scope)}` : ''}`;
  return {
    advice: `${loss}To connect it${held ? ' again' : ''}, run \`${command}\`. Then send a message to go on.`,
    connect: { mcp_server_url: url, vault_id, scope: scope ?? null },
  };
}
