// What the tests of previews run in a sandbox: `node app.mjs PORT [ADDRESS]`. The next port echoes bytes.

import { createHash } from 'node:crypto';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';

const [port, address = '127.0.0.1'] = [Number(process.argv[2]), process.argv[3]];
const seen = [];
let held;

const routes = {
  '/seen': (_, response) => response.end(JSON.stringify(seen)),
  '/digest': async (request, response) => {
    const hash = createHash('sha256');
    for await (const chunk of request) hash.update(chunk);
    response.end(hash.digest('hex'));
  },
  '/large': (_, response) => response.end(Buffer.alloc(8 * 2 ** 20, 'x')),
  '/hold': (_, response) => {
    held = response;
    response.write('first');
  },
  '/release': (_, response) => {
    held.end('last');
    response.end();
  },
  '/headers': (_, response, query) => response.writeHead(302, JSON.parse(query.get('json'))).end(),
  '/nonsense': (request) => request.socket.end('This is not HTTP.'),
  '/worker.js': (_, response) => response.writeHead(200, { 'content-type': 'text/javascript' }).end(';'),
  '/quit': () => process.exit(),
};

createServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://app');
  seen.push({ url: request.url, headers: request.headers, from: request.socket.remotePort });
  if (routes[pathname]) routes[pathname](request, response, searchParams);
  else response.writeHead(200, { 'content-type': 'text/html' }).end(`<h1>The app on ${port}</h1>`);
})
  .on('upgrade', (request, socket) => {
    seen.push({ url: request.url, headers: request.headers });
    const key = `${request.headers['sec-websocket-key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`;
    const accept = createHash('sha1').update(key).digest('base64');
    socket.write(
      `HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: ${accept}\r\n\r\n`,
    );
    socket.on('error', () => {}).pipe(socket);
  })
  .listen(port, address, () =>
    createTcpServer({ allowHalfOpen: true, noDelay: true }, (socket) =>
      socket.on('error', () => {}).pipe(socket),
    ).listen(port + 1, address, () => console.log('listening')),
  );
