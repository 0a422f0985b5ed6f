import * as z from 'zod';
import { derived } from '../../../base/remembered.js';
import { type Body, bodyOf } from '../body.js';
import { answerTo, type Exchange, eventsIn } from '../exchange.js';
import { readableJson } from '../json-body.js';
import type { Target } from '../upstream.js';
import type { Protocol } from './protocols.js';

const SEAL = '[DONE]';

const chatBody = z.looseObject({
  messages: z.array(z.looseObject({})),
  tools: z.array(z.looseObject({})).optional(),
});

/** What goes into the body in place of the package's own, and what mends each event of the answer. */
interface Changes {
  tools: object[] | undefined;
  messages: object[] | undefined;
  chunk: Protocol['chunk'];
}

/** The `fetch` that a package is given for one response. So it has Cuttle's key, proxy, limits and errors. */
export class Transport {
  /** Whether the package got as far as a request. If not, it has refused the prompt itself. */
  wasUsed = false;
  /** Whether the stream has ended with Chat Completions' last line. */
  isSealed = false;

  /** `query` is that of the base URL, which the packages have no place for. */
  constructor(
    private readonly request: Omit<Exchange, 'url' | 'body'>,
    private readonly query: URLSearchParams,
    private readonly target: Target,
    private readonly own: Changes,
  ) {}

  readonly fetch: typeof fetch = async (address, init) => {
    this.wasUsed = true;
    const batches = eventsIn(await answerTo(this.exchangeFor(address, init)))[Symbol.asyncIterator]();
    const stream = new ReadableStream<Uint8Array>({
      pull: async (controller) => {
        const next = await batches.next();
        if (next.done) controller.close();
        else controller.enqueue(Buffer.from(next.value.map((data) => this.frame(data)).join('')));
      },
    });
    return new Response(stream, { headers: { 'content-type': 'text/event-stream' } });
  };

  /** What is sent for a request of the package's. */
  exchangeFor(address: unknown, init: RequestInit | undefined): Exchange {
    const url = new URL(String(address));
    for (const [name, value] of this.query) url.searchParams.set(name, value);
    return { ...this.request, url, body: this.bodyFor(String(init?.body)) };
  }

  private bodyFor(written: string): Body {
    const { own, target } = this;
    const json = own.tools ? withTools(written, own.tools, target) : written;
    const needsReasoning = target.quirks.has('alwaysReasoned');
    const chat = (own.messages || needsReasoning) && chatBody.safeParse(JSON.parse(json)).data;
    if (!chat) return [Buffer.from(readableJson(json))];
    const messages = own.messages ?? chat.messages;
    return bodyOf({ ...chat, messages: needsReasoning ? messages.map(withReasoning) : messages });
  }

  private frame(data: string): string {
    this.isSealed ||= data === SEAL;
    const mended = data === SEAL ? data : (this.own.chunk?.(data) ?? data);
    return `data: ${mended.replaceAll('\n', ' ')}\n\n`;
  }
}

/** Only a request with the caller's own settings has tools to replace. Any other need not be parsed. */
function withTools(json: string, tools: object[], { controls }: Target): string {
  return controls
    ? JSON.stringify({ ...JSON.parse(json), tools })
    : `${json.slice(0, -1)},"tools":${JSON.stringify(tools)}}`;
}

/** DeepSeek's package fills the field in only for the names that it knows, and no other package does. */
const withReasoning = derived((message: object): object => {
  const { role, reasoning_content, reasoning, reasoning_details }: Record<string, unknown> = { ...message };
  const lacksIt = role === 'assistant' && reasoning_content == null && !reasoning && !reasoning_details;
  return lacksIt ? { ...message, reasoning_content: ' ' } : message;
});
