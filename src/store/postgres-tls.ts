// A database URL's TLS settings, read as psql reads them.

import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';

/** False is a connection with no TLS. */
export type Tls = ConnectionOptions | false;

const PARAMETERS = ['ssl', 'sslmode', 'sslrootcert', 'sslcrl', 'sslcert', 'sslkey', 'sslpassword'];
/** The driver's own `ssl` parameter, as modes. */
const MODES_OF_SSL = new Map([
  ['0', 'disable'],
  ['false', 'disable'],
  ['no-verify', 'no-verify'],
]);

/** The URL without its TLS settings, and the one or two ways to connect that they allow, the preferred one first. */
export function splitTls(url: string): { connectionString: string; ways: [Tls, Tls?] } {
  const bare = new URL(url);
  const given = new URLSearchParams(bare.search);
  for (const name of PARAMETERS) if (given.has(name)) bare.searchParams.delete(name);
  const isUnixSocket = /^(\/|%2f)/i.test(given.get('host') ?? bare.hostname);
  return { connectionString: bare.href, ways: isUnixSocket ? [false] : waysOf(given) };
}

function waysOf(given: URLSearchParams): [Tls, Tls?] {
  const mode = modeOf(given);
  if (mode === 'disable') return [false];
  const trustsSystem = settingOf(given, 'sslrootcert') === 'system';
  const ca = trustsSystem ? undefined : fileOf(given, 'sslrootcert', 'root.crt');
  const unchecked = {
    cert: fileOf(given, 'sslcert', 'postgresql.crt'),
    key: fileOf(given, 'sslkey', 'postgresql.key'),
    passphrase: given.get('sslpassword') ?? undefined,
    rejectUnauthorized: false,
  };
  const full = { ...unchecked, ca, crl: fileOf(given, 'sslcrl', 'root.crl'), rejectUnauthorized: true };
  // Anyone can get a certificate from a public authority, so with those the name is always checked.
  const signed = ca ? { ...full, checkServerIdentity: () => undefined } : full;
  const encrypted = ca || trustsSystem ? signed : unchecked;
  switch (mode) {
    case 'allow':
      return [false, encrypted];
    case 'prefer':
      return [encrypted, false];
    case 'no-verify':
      return [unchecked];
    case 'require':
      return [encrypted];
    case 'verify-ca':
      return [signed];
    case 'verify-full':
      return [full];
    default:
      throw new Error(`sslmode is "${mode}". Use disable, allow, prefer, require, verify-ca or verify-full.`);
  }
}

/** A URL that asks for TLS in another way, and names no mode, gets the strictest. */
function modeOf(given: URLSearchParams): string {
  const asksForTls = PARAMETERS.some((name) => given.has(name)) || given.get('sslnegotiation') === 'direct';
  return (
    given.get('sslmode') ??
    MODES_OF_SSL.get(given.get('ssl') ?? '') ??
    (process.env.PGSSLMODE || (asksForTls ? 'verify-full' : 'prefer'))
  );
}

function settingOf(given: URLSearchParams, name: string): string | undefined {
  return given.get(name) || process.env[`PG${name.toUpperCase()}`] || undefined;
}

/** The file that a setting names, or else the one in `~/.postgresql`, if that exists. */
function fileOf(given: URLSearchParams, name: string, usual: string): Buffer | undefined {
  const named = settingOf(given, name);
  const path = named ?? join(homedir(), '.postgresql', usual);
  if (existsSync(path)) return readFileSync(path);
  if (named) throw new Error(`${name} names ${named}, and there is no such file.`);
  return undefined;
}
