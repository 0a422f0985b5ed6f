// What a link runs over: lines on a socket between nodes, or a WebSocket to a `cuttle worker`.

import type { Socket } from 'node:net';
import type { WebSocket } from 'ws';

export const MAX_WEBSOCKET_MESSAGE_BYTES = 40 * 1024 * 1024;
/** The code that closes a WebSocket which is not to be opened again. */
const DISMISSED = 4000;

/** Carries whole messages, in order. */
export interface Channel {
  listen(onMessage: (text: string) => void, onClose: (dismissal?: string) => void): void;
  isOpen(): boolean;
  /** A count that rises with whatever arrives, be it only part of a message. */
  received(): number;
  send(text: string): void;
  ping(): void;
  /** Closes at once. */
  cut(): void;
  /** Closes once all that was sent has left. */
  end(dismissal?: string): void;
}

/** One message a line, on a socket that is already private. An empty line is a ping. It carries no dismissal. */
export function lineChannel(socket: Socket): Channel {
  let [received, partial] = [0, ''];
  /** All that one turn of the event loop sends goes in one packet. */
  const send = (text: string): void => {
    if (!socket.writable) return;
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    socket.write(`${text}\n`);
  };
  return {
    listen(onMessage, onClose) {
      socket.setNoDelay().setEncoding('utf8');
      socket.on('error', () => {}).once('end', () => socket.destroy());
      socket.once('close', () => onClose());
      socket.on('data', (chunk: string) => {
        received += chunk.length;
        const lines = chunk.split('\n');
        lines[0] = partial + lines[0];
        partial = lines.pop() ?? '';
        for (const line of lines) if (line !== '') onMessage(line);
      });
    },
    isOpen: () => !socket.destroyed,
    received: () => received,
    send,
    ping: () => send(''),
    cut: () => socket.destroy(),
    end: () => socket.destroySoon(),
  };
}

/** `wire` is the socket beneath. A dismissal may be at most 123 bytes. */
export function webSocketChannel(socket: WebSocket, wire: Socket): Channel {
  return {
    listen(onMessage, onClose) {
      socket.on('error', () => socket.terminate()).on('message', (data) => onMessage(data.toString()));
      socket.once('close', (code, reason) => onClose(code === DISMISSED ? reason.toString() : undefined));
    },
    isOpen: () => socket.readyState === socket.OPEN,
    received: () => wire.bytesRead,
    send(text) {
      if (Buffer.byteLength(text) > MAX_WEBSOCKET_MESSAGE_BYTES)
        throw new Error('A message may hold at most 40 MB.');
      socket.send(text);
    },
    ping: () => socket.ping(),
    cut: () => socket.terminate(),
    end: (dismissal) => socket.close(dismissal === undefined ? undefined : DISMISSED, dismissal),
  };
}
