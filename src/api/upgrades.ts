import { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';

export const NODE_LINK_PATH = '/node_link';

export type Upgrade = (request: IncomingMessage, socket: Duplex, head: Buffer) => void;

export function offersWebSocket({ method, headers }: IncomingMessage): boolean {
  return method === 'GET' && headers.upgrade?.toLowerCase() === 'websocket';
}

/** A server that takes upgrades is handed them all. Some HTTP clients offer one with every request, and must be served as usual. */
export class ApiRequest extends IncomingMessage {
  get upgrade(): boolean {
    const isLink = this.url === NODE_LINK_PATH;
    return (
      this.method === 'CONNECT' || (isLink && this.headers.upgrade !== undefined) || offersWebSocket(this)
    );
  }

  set upgrade(_offered: boolean) {}
}
