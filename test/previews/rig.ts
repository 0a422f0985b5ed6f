import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { ROOT } from '../support/server.js';

const APP = readFileSync(new URL('app.mjs', import.meta.url), 'utf8');

/** A session whose sandbox runs the app on the ports 8000 and 8001. */
export async function sessionWithApp(cuttle, sessionParams = {}, address = '127.0.0.1') {
  const bench = await cuttle.workbench({}, sessionParams);
  const command = `node app.mjs 8000 ${address}`;
  const [, started] = await bench.run(
    { name: 'write', input: { file_path: 'app.mjs', content: APP } },
    { name: 'bash', input: { command, run_in_background: true, wait_for: 'listening' } },
  );
  if (!started.text.includes('listening')) throw new Error(started.text);
  return { ...bench, id: bench.conversation.id };
}

export async function linkTo(cuttle, id: string, { port = 8000, headers = {} } = {}) {
  const init = { body: JSON.stringify({ port }), headers };
  const { body } = await cuttle.raw('POST', `/v1/sessions/${id}/preview_links`, init);
  if (!body.url) throw new Error(body.error.message);
  return body.url;
}

/** A request for `url` that goes to `serverUrl`, whatever name it has. */
function send(serverUrl: string, url: string, { headers = {}, ...options } = {}) {
  const { host, pathname, search } = new URL(url);
  return request(serverUrl, { path: pathname + search, headers: { host, ...headers }, ...options });
}

export async function get(serverUrl: string, url: string, { body = undefined, ...options } = {}) {
  const [response]: IncomingMessage[] = await once(send(serverUrl, url, options).end(body), 'response');
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}

/** Follows a link, and makes further requests with the cookie that it set. */
export async function enter(server: { url: string }, link: string) {
  const { origin } = new URL(link);
  const [setCookie] = (await get(server.url, link)).headers['set-cookie'];
  const [cookie] = setCookie.split(';');
  const withCookie = (options) => ({ ...options, headers: { cookie, ...options.headers } });
  return {
    origin,
    cookie,
    setCookie,
    get: (path: string, options = {}) => get(server.url, origin + path, withCookie(options)),
    send: (path: string, options = {}) => send(server.url, origin + path, withCookie(options)).end(),
    /** The connection of a WebSocket, on which the app echoes bytes. */
    async socket() {
      const headers = { connection: 'Upgrade', upgrade: 'websocket', 'sec-websocket-key': 'a', origin };
      const [, socket] = await once(this.send('/socket', { headers }), 'upgrade');
      return socket.on('error', () => {});
    },
  };
}

/** A running `cuttle sessions forward`, and the local ports that it has taken. */
export async function startForward(url: string, key: string, id: string, ...pairs: string[]) {
  const args = [join(ROOT, 'dist/cli.js'), 'sessions', 'forward', id, ...pairs];
  const child = spawn(process.execPath, args, { env: { CUTTLE_URL: url, CUTTLE_API_KEY: key } });
  const forward = { child, stderr: '', ports: [] };
  child.stderr.on('data', (chunk) => {
    forward.stderr += chunk;
  });
  for await (const chunk of child.stdout.iterator({ destroyOnReturn: false })) {
    forward.ports.push(...[...String(chunk).matchAll(/localhost:(\d+)/g)].map(([, port]) => Number(port)));
    if (forward.ports.length === pairs.length) return forward;
  }
  throw new Error(forward.stderr);
}
