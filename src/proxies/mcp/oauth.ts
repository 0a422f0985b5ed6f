import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { readUpTo } from '../../base/size-limits.js';
import type { Audit, Requester } from '../../catalog/audit.js';
import { rowOf } from '../../catalog/resources.js';
import type { Secrets } from '../../catalog/vaults/secrets.js';
import { credentialWebhook } from '../../catalog/vaults/vaults.js';
import { decodedBody } from '../../net/bodies.js';
import { type Outbound, RefusedError } from '../../net/outbound.js';
import { Scrubber } from '../../net/scrubber.js';
import type { Database, Sql } from '../../store/database.js';
import { notify } from '../../store/outbox.js';
import { fromJson } from '../../store/schema.js';
import { fromNow, now } from '../../wire/time.js';
import {
  type Credential,
  type CredentialSecret,
  type OAuthAuth,
  token,
  type Validation,
} from '../../wire/vaults.js';

const EXCHANGE_MS = 20_000;
const LEASE_MS = EXCHANGE_MS + 10_000;
/** Another process cannot tell us that it is done. */
const LOOK_AGAIN_MS = 100;
const CAPTURED_BYTES = 2048;

export type Refresh = NonNullable<Validation['refresh']>;
export type Captured = NonNullable<Refresh['http_response']>;

const grant = z.object({
  access_token: token,
  refresh_token: token.nullish().catch(null),
  expires_in: z.coerce.number().positive().max(1e9).nullish().catch(null),
});

export interface OAuthParts {
  database: Database;
  secrets: Secrets;
  outbound: Outbound;
  audit: Audit;
}

/** Refreshes access tokens. A refresh token may work only once, so one process at a time may try, under a lease in the database. */
export class OAuth {
  private readonly underWay = new Map<string, Promise<Refresh>>();

  constructor(private readonly parts: OAuthParts) {}

  /** Replaces the access token `stale`, unless someone has already. The new one is stored before this resolves. */
  refresh(actor: Requester, credential: Credential, stale: string): Promise<Refresh> {
    const key = `${credential.id} ${stale}`;
    const refresh =
      this.underWay.get(key) ??
      this.underLease(credential.id, () => this.exchange(actor, credential, stale)).finally(() =>
        this.underWay.delete(key),
      );
    this.underWay.set(key, refresh);
    return refresh;
  }

