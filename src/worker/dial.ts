import type { IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import * as z from 'zod';
import { LINK_PATH, type LinkToServer, linkToServer } from '../hands/workers/protocol.js';
import { MAX_WEBSOCKET_MESSAGE_BYTES, webSocketChannel } from '../net/link-channels.js';
import { Outbound } from '../net/outbound.js';

/** Dialling again would not help. */
export class TurnedAwayError extends Error {}

const envelope = z.object({ type: z.literal('error'), error: z.object({ message: z.string() }) });
const { agents } = new Outbound('any');

export function dial(server: URL, key: string, silenceMs: number): Promise<LinkToServer> {
  const url = new URL(server.pathname.replace(/\/+$/, '') + LINK_PATH, server);
  const socket = new WebSocket(url, {
    agent: agents[url.protocol === 'https:' ? 'https:' : 'http:'],
    headers: { authorization: `Bearer ${key}` },
    handshakeTimeout: silenceMs,
    maxPayload: MAX_WEBSOCKET_MESSAGE_BYTES,
    perMessageDeflate: false,
  });
  return new Promise((resolve, reject) => {
    socket.on('error', reject);
    socket.once('upgrade', ({ socket: wire }) =>
      socket.once('open', () => resolve(linkToServer(webSocketChannel(socket, wire), silenceMs))),
    );
    socket.once('unexpected-response', async (_, response) => {
      reject(await refusalIn(response, server));
      socket.terminate();
    });
  });
}

/** Only Cuttle's own refusal is final. A proxy may answer anything while the server behind it restarts. */
async function refusalIn(response: IncomingMessage, { origin }: URL): Promise<Error> {
  const { statusCode = 0 } = response;
  const message = envelope.safeParse(await json(response).catch(() => {})).data?.error.message;
  if (message === undefined || statusCode >= 429)
    return new Error(
      `It answered ${statusCode}. ${message ?? 'Is CUTTLE_URL the address of a Cuttle server?'}`,
    );
  const advice = statusCode === 401 ? ' Set CUTTLE_ENVIRONMENT_KEY to one that works.' : '';
  return new TurnedAwayError(`${origin} refused this worker. ${message}${advice}`);
}
