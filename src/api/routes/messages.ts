import type { ServerResponse } from 'node:http';
import type { FastifyReply } from 'fastify';
import { toApiError } from '../../model/messages/errors.js';
import { countParams, type ModelCall, messageParams, toModelCall } from '../../model/messages/request.js';
import { framesOf, type MessageEvent, MessageEvents } from '../../model/messages/response.js';
import { ModelError } from '../../model/model.js';
import type { Messages, Spender } from '../../services/messages/messages.js';
import { type ErrorEnvelope, invalid } from '../../wire/errors.js';
import { newId } from '../../wire/ids.js';
import { refusalOf } from '../errors.js';
import { type ApiRoute, route } from '../route.js';
import type { SentEvents } from '../sent.js';
import { beginStream, type EventStreams, PING_INTERVAL_MS } from '../sse.js';

export interface MessageServices {
  messages: Messages;
}

export function messageRoutes({ messages }: MessageServices, streams: EventStreams): ApiRoute[] {
  return [
    route(
      'POST /v1/messages',
      { body: messageParams },
      async ({ workspaceId, payer, receipt, body, header, reply }) => {
        const spender = { workspaceId, payer, receipt, id: newId('msg') };
        const call = toModelCall(body, header('anthropic-beta'));
        streams.endWithAccess(reply, () => reply.raw.destroy());
        if (body.stream) return stream(messages, spender, call, reply);
        return messages.create(spender, call, { signal: hangUpOf(reply) }).catch(refuser(call, reply));
      },
    ),
    route('POST /v1/messages/count_tokens', { body: countParams }, async ({ body, header, reply }) => {
      const call = toModelCall(body, header('anthropic-beta'));
      const { tokens, isEstimate } = await messages.count(call, hangUpOf(reply)).catch(refuser(call, reply));
      reply.header('cuttle-token-count', isEstimate ? 'estimate' : 'provider');
      return { input_tokens: tokens };
    }),
  ];
}

/** The headers wait for the first event or ping, so that a provider's refusal still has its status. */
async function stream(
  messages: Messages,
  spender: Spender,
  call: ModelCall,
  reply: FastifyReply,
): Promise<SentEvents<MessageEvent | ErrorEnvelope>> {
  if (spender.receipt)
    throw invalid('Idempotency-Key: A stream cannot be repeated. Leave out the key, or set stream to false.');
  const events = new MessageEvents(spender.id, call.model.id);
  const signal = hangUpOf(reply);
  let response: ServerResponse | undefined;
  const send = (some: { type: string }[]): void => {
    if (some.length === 0 || signal.aborted) return;
    response ??= beginStream(reply);
    response.write(framesOf(some));
  };
  const pinging = setInterval(() => send([{ type: 'ping' }]), PING_INTERVAL_MS);
  try {
    const whole = await messages
      .respond(spender, call, {
        signal,
        onSpent: (spent) => send(events.spent(spent)),
        onBlock: (event) => send(events.block(event)),
      })
      .catch(refuser(call, reply));
    send(events.finish(whole));
  } catch (error) {
    if (!response) throw error;
    send([refusalOf(error, reply.request).envelope(reply.request.id)]);
  } finally {
    clearInterval(pinging);
    response?.end();
  }
}

function hangUpOf({ raw }: FastifyReply): AbortSignal {
  const controller = new AbortController();
  const hangUp = (): void => {
    if (!raw.writableEnded) controller.abort(invalid('The client hung up.'));
  };
  if (raw.destroyed) hangUp();
  raw.once('close', hangUp);
  return controller.signal;
}

/** Throws a model's failure as the API's error, with headers that tell the SDKs whether and when to try again. */
function refuser({ model }: ModelCall, reply: FastifyReply): (error: unknown) => never {
  return (error) => {
    if (!(error instanceof ModelError)) throw error;
    const { failure, summary, transient, retryAfterMs } = error;
    reply.log.warn({ model: model.id, failure, reason: summary }, 'a call to the Messages API failed');
    reply.header('x-should-retry', String(transient));
    if (retryAfterMs !== undefined) reply.header('retry-after', Math.ceil(retryAfterMs / 1000));
    throw toApiError(error, model.id);
  };
}
