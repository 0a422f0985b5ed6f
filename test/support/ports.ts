import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Linux gives the ports above these to whoever listens on any, as other tests do before a free one has been taken up. */
const [FIRST_PORT, FIRST_EPHEMERAL_PORT] = [20_000, 32_768];
const SHARE = (FIRST_EPHEMERAL_PORT - FIRST_PORT) / 8;
/** Each worker goes through a share of its own in order, so a port whose server is down goes to no other. */
const firstOwn = FIRST_PORT + (Number(process.env.VITEST_POOL_ID ?? 0) % 8) * SHARE;
let taken = randomInt(SHARE);

async function holdPort() {
  const server = createServer().listen(firstOwn + (taken++ % SHARE), '127.0.0.1');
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
