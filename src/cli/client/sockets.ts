import { json } from 'node:stream/consumers';
import Anthropic from '@anthropic-ai/sdk';
import { WebSocket } from 'ws';
import { explained, type ServerConnection } from './connection.js';

const KEEPALIVE_MS = 15_000;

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
    const fail = (error: Error): void => reject(explained(error, url, server.isLogin));
    socket.on('error', (cause) => fail(new Anthropic.APIConnectionError({ cause })));
    socket.once('upgrade', (response) => response.socket.setKeepAlive(true, KEEPALIVE_MS));
    socket.once('open', () => {
      socket.pause();
      resolve(socket);
    });
    socket.once('unexpected-response', async (_, response) => {
      const body = await json(response).catch(() => undefined);
      const said = typeof body === 'object' && body ? body : undefined;
      fail(Anthropic.APIError.generate(response.statusCode, said, undefined, new Headers()));
      socket.terminate();
    });
  });
}
