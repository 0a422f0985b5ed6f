// Requests and answers, both ways, between two nodes or between a server and a `cuttle worker`.

import { addAbortListener } from 'node:events';
import * as z from 'zod';
import { messageOf } from '../wire/errors.js';
import { describeIssues } from '../wire/parse.js';
import type { Channel } from './link-channels.js';

const PINGS_BEFORE_GIVING_UP = 6;
/** The id of a request that wants no answer. */
const UNANSWERED = 0;
/** The error for a request that has no handler, as one that is newer than the other end has not. */
export const UNEXPECTED_REQUEST = 'That request is not expected now.';

/** One kind of request. A `step` is told to the asker before the result. */
export interface Method<Params, Result = undefined, Step = never> {
  params: Params;
  result: Result;
  step: Step;
}

type Methods<Of> = Record<keyof Of, Method<unknown, unknown, unknown>>;
type NameIn<Of> = keyof Of & string;

type Schemas<Of extends Methods<Of>> = {
  [Name in keyof Of]: { params: z.ZodType<Of[Name]['params']>; result: z.ZodType<Of[Name]['result']> };
};

/** The methods that a table of schemas describes. `Steps` has the steps of those that report any. */
export type MethodsOf<
  Table extends Record<keyof Table, { params: z.ZodType; result: z.ZodType }>,
  Steps = object,
> = {
  [Name in keyof Table]: Method<
    z.output<Table[Name]['params']>,
    z.output<Table[Name]['result']>,
    Name extends keyof Steps ? Steps[Name] : never
  >;
};

export interface AskOptions<Step> {
  signal?: AbortSignal;
  onStep?(step: Step): unknown;
  /** Is given the way to send more to the request's handler, which must have said that it will `listen`. */
  onAsked?(sendInput: (input: unknown) => void): void;
}

/** The end that asked, for as long as its link lasts. */
export interface Asker<Theirs extends Methods<Theirs>> {
  closed: Promise<unknown>;
  tell<Name extends NameIn<Theirs>>(method: Name, params: Theirs[Name]['params']): void;
}

export interface Answering<Theirs extends Methods<Theirs>, Step> {
  asker: Asker<Theirs>;
  /** Aborts if the asker gives up, or is gone. */
  signal: AbortSignal;
  report(step: Step): void;
  /** As `report`, and resolves once the asker has dealt with it. */
  confirm(step: Step): Promise<void>;
  /** Hears what the asker sends from now on, unchecked. */
  listen(onInput: (input: unknown) => void): void;
}

export type LinkHandlers<Ours extends Methods<Ours>, Theirs extends Methods<Theirs>> = {
  [Name in keyof Ours]?: (
    params: Ours[Name]['params'],
    answering: Answering<Theirs, Ours[Name]['step']>,
  ) => Ours[Name]['result'] | Promise<Ours[Name]['result']>;
};

interface LinkOptions<Ours extends Methods<Ours>, Theirs extends Methods<Theirs>> {
  /** The link is cut if the other end is silent for this long. */
  silenceMs: number;
  /** What arrives is parsed with these. Only an end that holds the cluster's key is `trusted` to send what its methods say. */
  schemas: { ours: Schemas<Ours>; theirs: Schemas<Theirs> } | 'trusted';
  handlers?: LinkHandlers<Ours, Theirs>;
  /** The error for a request that has no handler. */
  unserved?(method: string): Error;
  /** Errors that keep their class across the link. */
  errors?: Record<string, new (message: string) => Error>;
}

/** Its type is its method's, once that method's schema has passed it. */
const payload = z.custom<never>();

/** An `id` numbers a request of the asker's. The first version of `cuttle worker` knows only the first three. */
const message = z.discriminatedUnion('type', [
  z.object({ type: z.literal('request'), id: z.int(), method: z.string(), params: payload }),
  z.object({ type: z.literal('result'), id: z.int(), result: payload.optional() }),
  z.object({ type: z.literal('error'), id: z.int(), message: z.string(), kind: z.string().optional() }),
  z.object({ type: z.literal(['report', 'confirm', 'input']), id: z.int(), step: payload }),
  z.object({ type: z.literal(['confirmed', 'cancel']), id: z.int() }),
]);
type Message = z.output<typeof message>;
type Outgoing<Each = Message> = {
  [Field in keyof Each]: Field extends 'params' | 'result' | 'step' ? unknown : Each[Field];
};

interface Question {
  onStep(step: never): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

interface Work {
  cancelled: AbortController;
  confirmed?(): void;
  onInput?(input: unknown): void;
}

/** The request may or may not have had its effect. */
export class LinkLostError extends Error {}

/** One end of a link. It answers the methods `Ours`, and asks the methods `Theirs`. */
export class Link<Ours extends Methods<Ours>, Theirs extends Methods<Theirs>> implements Asker<Theirs> {
  /** Resolves when the link is gone: with the reason, if the other end dismissed this one. */
  readonly closed: Promise<string | undefined>;
  private readonly handlers: LinkHandlers<Ours, Theirs>;
  private readonly asked = new Map<number, Question>();
  private readonly answering = new Map<number, Work>();
  private questions = 0;

  constructor(
    private readonly channel: Channel,
    private readonly options: LinkOptions<Ours, Theirs>,
  ) {
    this.handlers = options.handlers ?? {};
    // Counting pings, not seconds, keeps a pause of this process from being blamed on the other.
    // Any byte is a sign of life, since a ping can be stuck behind a large message.
    let [heard, silent] = [0, 0];
    const pinging = setInterval(() => {
      silent = channel.received() === heard ? silent + 1 : 0;
      heard = channel.received();
      if (silent >= PINGS_BEFORE_GIVING_UP) channel.cut();
      else channel.ping();
    }, options.silenceMs / PINGS_BEFORE_GIVING_UP);

    this.closed = new Promise((resolve) =>
      channel.listen(
        (text) => this.receive(text),
        (dismissal) => {
          clearInterval(pinging);
          const lost = new LinkLostError('The link was lost.');
          for (const { reject } of this.asked.values()) reject(lost);
          for (const { cancelled } of this.answering.values()) cancelled.abort(lost);
          resolve(dismissal);
        },
      ),
    );
  }

