// Each port of a session is served under a name of its own, so that a browser keeps it apart from all else.

import { invalid } from '../../wire/errors.js';

/** The first part of the name: the port, and what only the server can derive from the session and the hand. */
const LABEL = /^\d{1,5}-[0-9a-f]{32}(?=\.)/i;
const LOOPBACK = /^(127(\.\d+){3}|\[::1\]|0\.0\.0\.0|(.+\.)?localhost)$/;

export function labelFor(port: number, hexDigest: string): string {
  return `${port}-${hexDigest.slice(0, 32)}`;
}

/** Set if this Host header is a preview's. The domain plays no part, so no setting can let one through to the API. */
export function labelIn(host: string | undefined): string | undefined {
  return LABEL.exec(host ?? '')?.[0].toLowerCase();
}

/** Browsers take names under `.localhost` to loopback, and treat them as secure. Any other needs TLS. */
export function originAt(host: string): string {
  return `${/\.localhost(:\d+)?$/i.test(host) ? 'http' : 'https'}://${host.toLowerCase()}`;
}

/** The domain, and perhaps the port, under which a client that reaches the API at `apiHost` finds previews. */
export function domainFor(apiHost: string, setting: string | undefined): string {
  const api = URL.parse(`http://${apiHost}`);
  if (setting && !/(^|\.)localhost$/.test(setting)) return setting;
  if (api && LOOPBACK.test(api.hostname)) return `${setting ?? 'localhost'}${api.port && `:${api.port}`}`;
  throw invalid(
    'This server has no domain for previews. Set CUTTLE_PREVIEW_DOMAIN on it, or use `cuttle sessions forward`.',
  );
}
