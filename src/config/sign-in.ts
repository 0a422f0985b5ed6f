// The config file's section on signing in with an OpenID Connect provider.

import * as z from 'zod';
import { role } from '../wire/access.js';
import { httpUrl } from '../wire/hosts.js';

/** Codes and tokens travel to and from it. */
const safeUrl = httpUrl.refine((text) => {
  const { protocol, hostname } = new URL(text);
  return protocol === 'https:' || /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}, 'Must be an https URL, unless its host is this machine');

export const signIn = z.strictObject({
  issuer: safeUrl,
  client_id: z.string().min(1),
  public_url: safeUrl
    .refine((text) => new URL(text).href === `${new URL(text).origin}/`, 'Must have no path or query')
    .transform((text) => new URL(text).origin),
  name: z.string().min(1).optional(),
  scopes: z.array(z.string().regex(/^\S+$/, 'Must be one word')).default(['profile', 'email']),
  groups_claim: z.string().min(1).default('groups'),
  hours: z.number().positive().max(336).default(24),
  groups: z
    .array(
      z.strictObject({
        group: z.string().min(1),
        workspace: z.string().min(1).default('default'),
        role: role.default('member'),
      }),
    )
    .min(1, 'Must map at least one group, or nobody could sign in'),
});

export type SignInConfig = z.output<typeof signIn>;
