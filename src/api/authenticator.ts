// The three things that a request may show: a key, a sign-in link's token, or a browser's sign-in.

import { parseCookie, stringifySetCookie } from 'cookie';
import type { FastifyRequest } from 'fastify';
import type { Keys, Principal } from '../catalog/keys.js';
import { BROWSER_SECONDS, type BrowserSignIn, type SignIns } from '../catalog/sign-ins.js';
import { ApiError } from '../wire/errors.js';
import { PROOF_PROTOCOL_PREFIX } from '../wire/visits.js';

/** A browser lets no other host set a cookie with this prefix, not even a preview on a sibling name. It needs TLS, and the path `/`. */
const HOST_ONLY = '__Host-';

export interface PresentedCredential {
  holder(): Promise<Principal | undefined>;
  /** What to say if it has none. */
  refusal: string;
}

export class Authenticator {
  /** Servers on one host share a browser's cookies, so each names its own. */
  private readonly cookieName: string;

  constructor(
    private readonly keys: Keys,
    private readonly signIns: SignIns,
  ) {
    this.cookieName = `cuttle_${keys.admin.workspace_id.slice(-8)}`;
  }

  presentedBy(request: FastifyRequest, wantsLink: boolean): PresentedCredential {
    const { authorization = '', 'x-api-key': header } = request.headers;
    const key = typeof header === 'string' ? header : /^Bearer +(.+)$/i.exec(authorization)?.[1];
    if (wantsLink)
      return {
        holder: () => this.signIns.spendLink(key ?? ''),
        refusal: 'This sign-in link has been used, or has expired. Run `cuttle console` for a new one.',
      };
    if (key)
      return {
        holder: () => this.keys.authenticate(key),
        refusal: 'This API key is not one of this Cuttle server, or it has been revoked or has expired.',
      };
    const browser = this.browserOf(request);
    if (browser)
      return {
        holder: () => this.signIns.authenticate(browser),
        refusal: 'This browser is signed out. Run `cuttle console` for a sign-in link.',
      };
    throw new ApiError(
      401,
      'Send the API key in the Authorization header, as "Bearer <key>", or in x-api-key.',
    );
  }

  private browserOf({ headers }: FastifyRequest): BrowserSignIn | undefined {
    const proof = headers['x-cuttle-proof'] ?? handshakeProofIn(headers);
    if (typeof proof !== 'string') return undefined;
    const cookies = parseCookie(headers.cookie ?? '');
    const cookie = cookies[HOST_ONLY + this.cookieName] ?? cookies[this.cookieName];
    return cookie ? { cookie, proof } : undefined;
  }

  /** The Set-Cookie header. An empty value removes the cookie. */
  cookieFor({ headers }: FastifyRequest, value: string): string {
    const secure = headers.origin?.startsWith('https:');
    return stringifySetCookie({
      name: secure ? HOST_ONLY + this.cookieName : this.cookieName,
      value,
      path: secure ? '/' : '/v1',
      httpOnly: true,
      sameSite: 'strict',
      secure,
      maxAge: value ? BROWSER_SECONDS : 0,
    });
  }
}

/** Any page may open a WebSocket to any server, so only a page of this server's own origin is heard. */
function handshakeProofIn(headers: FastifyRequest['headers']): string | undefined {
  const {
    origin = '',
    host,
    'x-forwarded-host': forwarded,
    'sec-websocket-protocol': offered = '',
  } = headers;
  const proof = offered.split(/, */).find((name) => name.startsWith(PROOF_PROTOCOL_PREFIX));
  if (proof === undefined) return undefined;
  if (!URL.canParse(origin) || ![host, forwarded].includes(new URL(origin).host))
    throw new ApiError(
      403,
      "Origin: Only this server's console may open a WebSocket with a browser's sign-in.",
    );
  return proof.slice(PROOF_PROTOCOL_PREFIX.length);
}
