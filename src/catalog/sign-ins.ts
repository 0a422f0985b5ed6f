// A key is traded for a link, and the link, once, for a browser's sign-in. Each acts as that key, and ends with it.

import { randomBytes } from 'node:crypto';
import type { Database } from '../store/database.js';
import { prepared } from '../store/prepared.js';
import { includesRole, type SignInLink } from '../wire/access.js';
import { fromNow, now, type Timestamp } from '../wire/time.js';
import { hashOf, type Keys, type Principal } from './keys.js';

const LINK_MS = 15 * 60_000;
export const BROWSER_SECONDS = 14 * 86_400;

/**
 * Both halves are needed. No script can read the cookie, but a browser sends it to every port of the host, and
 * on other sites' say-so. The proof stays with the console's own origin, and is worth nothing alone.
 */
export interface BrowserSignIn {
  cookie: string;
  proof: string;
}

type Secret = BrowserSignIn | { token: string } | { purpose: string; secret: string };

/** Each kind has another number of parts, so none can pass for another. */
function partsOf(given: Secret): string[] {
  if ('purpose' in given) return ['pass', given.purpose, given.secret];
  return 'token' in given ? [given.token] : [given.cookie, given.proof];
}

const unexpired = prepared((sql, { hash, time }: { hash: string; time: Timestamp }) =>
  sql.selectFrom('sign_ins').select('key_id').where('hash', '=', hash).where('expires_at', '>', time),
);

const newSecret = (): string => randomBytes(32).toString('base64url');

export class SignIns {
  /** `adminKey` goes into every hash, so that a new one signs every browser out. */
  constructor(
    private readonly database: Database,
    private readonly keys: Keys,
    private readonly adminKey: string,
  ) {}

  /** The token is in the fragment, which no browser sends to a proxy or in a Referer. */
  async newLink(principal: Principal, serverUrl: string): Promise<SignInLink> {
    const [token, expires_at] = [newSecret(), fromNow(LINK_MS)];
    await this.save(this.hash({ token }), principal, expires_at);
    return { type: 'sign_in_link', url: `${serverUrl}/sign-in#${token}`, expires_at };
  }

  spendLink(token: string): Promise<Principal | undefined> {
    return this.spend(this.hash({ token }));
  }

  async signIn(principal: Principal): Promise<BrowserSignIn> {
    const browser = { cookie: newSecret(), proof: newSecret() };
    await this.save(this.hash(browser), principal, fromNow(BROWSER_SECONDS * 1000));
    return browser;
  }

  async authenticate(browser: BrowserSignIn): Promise<Principal | undefined> {
    const signInId = this.hash(browser);
    const principal = await this.find(signInId);
    if (principal) this.keys.noteUse(principal);
    return principal && { ...principal, signInId };
  }

  async signOut(signInId: string): Promise<void> {
    await this.remove(signInId);
  }

  async lasts(signInId: string): Promise<boolean> {
    return (await this.keyIdOf(signInId)) !== undefined;
  }

  /** Whether someone who was let in earlier still would be, with no lower a role. */
  async admits({ id, signInId, role }: Principal): Promise<boolean> {
    const current = await (signInId === undefined ? this.keys.byId(id) : this.find(signInId));
    return current !== undefined && includesRole(current.role, role);
  }

  /** A secret that acts as the key for this `purpose` alone, and ends with it. */
  async newPass(principal: Principal, purpose: string, expiresAt: Timestamp): Promise<string> {
    const secret = newSecret();
    await this.save(this.hash({ purpose, secret }), principal, expiresAt);
    return secret;
  }

  holderOfPass(purpose: string, secret: string): Promise<Principal | undefined> {
    return this.find(this.hash({ purpose, secret }));
  }

  spendPass(purpose: string, secret: string): Promise<Principal | undefined> {
    return this.spend(this.hash({ purpose, secret }));
  }

  async expire(): Promise<void> {
    await this.database.write((sql) => sql.deleteFrom('sign_ins').where('expires_at', '<', now()).execute());
  }

  private hash(secret: Secret): string {
    return hashOf(JSON.stringify([this.adminKey, ...partsOf(secret)]));
  }

  private async save(hash: string, { id, workspace_id }: Principal, expires_at: Timestamp): Promise<void> {
    const row = { hash, key_id: id, workspace_id, expires_at };
    await this.database.write((sql) => sql.insertInto('sign_ins').values(row).execute());
  }

  private async find(hash: string): Promise<Principal | undefined> {
    const keyId = await this.keyIdOf(hash);
    return keyId === undefined ? undefined : this.keys.byId(keyId);
  }

  private async keyIdOf(hash: string): Promise<string | undefined> {
    const [row] = await unexpired(this.database.read, { hash, time: now() });
    return row?.key_id;
  }

  private async spend(hash: string): Promise<Principal | undefined> {
    const principal = await this.find(hash);
    return principal && (await this.remove(hash)) ? principal : undefined;
  }

  private async remove(hash: string): Promise<boolean> {
    const { numDeletedRows } = await this.database.write((sql) =>
      sql.deleteFrom('sign_ins').where('hash', '=', hash).executeTakeFirstOrThrow(),
    );
    return numDeletedRows > 0;
  }
}
