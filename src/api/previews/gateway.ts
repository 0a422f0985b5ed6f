// Answers every request for a preview's host. What a sandbox serves is hostile, and so is any page that asks.

import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { stringifySetCookie } from 'cookie';
import type { FastifyBaseLogger } from 'fastify';
import { originAt } from '../../services/previews/origins.js';
import type { SessionPorts } from '../../services/previews/ports.js';
import { type Admission, COOKIE_SECONDS, ENTRANCE, type Previews } from '../../services/previews/previews.js';
import { ApiError } from '../../wire/errors.js';
import { offersWebSocket } from '../upgrades.js';
import { isFromElsewhere } from './headers.js';
import { type PlainPage, sendPage } from './pages.js';
import { type Exchange, Relay } from './relay.js';

/** How often what is still open is checked, for an end that nothing tells of. */
const RECHECK_MS = 10_000;
const OPEN_IT = "Open it from its session's page in the console, or run `cuttle sessions ports` for a link.";

const REFUSALS = {
  closed: { status: 401, title: 'This preview is closed to you', text: OPEN_IT },
  spent: { status: 401, title: 'This link has been used, or has expired', text: OPEN_IT },
  elsewhere: {
    status: 403,
    title: 'Another page sent you here',
    text: 'A preview answers only its own pages.',
  },
  serviceWorker: {
    status: 403,
    title: 'A preview cannot have a service worker',
    text: 'It would outlast your access, and could read your next link. Use `cuttle sessions forward`.',
  },
  failed: { status: 500, title: 'The server could not serve this preview', text: 'Its log has the cause.' },
} satisfies Record<string, PlainPage>;

/** The host that a request names, and the cookie that it was let in with. */
interface Credential {
  host: string;
  cookie: string;
}

export class PreviewGateway {
  private readonly relay = new Relay();
  private readonly open = new Map<ServerResponse, Credential>();
  private readonly rechecking = setInterval(() => this.recheck(), RECHECK_MS).unref();

  constructor(
    private readonly previews: Previews,
    private readonly ports: SessionPorts,
    private readonly logger: FastifyBaseLogger,
  ) {}

  serve(request: IncomingMessage, response: ServerResponse, ip: string): void {
    this.answer({ request, response, socket: offersWebSocket(request) ? request.socket : undefined }, ip)
      .catch((error: unknown) => {
        this.logger.error({ err: error }, 'could not serve a preview');
        return REFUSALS.failed;
      })
      .then((page) => page && sendPage(response, page));
  }

  /** Cuts the streams and WebSockets of those whose access has ended. */
  recheck(): void {
    for (const [response, { host, cookie }] of this.open)
      this.previews.admit(host, cookie).then(
        (admission) => admission ?? response.destroy(),
        () => {},
      );
  }

  close(): void {
    clearInterval(this.rechecking);
    for (const response of this.open.keys()) response.destroy();
    this.relay.close();
  }

  /** Gives the page to send, unless the sandbox has answered. */
  private async answer(exchange: Exchange, ip: string): Promise<PlainPage | undefined> {
    const { headers, url = '/' } = exchange.request;
    const { host = '' } = headers;
    const origin = originAt(host);
    if (headers['service-worker'] !== undefined) return REFUSALS.serviceWorker;
    if (url.startsWith(`${ENTRANCE}?`)) return this.enter(exchange.request, host, ip);
    if (isFromElsewhere(headers, origin))
      return { ...REFUSALS.elsewhere, onward: origin + url.replace(/^\/?/, '/') };

    const admitted = await this.admit(exchange.request, host);
    if (!admitted) return REFUSALS.closed;
    const { principal, sessionId, hand, port, cookie } = admitted;
    const connect = (): Promise<Duplex> =>
      this.ports.connect({ workspaceId: principal.workspace_id, sessionId }, { hand, port });
    this.open.set(exchange.response, { host, cookie });
    try {
      await this.relay.carry(exchange, { origin, port, connect });
      return undefined;
    } catch (error) {
      const text =
        error instanceof ApiError ? error.message : `What listens on port ${port} gave no answer in HTTP.`;
      return { status: 502, title: 'There is nothing to show', text };
    } finally {
      this.open.delete(exchange.response);
    }
  }

  /** A redirect would still count as coming from the page that had the link. A refresh comes from the preview itself. */
  private async enter(request: IncomingMessage, host: string, ip: string): Promise<PlainPage> {
    const token = new URLSearchParams(request.url?.slice(ENTRANCE.length)).get('token') ?? '';
    const value = request.method === 'GET' ? await this.previews.enter(host, token, ip) : undefined;
    const entered = { status: 200, title: 'Opening the preview', text: 'One moment.', onward: '/' };
    const refresh = '0; url=/';
    if (value === undefined)
      return (await this.admit(request, host)) ? { ...entered, headers: { refresh } } : REFUSALS.spent;
    const cookie = stringifySetCookie({
      ...cookieAt(host),
      value,
      path: '/',
      httpOnly: true,
      sameSite: 'strict',
      maxAge: COOKIE_SECONDS,
    });
    return { ...entered, headers: { refresh, 'set-cookie': cookie } };
  }

  /** A page can set more cookies of the same name. A browser sends those with longer paths first, and they are passed over. */
  private async admit(
    { headers }: IncomingMessage,
    host: string,
  ): Promise<(Admission & { cookie: string }) | undefined> {
    const start = `${cookieAt(host).name}=`;
    const named = headers.cookie?.split(/; */).filter((pair) => pair.startsWith(start)) ?? [];
    for (const cookie of named.slice(-4).map((pair) => pair.slice(start.length))) {
      const admission = await this.previews.admit(host, cookie);
      if (admission) return { ...admission, cookie };
    }
    return undefined;
  }
}

/** With the prefix, a browser lets no other host set it. */
function cookieAt(host: string): { name: string; secure: boolean } {
  const secure = originAt(host).startsWith('https:');
  return { name: secure ? '__Host-cuttle_preview' : 'cuttle_preview', secure };
}
