import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { framesOf } from '../model/messages/response.js';
import { demoScript } from '../model/stand-in/demo.js';
import { type ScriptedReply, streamReply } from '../model/stand-in/reply.js';
import { countTokens, type MessagesRequest } from '../model/stand-in/request.js';
import { findFault } from '../model/stand-in/rules.js';
import { messageOf } from '../wire/errors.js';

const MAX_REQUEST_BYTES = 32 * 1024 * 1024;

/** A reply, and any way in which its delivery goes wrong. */
export interface Step extends ScriptedReply {
  /** Answers with this error instead. */
  error?: {
    status: number;
    type?: string;
    message?: string;
    details?: object;
    headers?: Record<string, string>;
  };
  /** Runs after the first piece of content is sent. The rest follows when it resolves; if it rejects, the connection breaks. */
  midStream?: (stream: { ping(): void }) => Promise<unknown>;
}

/** A list is played by the number of assistant turns in the request, so a repeated request gets the same step. */
export type Script =
  Step[] | ((request: MessagesRequest, headers: IncomingHttpHeaders) => Step | Promise<Step>);

export interface StandInOptions {
  /** By default, what the model id `scripted` does. */
  script?: Script;
  port?: number;
  /** If given, any other key is refused. */
  apiKey?: string;
  /** In tokens of four characters. 1,000,000 by default. */
  contextWindow?: number;
  /** Whether `/v1/models/{id}` gives that window. If not, Cuttle learns it from its first overflow. */
  statesWindow?: boolean;
  /** Whether to keep `requests`. On by default. */
  record?: boolean;
  /** Whether to refuse what the real API refuses. On by default. Off, it answers a long request sooner. */
  strict?: boolean;
}

export interface StandIn {
  url: string;
  /** The requests that were accepted, in order. */
  requests: MessagesRequest[];
  /** Why each of the others was refused. */
  refusals: string[];
  close(): Promise<void>;
}

/** Serves the Messages API on loopback from a script, and refuses what the real one refuses. It is not a language model. */
export async function startStandIn(options: StandInOptions = {}): Promise<StandIn> {
  const { script = demoScript, port = 0, apiKey, contextWindow = 1_000_000 } = options;
  const { record = true, strict = true } = options;
  const requests: MessagesRequest[] = [];
  const refusals: string[] = [];

  async function answer(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const refuse = (status: number, type: string, message: string): void => {
      refusals.push(message);
      sendError(response, { status, type, message });
    };
    const body = await buffer(incoming);
    const { headers } = incoming;
    const key = headers['x-api-key'] ?? headers.authorization?.replace(/^Bearer /, '');
    const route = `${incoming.method} ${incoming.url?.split('?')[0]}`;
    const described = /^GET \/v1\/models\/([^/]+)$/.exec(route)?.[1];
    const isCount = route === 'POST /v1/messages/count_tokens';
    if (route !== 'POST /v1/messages' && !isCount && !described) {
      return refuse(
        404,
        'not_found_error',
        'The stand-in serves POST /v1/messages, its count_tokens, and GET /v1/models/{id} only',
      );
    }
    if (!key || (apiKey !== undefined && key !== apiKey))
      return refuse(401, 'authentication_error', 'invalid x-api-key');
    if (described) return sendModel(response, described, options.statesWindow ? contextWindow : null);
    if (body.length > MAX_REQUEST_BYTES)
      return refuse(413, 'request_too_large', 'Request exceeds the maximum size');

    let request: MessagesRequest;
    try {
      request = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(body));
      if (isCount) return sendCount(response, request);
      const fault = strict && findFault(request, { contextWindow });
      if (fault) throw new Error(fault);
      if (!headers['anthropic-version']) throw new Error('anthropic-version: header is required');
      if (!request.stream) throw new Error('stream: The stand-in only streams');
    } catch (error) {
      return refuse(400, 'invalid_request_error', messageOf(error));
    }
    if (record) requests.push(request);
    let step: Step;
    try {
      step = Array.isArray(script) ? stepOf(script, request) : await script(request, headers);
    } catch (error) {
      return refuse(400, 'invalid_request_error', `The stand-in's script threw: ${messageOf(error)}`);
    }
    return step.error ? sendError(response, step.error) : sendStream(response, request, step);
  }

  // An idle connection is left for its client to close. A busy one would otherwise write to it just as it went.
  const server = createServer({ keepAliveTimeout: 0 }, (incoming, response) => {
    answer(incoming, response).catch(() => response.destroy());
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const address = server.address();
  return {
    url: `http://127.0.0.1:${typeof address === 'object' ? address?.port : port}`,
    requests,
    refusals,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}

function stepOf(steps: Step[], { messages }: MessagesRequest): Step {
  const played = messages.filter(({ role }) => role === 'assistant').length;
  return steps[played] ?? { text: 'The script has ended.' };
}

function sendModel(response: ServerResponse, id: string, max_input_tokens: number | null): void {
  response.writeHead(200, { 'content-type': 'application/json' });
  response.end(
    JSON.stringify({ type: 'model', id: decodeURIComponent(id), max_input_tokens, max_tokens: null }),
  );
}

function sendCount(response: ServerResponse, { system, tools, messages }: MessagesRequest): void {
  response.writeHead(200, { 'content-type': 'application/json' });
  response.end(JSON.stringify({ input_tokens: countTokens([system, tools, messages]) }));
}

function sendError(response: ServerResponse, error: NonNullable<Step['error']>): void {
  const { status, type = 'api_error', message = 'A scripted failure', details, headers } = error;
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(JSON.stringify({ type: 'error', error: { type, message, details } }));
}

async function sendStream(response: ServerResponse, request: MessagesRequest, step: Step): Promise<void> {
  const events = streamReply(request, step);
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if (step.midStream) {
    const opening = events.splice(0, events.findIndex(({ type }) => type === 'content_block_delta') + 1);
    await new Promise((sent) => response.write(framesOf(opening), sent));
    await step.midStream({ ping: () => response.write(framesOf([{ type: 'ping' }])) });
  }
  response.end(framesOf(events));
}
