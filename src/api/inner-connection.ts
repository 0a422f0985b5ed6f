import type { Server } from 'node:http';
import { type Duplex, duplexPair } from 'node:stream';

const serverEnds = new WeakSet<Duplex>();

/** A connection to the server that never leaves its process. To the routes, it comes from `remoteAddress`. */
export function connectWithin(server: Server, remoteAddress: string): Duplex {
  const [near, far] = duplexPair();
  near.once('close', () => far.destroy());
  far.once('close', () => near.destroy());
  serverEnds.add(far);
  const destroySoon = (): void => void far.end(() => far.destroy());
  server.emit('connection', Object.assign(far, { remoteAddress, destroySoon }));
  return near;
}

/** Whether the server made this connection to itself, as a step of a client's request. */
export function isInnerConnection(socket: Duplex): boolean {
  return serverEnds.has(socket);
}
