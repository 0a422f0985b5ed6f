// What of a request may reach a sandbox, and what of its answer may reach a browser.

import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { KEY_PREFIX } from '../../wire/access.js';

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|upgrade|expect)$/;
/** These would tell the app of a name that its host check does not know. */
const FORWARDING = /^(forwarded|x-forwarded-.*|x-real-ip|x-cuttle-.*)$/;
/** These act on the whole domain, outlast the page, or give orders to a proxy in front of Cuttle. */
const FAR_REACHING =
  /^(clear-site-data|strict-transport-security|alt-svc|nel|x-accel-.*|x-sendfile|(.+-)?(cdn-cache|surrogate)-control)$/;
/** The console's and a preview's. */
const OWN_COOKIE = /^[\s=]*(__Host-)?cuttle_/i;

/** The app sees a request to localhost, as it would on its author's machine. */
export function headersForSandbox(
  headers: IncomingHttpHeaders,
  origin: string,
  port: number,
): OutgoingHttpHeaders {
  const passed = without(headers, HOP_BY_HOP, FORWARDING);
  passed.host = `localhost:${port}`;
  for (const name of ['origin', 'referer'] as const)
    passed[name] = headers[name]?.replace(origin, `http://${passed.host}`);
  for (const name of ['authorization', 'x-api-key'])
    if (passed[name]?.includes(KEY_PREFIX)) passed[name] = undefined;
  const cookies = headers.cookie?.split(/; */).filter((cookie) => !OWN_COOKIE.test(cookie));
  passed.cookie = cookies?.join('; ') || undefined;
  return present(passed);
}

export function headersForBrowser(
  headers: IncomingHttpHeaders,
  origin: string,
  port: number,
): OutgoingHttpHeaders {
  const itself = new RegExp(
    String.raw`^(https?:)?//(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1?\])(:${port})${port === 80 ? '?' : ''}(?=[/?#]|$)`,
    'i',
  );
  const caching = headers['cache-control']?.split(/ *, */) ?? [];
  return present({
    ...without(headers, HOP_BY_HOP, FAR_REACHING, /^transfer-encoding$/),
    location: headers.location?.replace(itself, origin),
    'set-cookie': headers['set-cookie']
      ?.filter((cookie) => !OWN_COOKIE.test(cookie))
      .map((cookie) => cookie.replace(/;\s*domain\s*=[^;]*/gi, '')),
    // No cache may hand an answer to someone, or to some page, whose request would have been refused.
    'cache-control': ['private', ...caching.filter((rule) => !/^(public|private|s-maxage)/i.test(rule))].join(
      ', ',
    ),
    vary: joined(headers.vary, 'Sec-Fetch-Site'),
    'content-security-policy': joined(headers['content-security-policy'], "frame-ancestors 'self'"),
    'x-accel-buffering': 'no',
  });
}

/** Whether a page of another origin made this request. A browser may send the cookie all the same, if that is a sibling. */
export function isFromElsewhere(headers: IncomingHttpHeaders, origin: string): boolean {
  const site = headers['sec-fetch-site'];
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  return headers.origin !== undefined && headers.origin !== origin;
}

function without(headers: IncomingHttpHeaders, ...patterns: RegExp[]): IncomingHttpHeaders {
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => !patterns.some((pattern) => pattern.test(name))),
  );
}

function present(headers: OutgoingHttpHeaders): OutgoingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));
}

function joined(given: string | string[] | undefined, added: string): string {
  return [given ?? [], added].flat().join(', ');
}
