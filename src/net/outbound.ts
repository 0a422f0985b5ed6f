import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import * as net from 'node:net';
import type { Duplex } from 'node:stream';
import * as tls from 'node:tls';
import { getProxyForUrl } from 'proxy-from-env';
import { hostOf } from '../wire/hosts.js';
import { isListed, permittedAddresses } from './addresses.js';

const CONNECT_MS = 15_000;

/** A connection that policy forbids. */
export class RefusedError extends Error {}

export interface Outgoing {
  method?: string;
  /** Sent as it is, in place of the URL's. */
  path?: string;
  headers?: http.OutgoingHttpHeaders;
  body?: string | Buffer;
  signal?: AbortSignal;
}

/**
 * The one way out. It checks the very address that it then connects to, goes through the operator's
 * own proxy if there is one, and never follows a redirect, so a credential stays with its origin.
 */
export class Outbound {
  readonly agents: Record<'http:' | 'https:', http.Agent> = {
    'http:': this.agent('http:'),
    'https:': this.agent('https:'),
  };

  /** `privateHosts` are those that may be reached though they are not public. `any` is for addresses that the operator gave. */
  constructor(private readonly privateHosts: readonly string[] | 'any') {}

  /** The hosts that the operator has listed, without their ports. */
  get listedHosts(): string[] {
    return this.privateHosts === 'any'
      ? []
      : this.privateHosts.map((entry) => entry.replace(/^([^:]+|\[.+\]):\d+$/, '$1'));
  }

  /** Whether a secret may be sent there: only over HTTPS, or to a host that the operator has listed. */
  isSecure(url: URL): boolean {
    return (
      url.protocol === 'https:' ||
      this.privateHosts === 'any' ||
      isListed(this.privateHosts, hostOf(url), portOf(url))
    );
  }

  async send(url: URL, outgoing: Outgoing): Promise<http.IncomingMessage> {
    const request = await this.open(url, outgoing);
    const [response] = await once(request.end(outgoing.body), 'response');
    return response;
  }

  /** A request whose body is still to be written. */
  async open(
    url: URL,
    { method, path = url.pathname + url.search, headers, signal }: Outgoing,
  ): Promise<http.ClientRequest> {
    const proxy = url.protocol === 'http:' ? proxyFor(url) : undefined;
    if (proxy) await this.vet(url, true);
    const all = { host: url.host, ...headers };
    const request = proxy
      ? viaProxy(proxy, { method, path: url.origin + path, headers: all, signal })
      : url.protocol === 'http:'
        ? http.request(url.origin, { method, path, headers: all, signal, agent: this.agents['http:'] })
        : https.request(url.origin, { method, path, headers: all, signal, agent: this.agents['https:'] });
    // Node would close the connection, and report neither a response nor an error.
    request.once('upgrade', (_, socket) => {
      socket.destroy();
      request.emit('error', new Error('The host switched protocols unasked.'));
    });
    // Whoever waits for the response hears of an error. One can also come later, which the response then reports.
    return request.on('error', () => {});
  }

  /** A connection, with TLS if the URL is https. */
  async connect(url: URL): Promise<Duplex> {
    const socket = await this.dial(url);
    const host = hostOf(url);
    return url.protocol === 'https:'
      ? tls.connect({ socket, host, servername: net.isIP(host) ? undefined : host })
      : socket;
  }

  /** A bare connection to the URL's host and port. */
  async dial(url: URL): Promise<net.Socket> {
    const proxy = proxyFor(url);
    const addresses = await this.vet(url, proxy !== undefined);
    const signal = AbortSignal.timeout(CONNECT_MS);
    if (proxy) return tunnel(proxy, `${url.hostname}:${portOf(url)}`, signal);

    const found = addresses.map((address) => ({ address, family: net.isIP(address) }));
    const options = {
      host: hostOf(url),
      port: portOf(url),
      noDelay: true,
      keepAlive: true,
      autoSelectFamily: true,
    };
    const socket = net.connect({
      ...options,
      lookup: (_name, _options, done) => setImmediate(done, null, found),
    });
    await once(socket, 'connect', { signal }).catch((error: unknown) => {
      socket.destroy();
      throw signal.aborted ? new Error(`Connecting to ${url.host} timed out.`) : error;
    });
    return socket;
  }

  /** Behind a proxy, a public name may not resolve here at all. The proxy then has the last word. */
  private async vet(url: URL, proxied: boolean): Promise<string[]> {
    const host = hostOf(url);
    const resolved = await lookup(host, { all: true }).catch((error: unknown) =>
      proxied ? [] : Promise.reject(error),
    );
    const addresses = resolved.map(({ address }) => address);
    if (this.privateHosts === 'any') return addresses;
    const permitted = permittedAddresses(this.privateHosts, host, portOf(url), addresses);
    if (proxied ? permitted.length === addresses.length : permitted.length > 0) return permitted;
    throw new RefusedError(
      `${url.host} is a private address. The operator can allow it in CUTTLE_ALLOW_PRIVATE_HOSTS.`,
    );
  }

  private agent(protocol: 'http:' | 'https:'): http.Agent {
    const agent = new (protocol === 'http:' ? http : https).Agent({ keepAlive: true, timeout: 4000 });
    return Object.assign(agent, {
      createConnection: (
        { host, port }: net.TcpNetConnectOpts,
        done: (error: Error | null, socket?: Duplex) => void,
      ) => {
        const url = new URL(`${protocol}//${host?.includes(':') ? `[${host}]` : host}:${port}`);
        this.connect(url).then((socket) => done(null, socket), done);
      },
    });
  }
}

function portOf(url: URL): number {
  return Number(url.port || (url.protocol === 'https:' ? 443 : 80));
}

/** From HTTPS_PROXY, HTTP_PROXY and NO_PROXY. */
function proxyFor(url: URL): URL | undefined {
  const proxy = getProxyForUrl(url.href);
  return proxy ? new URL(proxy) : undefined;
}

function viaProxy(
  proxy: URL,
  options: http.RequestOptions & { headers: http.OutgoingHttpHeaders },
): http.ClientRequest {
  const user = decodeURIComponent(`${proxy.username}:${proxy.password}`);
  const headers = proxy.username
    ? { ...options.headers, 'proxy-authorization': `Basic ${Buffer.from(user).toString('base64')}` }
    : options.headers;
  const servername = net.isIP(hostOf(proxy)) ? '' : hostOf(proxy);
  return (proxy.protocol === 'https:' ? https : http).request(proxy.origin, {
    ...options,
    headers,
    servername,
  });
}

async function tunnel(proxy: URL, authority: string, signal: AbortSignal): Promise<net.Socket> {
  const request = viaProxy(proxy, {
    method: 'CONNECT',
    path: authority,
    headers: { host: authority },
    agent: false,
  });
  const [{ statusCode }, socket, head] = await once(request.end(), 'connect', { signal }).catch(
    (error: unknown) => {
      request.on('error', () => {}).destroy();
      throw error;
    },
  );
  if (statusCode !== 200) {
    socket.destroy();
    throw new Error(`The operator's proxy answered ${statusCode} for ${authority}.`);
  }
  socket.unshift(head);
  return socket;
}
