// Loaded into every Node program in a sandbox. Node by itself ignores HTTPS_PROXY before version 22.21, and warns
// about it after. This sends `fetch` and the `http` and `https` agents through the proxy. It must also load in
// whichever older Node an agent installs.

import http from 'node:http';
import https from 'node:https';
import net, { type Socket } from 'node:net';
import tls from 'node:tls';
import { isInLoopbackRange, isOwnHost, LOOPBACK_RANGE, OWN_DOMAIN, PROXY_PORT } from './protocol.js';

type Done = (error: Error | null, socket?: Socket) => unknown;
type Options = {
  host?: string;
  hostname?: string;
  port?: string | number;
  servername?: string;
  socketPath?: string;
};

const DISPATCHER = Symbol.for('undici.globalDispatcher.1');
const OWNS_RANGE = (process.env.no_proxy ?? '').includes(LOOPBACK_RANGE);

function isLocal({ hostname, host, socketPath }: Options): boolean {
  const name = hostname ?? host ?? 'localhost';
  return socketPath !== undefined || isOwnHost(name) || (OWNS_RANGE && isInLoopbackRange(name));
}

/** A sandbox has no resolver that knows the names under `localhost`. */
function resolvable(host = 'localhost'): string {
  return host.endsWith(OWN_DOMAIN) ? 'localhost' : host;
}

function connect(options: Options, secure: boolean, done: Done): void {
  const host = (options.hostname ?? options.host ?? '').replace(/^\[|\]$/g, '');
  const port = Number(options.port) || (secure ? 443 : 80);
  const finish = (socket: Socket): unknown => {
    if (!secure) return done(null, socket);
    const servername = options.servername || (net.isIP(host) ? undefined : host);
    const wrapped = tls.connect({ ...options, port, host, servername, socket });
    return wrapped.once('error', done).once('secureConnect', () => done(null, wrapped.off('error', done)));
  };
  if (isLocal(options)) {
    const socket = net.connect(port, resolvable(host));
    socket.once('error', done).once('connect', () => finish(socket.off('error', done)));
    return;
  }
  const path = `${host.includes(':') ? `[${host}]` : host}:${port}`;
  http
    .request({ host: '127.0.0.1', port: PROXY_PORT, method: 'CONNECT', path, agent: false })
    .once('error', done)
    .once('connect', (response, socket, text) => {
      if (response.statusCode === 200) return finish(socket);
      socket.destroy();
      return done(new Error(`The proxy answered ${response.statusCode}. ${text}`.trim()));
    })
    .end();
}

for (const { prototype } of [http.Agent, https.Agent]) {
  const direct = Reflect.get(prototype, 'createConnection');
  Reflect.set(prototype, 'createConnection', function (this: http.Agent, options: Options, done?: Done) {
    if (isLocal(options) || !done)
      return Reflect.apply(direct, this, [
        options.host ? { ...options, host: resolvable(options.host) } : options,
        done,
      ]);
    return connect(options, prototype === https.Agent.prototype, done);
  });
}

const plainFetch = globalThis.fetch;
let agent: unknown;

const proxiedFetch: typeof fetch = (input, init) => {
  // Touching Headers loads Node's own HTTP client, whose default agent is the only way to its class.
  const current = Headers && Reflect.get(globalThis, DISPATCHER);
  if (current?.constructor.name !== 'Agent') return plainFetch(input, init);
  agent ??= new current.constructor({
    connect: (options: Options & { protocol: string }, done: Done) =>
      connect(options, options.protocol === 'https:', done),
  });
  return plainFetch(input, Object.assign({ dispatcher: agent }, init));
};

if ('fetch' in globalThis) globalThis.fetch = proxiedFetch;
