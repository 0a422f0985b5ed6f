// What a provider's claims say of a person.

import * as z from 'zod';
import type { Account } from '../../catalog/people.js';
import { ifVisible } from '../../wire/names.js';

type Claims = Record<string, unknown>;

const MAX_NAME = 256;
const mapping = z.record(z.string(), z.unknown());

function textIn(value: unknown): string | undefined {
  return typeof value === 'string' ? ifVisible(value)?.slice(0, MAX_NAME) : undefined;
}

/** Anyone can type another's address into a profile. */
function verifiedEmailIn({ email, email_verified }: Claims): string | undefined {
  return email_verified === true ? textIn(email) : undefined;
}

export function accountOf(idToken: Claims & { iss: string; sub: string }, userInfo: Claims): Account {
  const { iss, sub, name, preferred_username } = { ...userInfo, ...idToken };
  const email = verifiedEmailIn(idToken) ?? verifiedEmailIn(userInfo) ?? null;
  return {
    issuer: iss,
    subject: sub,
    email,
    name: textIn(name) ?? email ?? textIn(preferred_username) ?? sub,
  };
}

/** `name` is that of a claim, or a path into one such as `realm_access.roles`. It may hold one group, or a list. */
export function groupsIn(claims: Claims, name: string): string[] {
  const value =
    name === 'email'
      ? verifiedEmailIn(claims)
      : (claims[name] ??
        name.split('.').reduce<unknown>((at, key) => mapping.safeParse(at).data?.[key], claims));
  return [value].flat().filter((group) => typeof group === 'string');
}
