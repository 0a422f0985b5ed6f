import { json } from 'node:stream/consumers';
import { WebSocket } from 'ws';
import * as z from 'zod';
import type { ServerConnection } from './connection.js';

const refusal = z.object({ error: z.object({ message: z.string() }) });

/** A WebSocket to a route of the API. It is paused, so that no message comes before its listener. */
export async function openSocket(
  { client, locate, ...server }: ServerConnection,
  path: string,
): Promise<WebSocket> {
  const url = locate ? (await locate())?.url : server.url;
  if (!url) throw new Error('The server has stopped.');
  const socket = new WebSocket(url + path, {
    headers: { authorization: `Bearer ${client.apiKey}` },
    perMessageDeflate: false,
  });
  return new Promise((resolve, reject) => {
    socket.on('error', reject).once('open', () => {
      socket.pause();
      resolve(socket);
    });
    socket.once('unexpected-response', async (_, response) => {
      const said = refusal.safeParse(await json(response).catch(() => {})).data?.error.message;
      reject(new Error(said ?? `${url} answered ${response.statusCode}.`));
      socket.terminate();
    });
  });
}