  /** A shutdown waits for this, since a token that was issued and not stored is lost. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.underWay.values());
  }

  private async underLease(id: string, work: () => Promise<Refresh>): Promise<Refresh> {
    const { database } = this.parts;
    const lease = (until: string | null, whenHeld?: string): Promise<boolean> =>
      database.write(async (sql) => {
        const row = await database
          .locking(sql.selectFrom('credentials').select('refreshing_until').where('id', '=', id))
          .executeTakeFirst();
        const held = row?.refreshing_until ?? '';
        if (held > now() && held !== whenHeld) return false;
        await sql.updateTable('credentials').set({ refreshing_until: until }).where('id', '=', id).execute();
        return true;
      });
    let until = fromNow(LEASE_MS);
    while (!(await lease(until))) until = await sleep(LOOK_AGAIN_MS).then(() => fromNow(LEASE_MS));
    try {
      return await work();
    } finally {
      await lease(null, until);
    }
  }

  private async exchange(
    actor: Requester,
    { id, auth, vault_id }: Credential,
    stale: string,
  ): Promise<Refresh> {
    const { database, secrets, outbound, audit } = this.parts;
    const ref = { workspaceId: actor.workspaceId, id, ownerId: vault_id };
    const secret = await secrets.get<CredentialSecret>(ref);
    if (auth.type !== 'mcp_oauth' || !auth.refresh || !secret?.refreshToken)
      return { status: 'no_refresh_token', http_response: null };
    if (secret.value !== stale) return { status: 'succeeded', http_response: null };

    const url = new URL(auth.refresh.token_endpoint);
    const asOAuth: Requester = { ...actor, via: 'oauth' };
    const request = grantRequest(auth.refresh, secret);
    const scrubber = new Scrubber();
    for (const value of [...Object.values(secret), request.headers.authorization?.slice('Basic '.length)])
      scrubber.add(value ?? '');
    let answer: { status: number; type: string; bytes: Buffer };
    try {
      if (!outbound.isSecure(url)) throw new RefusedError(`${url.origin} is not HTTPS.`);
      await audit.used(asOAuth, url, id);
      const response = await outbound.send(url, {
        ...request,
        signal: AbortSignal.timeout(EXCHANGE_MS),
      });
      const { bytes } = await readUpTo(decodedBody(response), 256 * 1024);
      answer = { status: response.statusCode ?? 0, type: response.headers['content-type'] ?? '', bytes };
    } catch (error) {
      if (error instanceof RefusedError) await audit.refused(asOAuth, url, error.message);
      return { status: 'connect_error', http_response: null };
    }

    const issued = answer.status === 200 ? await parseGrant(answer.bytes) : undefined;
    if (!issued) {
      await database.write(async (sql) => {
        const credential = await readCredential(sql, id);
        if (credential) await notify(sql, actor.workspaceId, credentialWebhook(credential, 'refresh_failed'));
      });
    }
    // A 200 that could not be read may still hold a token, so its body is not shown.
    if (!issued)
      return {
        status: 'failed',
        http_response: capture(
          answer.status,
          answer.type,
          answer.status === 200 ? '' : answer.bytes.toString(),
          scrubber,
        ),
      };

    const expires_at = issued.expires_in ? fromNow(issued.expires_in * 1000) : null;
    await database.write(async (sql) => {
      const credential = await readCredential(sql, id, database);
      const current = await secrets.get<CredentialSecret>(ref, sql);
      // A client may have archived or deleted the credential, or given it another grant, meanwhile.
      if (credential?.auth.type !== 'mcp_oauth' || !current || current.refreshToken !== secret.refreshToken)
        return;
      const renewed = { ...credential, updated_at: now(), auth: { ...credential.auth, expires_at } };
      await sql
        .updateTable('credentials')
        .set(rowOf(actor.workspaceId, renewed))
        .where('id', '=', id)
        .execute();
      await secrets.put(sql, ref, {
        ...current,
        value: issued.access_token,
        refreshToken: issued.refresh_token ?? current.refreshToken,
      });
    });
    return { status: 'succeeded', http_response: null };
  }
}

/** With `lockIn`, it stays as it is until the write commits. */
export async function readCredential(
  sql: Sql,
  id: string,
  lockIn?: Database,
): Promise<Credential | undefined> {
  const query = sql.selectFrom('credentials').select('body').where('id', '=', id);
  const row = await (lockIn?.locking(query) ?? query).executeTakeFirst();
  return row && fromJson<Credential>(row.body);
}

function grantRequest(
  refresh: NonNullable<OAuthAuth['refresh']>,
  { refreshToken = '', clientSecret = '' }: CredentialSecret,
) {
  const {
    client_id,
    scope,
    resource,
    token_endpoint_auth: { type },
  } = refresh;
  const form = {
    grant_type: 'refresh_token',
    refresh_token: refreshToken,
    ...(scope && { scope }),
    ...(resource && { resource }),
    ...(type !== 'client_secret_basic' && { client_id }),
    ...(type === 'client_secret_post' && { client_secret: clientSecret }),
  };
  return {
    method: 'POST',
    body: new URLSearchParams(form).toString(),
    headers: {
      accept: 'application/json',
      'content-type': 'application/x-www-form-urlencoded',
      ...(type === 'client_secret_basic' && { authorization: basicAuthorization(client_id, clientSecret) }),
    },
  };
}

/** OAuth has each part percent-encoded, unlike plain HTTP (RFC 6749, section 2.3.1). */
export function basicAuthorization(clientId: string, clientSecret: string): string {
  const parts = [clientId, clientSecret].map((part) => encodeURIComponent(part.toWellFormed()));
  return `Basic ${btoa(parts.join(':'))}`;
}

async function parseGrant(bytes: Buffer): Promise<z.output<typeof grant> | undefined> {
  return grant.safeParse(await new Response(bytes).json().catch(() => undefined)).data;
}

/** An error response, fit to show a client. */
export function capture(status: number, contentType: string, body: string, scrubber: Scrubber): Captured {
  const clean = scrubber.text(body);
  return {
    status_code: status,
    content_type: scrubber.text(contentType),
    body: clean.slice(0, CAPTURED_BYTES).toWellFormed(),
    body_truncated: clean.length > CAPTURED_BYTES,
  };
}
