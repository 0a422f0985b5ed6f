// Servers for Cuttle to reach. They are on loopback, at addresses that a sandbox does not take for its own.

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, readFileSync } from 'node:fs';
import * as http from 'node:http';
import * as https from 'node:https';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** The operator allows the first two, and not the last. */
export const HOST = '127.0.0.2';
export const OTHER_HOST = '127.0.0.3';
export const UNLISTED_HOST = '127.0.0.4';

const folder = mkdtempSync(join(process.env.CUTTLE_TEST_SCRATCH, 'tls-'));
chmodSync(folder, 0o755);

function certify(name: string, ...options: string[]) {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', `${name}.key`];
  const args = ['req', '-x509', '-subj', `/CN=Test ${name}`, ...key, '-out', `${name}.pem`, ...options];
  execFileSync('openssl', args, { cwd: folder, stdio: 'pipe' });
  return { key: readFileSync(join(folder, `${name}.key`)), cert: readFileSync(join(folder, `${name}.pem`)) };
}

const names = `subjectAltName=${[HOST, OTHER_HOST, UNLISTED_HOST].map((host) => `IP:${host}`)},DNS:git.test,DNS:objects.test`;
const leaf = ['-addext', names, '-addext', 'basicConstraints=CA:false'];
certify('authority');
const CERTIFICATES = {
  trusted: certify('trusted', ...leaf, '-CA', 'authority.pem', '-CAkey', 'authority.key'),
  untrusted: certify('untrusted', ...leaf),
};

/** The environment of a server whose operator allows these hosts, and trusts their authority. */
export const REACHING = {
  CUTTLE_ALLOW_PRIVATE_HOSTS: `${HOST},${OTHER_HOST}`,
  NODE_EXTRA_CA_CERTS: join(folder, 'authority.pem'),
};

/** The same, where the first two also have names. */
export const REACHING_BY_NAME = {
  ...REACHING,
  CUTTLE_ALLOW_PRIVATE_HOSTS: `${REACHING.CUTTLE_ALLOW_PRIVATE_HOSTS},git.test,objects.test`,
  NODE_OPTIONS: `--require ${join(import.meta.dirname, 'named-hosts.cjs')}`,
};

export interface Received {
  method: string;
  url: string;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
}

interface UpstreamOptions {
  host?: string;
  port?: number;
  /** `false` is plain HTTP. */
  tls?: keyof typeof CERTIFICATES | false;
}

/** A server that lasts for one test. By default it speaks HTTPS. */
export async function listen(
  handler: http.RequestListener,
  { host = HOST, port = 0, tls = 'trusted' }: UpstreamOptions = {},
) {
  const server = tls ? https.createServer(CERTIFICATES[tls], handler) : http.createServer(handler);
  // Otherwise it could close an idle connection just as a client that was held up uses it again.
  server.keepAliveTimeout = 0;
  await once(server.listen(port, host), 'listening');
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  return { url: `${tls ? 'https' : 'http'}://${host}:${server.address().port}`, server, close };
}

/** The same, keeping what it receives. `answer` gives the body, or writes the response itself. */
export async function upstream(
  answer: (request: Received, response: http.ServerResponse) => unknown = () => 'ok',
  options: UpstreamOptions = {},
) {
  const received: Received[] = [];
  const listener = await listen(async (request, response) => {
    const { method, url, headers } = request;
    const whole = { method, url, headers, body: await buffer(request).catch(() => Buffer.alloc(0)) };
    received.push(whole);
    const body = await answer(whole, response);
    if (typeof body === 'string' || Buffer.isBuffer(body)) response.end(body);
  }, options);
  return { ...listener, received };
}
