// Connecting an MCP server: a person's consent in a browser, which ends as a credential in a vault.

import * as z from 'zod';
import { httpUrl } from './hosts.js';
import { text } from './parse.js';
import type { Timestamp } from './time.js';
import { token } from './vaults.js';

/** What to connect, and where its token goes. With no vault, it goes to a private one of the caller's. */
export const connectionTarget = z.strictObject({
  mcp_server_url: httpUrl,
  vault_id: text(1, 128).nullish(),
  scope: text(1, 8192).nullish(),
});

export const connectionCreate = connectionTarget
  .extend({
    client_id: text(1, 1024).nullish(),
    client_secret: token.nullish(),
    /** The browser comes back to this port of its own machine, and not to the console. */
    loopback_port: z.int().min(1).max(65_535).nullish(),
  })
  .refine(({ client_id, client_secret }) => client_id || !client_secret, {
    path: ['client_id'],
    error: 'Must be given with a client secret',
  });

export const connectionFinish = z.strictObject({
  callback_url: z.url('Must be the whole address that the browser came back to').max(16_384),
});

export type ConnectionTarget = z.output<typeof connectionTarget>;
export type ConnectionCreate = z.output<typeof connectionCreate>;

export interface VaultConnection {
  type: 'vault_connection';
  /** The page that asks for consent. It is always http or https. */
  authorization_url: string;
  redirect_uri: string;
  expires_at: Timestamp;
}
