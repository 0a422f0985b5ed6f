// The world outside the sandbox. What it has been asked to do cannot be undone by a checkpoint, so it can tell of a repeat.

import { EventEmitter, once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';

export const STEPS = ['reserve', 'charge', 'ship', 'receipt'] as const;
export type OrderStep = (typeof STEPS)[number];

export interface Shop {
  host: string;
  /** Every request so far, by its step. */
  requests: string[];
  /** Resolves once the step's command is waiting for its answer, which the function sends. */
  heard(step: OrderStep): Promise<() => void>;
}

export async function openShop(): Promise<Shop> {
  const requests: string[] = [];
  const first = new Map<string, ServerResponse>();
  const arrivals = new EventEmitter();
  const server = createServer((request, response) => {
    const step = request.url?.slice(1) ?? '';
    requests.push(step);
    if (first.has(step)) response.end();
    else first.set(step, response);
    arrivals.emit('request');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    host: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    requests,
    async heard(step) {
      while (!first.has(step)) await once(arrivals, 'request');
      return () => void first.get(step)?.end();
    },
  };
}

/** Each step calls the shop, waits until it is answered or cut off, and writes a line. It needs only bash. */
export function orderScript({ host }: Shop): string {
  return String.raw`proxy=${'$'}{http_proxy%/}
exec 3<>"/dev/tcp/127.0.0.1/${'$'}{proxy##*:}" || exit
printf 'POST http://${host}/%s HTTP/1.1\r\nHost: ${host}\r\nContent-Length: 0\r\n\r\n' "$1" >&3
read -r <&3 2>/dev/null
echo "$1" >> /workspace/ledger
[ "$1" = receipt ] && cp /workspace/ledger /mnt/session/outputs/receipt.txt
echo "$1: done"
`;
}
