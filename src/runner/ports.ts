// The visits that reach a sandbox's ports.

import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { watchPorts } from './listeners.js';
import { PROXY_PORT } from './protocol.js';
import { encodeFrame, FRAME, MAX_LISTED_PORTS, type PortVisit } from './visit-protocol.js';

/** Lets the visit begin. An error before this refuses it. */
interface Admitting {
  accept(): Duplex;
}

export async function connectToPort({ port, silenceMs }: PortVisit, { accept }: Admitting): Promise<void> {
  if (port === PROXY_PORT) throw new Error(`Port ${port} is the sandbox's own proxy.`);
  const socket = await dial('127.0.0.1', port).catch(() => dial('::1', port).catch(() => undefined));
  if (!socket) throw new Error(`Nothing listens on port ${port} in the sandbox.`);
  try {
    const stream = accept();
    socket.setTimeout(silenceMs, () => socket.destroy());
    await Promise.all([pipeline(socket, stream), pipeline(stream, socket)]);
  } finally {
    socket.destroy();
  }
}

export function reportPorts(_request: unknown, { accept }: Admitting): void {
  const stream = accept();
  let reported: string | undefined;
  const stop = watchPorts((ports) => {
    const list = JSON.stringify(ports.slice(0, MAX_LISTED_PORTS));
    if (list !== reported) stream.write(encodeFrame(FRAME.stdout, list));
    reported = list;
  });
  stream.resume().once('close', stop);
}

async function dial(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port, allowHalfOpen: true, noDelay: true }).on('error', () => {});
  await once(socket, 'connect');
  return socket;
}