  get isOpen(): boolean {
    return this.channel.isOpen();
  }

  handle<Name extends NameIn<Ours>>(method: Name, handler: LinkHandlers<Ours, Theirs>[Name]): void {
    this.handlers[method] = handler;
  }

  async ask<Name extends NameIn<Theirs>>(
    method: Name,
    params: Theirs[Name]['params'],
    { signal, onStep = () => {}, onAsked }: AskOptions<Theirs[Name]['step']> = {},
  ): Promise<Theirs[Name]['result']> {
    signal?.throwIfAborted();
    if (!this.isOpen) throw new LinkLostError('The link was lost.');
    const id = ++this.questions;
    const watching = signal && addAbortListener(signal, () => this.giveUp(id, signal.reason));
    const result = await new Promise((resolve, reject) => {
      this.asked.set(id, { onStep, resolve, reject });
      this.send({ type: 'request', id, method, params });
      onAsked?.((step) => this.send({ type: 'input', id, step }));
    }).finally(() => {
      this.asked.delete(id);
      watching?.[Symbol.dispose]();
    });
    const { schemas } = this.options;
    return read(schemas === 'trusted' ? payload : schemas.theirs[method].result, result);
  }

  tell<Name extends NameIn<Theirs>>(method: Name, params: Theirs[Name]['params']): void {
    this.send({ type: 'request', id: UNANSWERED, method, params });
  }

  cut(): void {
    this.channel.cut();
  }

  /** Closes once all that was sent has left. */
  end(): void {
    this.channel.end();
  }

  /** As `end`, and tells the other end not to come back. */
  dismiss(reason: string): void {
    this.channel.end(reason);
  }

  private giveUp(id: number, reason: unknown): void {
    this.send({ type: 'cancel', id });
    this.asked.get(id)?.reject(reason);
  }

  private receive(text: string): void {
    let received: Message;
    try {
      received = message.parse(JSON.parse(text));
    } catch {
      this.cut();
      return;
    }
    if (received.type === 'request') return void this.answer(received.method, received.params, received.id);
    const { id } = received;
    const [question, work] = [this.asked.get(id), this.answering.get(id)];
    if (received.type === 'result') question?.resolve(received.result);
    else if (received.type === 'error') question?.reject(this.errorOf(received.kind, received.message));
    else if (received.type === 'report') question?.onStep(received.step);
    else if (received.type === 'input') work?.onInput?.(received.step);
    else if (received.type === 'confirmed') work?.confirmed?.();
    else if (received.type === 'cancel') work?.cancelled.abort(new LinkLostError('The asker gave up.'));
    else if (received.type === 'confirm' && question) {
      Promise.resolve(question.onStep(received.step)).then(
        () => this.send({ type: 'confirmed', id }),
        (error: unknown) => this.giveUp(id, error),
      );
    }
  }

  private async answer(method: string, params: unknown, id: number): Promise<void> {
    const work: Work = { cancelled: new AbortController() };
    const { signal } = work.cancelled;
    const reply = (outgoing: Outgoing): void => {
      if (id !== UNANSWERED) this.send(outgoing);
    };
    const answering: Answering<Theirs, unknown> = {
      asker: this,
      signal,
      report: (step) => reply({ type: 'report', id, step }),
      listen(onInput) {
        work.onInput = onInput;
      },
      confirm: (step) =>
        new Promise((resolve, reject) => {
          work.confirmed = resolve;
          addAbortListener(signal, () => reject(signal.reason));
          reply({ type: 'confirm', id, step });
        }),
    };
    if (id !== UNANSWERED) this.answering.set(id, work);
    try {
      const result = await this.dispatch(method, params, answering);
      reply({ type: 'result', id, result });
    } catch (error) {
      const kind = Object.entries(this.options.errors ?? {}).find(([, Kind]) => error instanceof Kind)?.[0];
      reply({ type: 'error', id, kind, message: this.bounded(messageOf(error)) });
    } finally {
      this.answering.delete(id);
    }
  }

  private dispatch(method: string, params: unknown, answering: Answering<Theirs, unknown>): unknown {
    const { schemas, unserved = () => new Error(UNEXPECTED_REQUEST) } = this.options;
    if (!this.serves(method)) throw unserved(method);
    const parsed = read(schemas === 'trusted' ? payload : schemas.ours[method].params, params);
    return this.handlers[method]?.(parsed, answering);
  }

  private serves(method: string): method is NameIn<Ours> {
    return Object.hasOwn(this.handlers, method);
  }

  private errorOf(kind: string | undefined, text: string): Error {
    const Kind = Object.entries(this.options.errors ?? {}).find(([name]) => name === kind)?.[1] ?? Error;
    return new Kind(this.bounded(text));
  }

  private bounded(message: string): string {
    return this.options.schemas === 'trusted' ? message : brief(message);
  }

  private send(outgoing: Outgoing): void {
    this.channel.send(JSON.stringify(outgoing));
  }
}

function read<Value>(schema: z.ZodType<Value>, value: unknown): Value {
  const result = schema.safeParse(value);
  if (!result.success) throw new Error(`The message is not valid: ${brief(describeIssues(result.error))}`);
  return result.data;
}

function brief(text: string): string {
  return text.slice(0, 1000).toWellFormed();
}
