import { addAbortListener } from 'node:events';
import type { Socket } from 'node:net';
import { TokenError } from '../proxies/session-tokens.js';
import { fromJson } from '../store/schema.js';
import { messageOf } from '../wire/errors.js';
import {
  type Answering,
  type Asker,
  type Asking,
  ElsewhereError,
  type Handler,
  type Handlers,
  LinkLostError,
  type Methods,
  type Name,
} from './methods.js';

const PINGS_BEFORE_GIVING_UP = 5;
const ERRORS = { elsewhere: ElsewhereError, token: TokenError, other: Error };

/** `id` numbers a request of the asker's. One that has no `id` gets no answer. */
type Message<Data> =
  | { type: 'ask'; id?: number; name: Name; data: Data }
  | { type: 'report' | 'confirm' | 'answer'; id: number; data: Data }
  | { type: 'confirmed' | 'cancel'; id: number }
  | { type: 'error'; id: number; kind: keyof typeof ERRORS; message: string }
  | { type: 'ping' };

/** Both ends are nodes of one protocol, so what arrives is what its method says. */
type Received = Message<never>;

interface Question {
  onStep(step: never): unknown;
  resolve(output: never): void;
  reject(error: unknown): void;
}

/** Requests and answers, both ways, as lines of JSON on a socket that is already private. */
export class Link implements Asker {
  readonly closed: Promise<void>;
  private readonly asked = new Map<number, Question>();
  private readonly answering = new Map<number, { cancelled: AbortController; confirmed?(): void }>();
  private questions = 0;

  constructor(
    private readonly socket: Socket,
    private readonly handlers: Handlers,
    silenceMs: number,
  ) {
    // Counting pings, not seconds, keeps a pause of this process from being blamed on the other.
    let silent = 0;
    const pinging = setInterval(
      () => (++silent > PINGS_BEFORE_GIVING_UP ? this.close() : this.send({ type: 'ping' })),
      silenceMs / PINGS_BEFORE_GIVING_UP,
    );
    let partial = '';
    socket
      .setNoDelay()
      .setEncoding('utf8')
      .on('error', () => {});
    socket.on('data', (chunk: string) => {
      silent = 0;
      const lines = chunk.split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? '';
      for (const line of lines) this.receive(fromJson<Received>(line));
    });
    this.closed = new Promise((resolve) => {
      socket
        .once('end', () => this.close())
        .once('close', () => {
          clearInterval(pinging);
          const lost = new LinkLostError('The link to another node was lost.');
          for (const { reject } of this.asked.values()) reject(lost);
          for (const { cancelled } of this.answering.values()) cancelled.abort(lost);
          resolve();
        });
    });
  }

  async ask<N extends Name>(
    name: N,
    data: Methods[N]['input'],
    { signal, onStep = () => {} }: Asking<N> = {},
  ): Promise<Methods[N]['output']> {
    signal?.throwIfAborted();
    if (this.socket.destroyed) throw new ElsewhereError('The link to that node is closed.');
    const id = ++this.questions;
    const answer = new Promise<Methods[N]['output']>((resolve, reject) =>
      this.asked.set(id, { onStep, resolve, reject }),
    );
    const watching = signal && addAbortListener(signal, () => this.giveUp(id, signal.reason));
    this.send({ type: 'ask', id, name, data });
    return answer.finally(() => {
      this.asked.delete(id);
      watching?.[Symbol.dispose]();
    });
  }

  tell<N extends Name>(name: N, data: Methods[N]['input']): void {
    this.send({ type: 'ask', name, data });
  }

  close(): void {
    this.socket.destroy();
  }

  /** Closes once all that was sent has left. */
  end(): void {
    this.socket.destroySoon();
  }

  private giveUp(id: number, reason: unknown): void {
    this.send({ type: 'cancel', id });
    this.asked.get(id)?.reject(reason);
  }

  private receive(message: Received): void {
    if (message.type === 'ping') return;
    if (message.type === 'ask') return void this.answer(message.name, message.data, message.id);
    const { id } = message;
    const question = this.asked.get(id);
    if (message.type === 'answer') question?.resolve(message.data);
    else if (message.type === 'error') question?.reject(new ERRORS[message.kind](message.message));
    else if (message.type === 'report') question?.onStep(message.data);
    else if (message.type === 'confirmed') this.answering.get(id)?.confirmed?.();
    else if (message.type === 'cancel')
      this.answering.get(id)?.cancelled.abort(new LinkLostError('The asker gave up.'));
    else if (message.type === 'confirm' && question) {
      Promise.resolve(question.onStep(message.data)).then(
        () => this.send({ type: 'confirmed', id }),
        (error: unknown) => this.giveUp(id, error),
      );
    }
  }

  private async answer<N extends Name>(name: N, input: Methods[N]['input'], id = 0): Promise<void> {
    const work: { cancelled: AbortController; confirmed?(): void } = { cancelled: new AbortController() };
    const { signal } = work.cancelled;
    const answering: Answering<N> = {
      asker: this,
      signal,
      report: (data) => this.send({ type: 'report', id, data }),
      confirm: (data) =>
        new Promise((resolve, reject) => {
          work.confirmed = resolve;
          addAbortListener(signal, () => reject(signal.reason));
          this.send({ type: 'confirm', id, data });
        }),
    };
    if (id) this.answering.set(id, work);
    try {
      const data = await handlerOf(this.handlers, name)(input, answering);
      if (id) this.send({ type: 'answer', id, data });
    } catch (error) {
      const kind =
        error instanceof ElsewhereError ? 'elsewhere' : error instanceof TokenError ? 'token' : 'other';
      if (id) this.send({ type: 'error', id, kind, message: messageOf(error) });
    } finally {
      this.answering.delete(id);
    }
  }

  /** All that one turn of the event loop sends goes in one packet. */
  private send(message: Message<unknown>): void {
    const { socket } = this;
    if (!socket.writable) return;
    if (socket.writableCorked === 0) {
      socket.cork();
      process.nextTick(() => socket.uncork());
    }
    socket.write(`${JSON.stringify(message)}\n`);
  }
}

export function handlerOf<N extends Name>(handlers: Handlers, name: N): Handler<N> {
  const handler: Handler<N> | undefined = handlers[name];
  if (!handler) throw new ElsewhereError(`This node does not serve ${name}.`);
  return handler;
}
