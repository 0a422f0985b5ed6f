// People, and how they sign in with the server's OpenID Connect provider.

import * as z from 'zod';
import type { Membership } from './access.js';
import type { Timestamp } from './time.js';

export interface Person {
  type: 'user';
  id: string;
  /** These two are who they are. Their name and email are only shown. */
  issuer: string;
  subject: string;
  name: string;
  /** Null unless the provider has verified it. */
  email: string | null;
  /** As of their last sign-in. */
  workspaces: Membership[];
  created_at: Timestamp;
  signed_in_at: Timestamp;
  /** When they were removed. */
  archived_at: Timestamp | null;
}

export interface SignInOptions {
  type: 'sign_in_options';
  /** `public_url` is the address of this server that the provider sends people back to. */
  provider: { name: string; public_url: string } | null;
}

/** The client keeps `secret`, and sends the person to `url`. */
export interface SignInAttempt {
  type: 'sign_in_attempt';
  url: string;
  secret: string;
}

/** The console's page that the provider sends people back to. */
export const CALLBACK_PATH = '/sign-in/callback';

export const attemptStart = z.strictObject({ client: z.enum(['console', 'cli']) });

export const attemptFinish = z.strictObject({
  secret: z.string().regex(/^(console|cli)\.[\w-]{43}$/, 'Must be the secret of a sign-in attempt'),
  /** The query that the provider sent the person back with. */
  response: z.string().max(16_384),
});

export const workspaceSwitch = z.strictObject({ workspace_id: z.string() });
