import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Linux gives the ports above these to whoever listens on any, as other tests do before a free one has been taken up. */
const [FIRST_PORT, FIRST_EPHEMERAL_PORT] = [20_000, 32_768];

async function holdPort() {
  const server = createServer().listen(randomInt(FIRST_PORT, FIRST_EPHEMERAL_PORT), '127.0.0.1');
  return once(server, 'listening').then(
    () => server,
    (error) => (error.code === 'EADDRINUSE' ? holdPort() : Promise.reject(error)),
  );
}

export async function freePorts(count) {
  const servers = await Promise.all(Array.from({ length: count }, holdPort));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
