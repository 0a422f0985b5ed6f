// A stream of bytes, both ways, that lasts as long as one request on a link. Each end sends only a window's worth
// beyond what the other has read, so a slow reader holds back its own stream and no other.

import { addAbortListener } from 'node:events';
import { addAbortSignal, Duplex } from 'node:stream';
import * as z from 'zod';
import { splice } from '../base/splice.js';
import type { Answering, AskOptions } from './link.js';

const WINDOW_BYTES = 1024 * 1024;
const PIECE_BYTES = 64 * 1024;

const streamStep = z.discriminatedUnion('type', [
  z.object({ type: z.literal(['opened', 'end']) }),
  z.object({ type: z.literal('bytes'), base64: z.string() }),
  z.object({ type: z.literal('read'), count: z.int().min(1) }),
]);
export type StreamStep = z.output<typeof streamStep>;

/** Makes a request whose handler calls `carryStream`. Gives nothing if that had no stream. `signal` ends only the wait. */
export function openStream(
  ask: (options: AskOptions<unknown>) => Promise<unknown>,
  signal: AbortSignal,
): Promise<Duplex | undefined> {
  return new Promise((resolve, reject) => {
    const request = new AbortController();
    const waiting = addAbortListener(signal, () => request.abort(signal.reason));
    let send: (step: StreamStep) => void = () => {};
    const near = new StreamEnd((step) => send(step));
    near.once('opened', () => {
      waiting[Symbol.dispose]();
      resolve(near);
    });
    // After a clean end, the other side may still have bytes to deliver.
    near.once('close', () => (near.readableEnded && near.writableFinished) || request.abort());
    const onAsked = (sendInput: typeof send): void => {
      send = sendInput;
    };
    ask({ signal: request.signal, onAsked, onStep: (step) => near.receive(step) })
      .then(
        () => {
          resolve(undefined);
          if (!near.hasHeardEnd) near.destroy();
        },
        (error: Error) => {
          reject(error);
          near.destroy(error);
        },
      )
      .finally(() => waiting[Symbol.dispose]());
  });
}

/** Answers such a request. */
export async function carryStream(
  stream: Duplex | undefined,
  { report, listen, signal }: Pick<Answering<object, StreamStep>, 'report' | 'listen' | 'signal'>,
): Promise<undefined> {
  if (!stream) return;
  const near = addAbortSignal(signal, new StreamEnd(report));
  listen((step) => near.receive(step));
  report({ type: 'opened' });
  await splice(near, stream);
}

class StreamEnd extends Duplex {
  hasHeardEnd = false;
  /** How much more it may send, and how much it has received and not yet made room for. */
  private room = WINDOW_BYTES;
  private held = 0;
  private unsent: { bytes: Buffer; done(): void } | undefined;

  constructor(private readonly send: (step: StreamStep) => void) {
    super();
    // Its user hears of errors. One can also come before it has a user.
    this.on('error', () => {});
  }

  receive(given: unknown): void {
    const step = streamStep.safeParse(given).data;
    if (step?.type === 'opened') this.emit('opened');
    else if (step?.type === 'bytes') this.admit(Buffer.from(step.base64, 'base64'));
    else if (step?.type === 'end') {
      this.hasHeardEnd = true;
      this.push(null);
    } else if (step?.type === 'read' && this.room + step.count <= WINDOW_BYTES) {
      this.room += step.count;
      this.flush();
    } else this.destroy(new Error('The other end of the link broke the rules of a stream.'));
  }

  override _write(bytes: Buffer, _encoding: string, done: () => void): void {
    this.unsent = { bytes, done };
    this.flush();
  }

  override _final(done: () => void): void {
    this.send({ type: 'end' });
    done();
  }

  override _read(): void {
    if (this.held < WINDOW_BYTES / 4) return;
    const count = this.held;
    this.held = 0;
    this.send({ type: 'read', count });
  }

  private admit(bytes: Buffer): void {
    this.held += bytes.length;
    if (this.held > WINDOW_BYTES) this.destroy(new Error('The other end of the link sent too much at once.'));
    else this.push(bytes);
  }

  private flush(): void {
    while (this.unsent && this.room > 0) {
      const { bytes, done } = this.unsent;
      const length = Math.min(bytes.length, this.room, PIECE_BYTES);
      this.room -= length;
      const isLast = length === bytes.length;
      this.unsent = isLast ? undefined : { bytes: bytes.subarray(length), done };
      this.send({ type: 'bytes', base64: bytes.toString('base64', 0, length) });
      if (isLast) done();
    }
  }
}
