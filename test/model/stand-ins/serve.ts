import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { demand } from './rules.js';

export const KEY = 'dummy-provider-key';
export const WINDOW = 32_000;

export const halves = (text: string) => {
  const characters = [...text];
  return [characters.splice(0, characters.length >> 1).join(''), characters.join('')];
};

/** What a step says was used. Where it thought, all but one of its output tokens were for that. */
export function countsOf({ usage = {}, thinking }, tokens: number) {
  const { input_tokens = tokens, output_tokens: output = 1, cache_read_input_tokens: cached = 0 } = usage;
  const input = input_tokens + cached;
  return { input, cached, output, reasoning: thinking ? output - 1 : 0, total: input + output };
}

export const dataFrame = (data: unknown) => `data: ${JSON.stringify(data)}\n\n`;

export function sendJson(response, status: number, body: unknown, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

/**
 * Sends the frames in pieces that split characters and frames alike, unless the step wants them `whole`.
 * `step.midStream` runs before the `last` few, or after the first if there are no more than that.
 */
export async function sendFrames(response, type: string, frames: (string | Buffer)[], step, last = 3) {
  response.writeHead(200, { 'content-type': type });
  for (const [index, frame] of frames.entries()) {
    if (index === Math.max(frames.length - last, 1)) await step.midStream?.();
    const bytes = Buffer.from(frame);
    if (step.whole) response.write(bytes);
    else
      for (let at = 0; at < bytes.length; at += 61)
        await new Promise((sent) => response.write(bytes.subarray(at, at + 61), sent));
  }
  response.end();
}

function unstreamed(request) {
  demand(request.model && !('stream' in request), 'A count names its model, and is not streamed');
  return request;
}

/** Where each vendor counts tokens, how it wraps the request, and what it calls the count. */
const COUNTERS = [
  { url: /\/v1\/messages\/count_tokens$/, request: unstreamed, field: 'input_tokens' },
  { url: /\/anthropic\/models\/count-tokens:rawPredict$/, request: unstreamed, field: 'input_tokens' },
  { url: /\/responses\/input_tokens$/, request: unstreamed, field: 'input_tokens' },
  {
    url: /\/models\/[^/]+:countTokens$/,
    request: (body) => unstreamed(body.generateContentRequest),
    field: 'totalTokens',
  },
  {
    url: /^\/model\/[^/]+\/count-tokens$/,
    request: ({ input }) => JSON.parse(Buffer.from(input.invokeModel.body, 'base64').toString()),
    field: 'inputTokens',
  },
];

/**
 * What the stand-ins share. Each plays its `steps` in order, and keeps the `requests` that it accepted and why it
 * refused the others. An overflow is not among the `refusals`, since no client can always avoid one.
 */
export async function serve(answer, errorBody) {
  const standIn = {
    url: '',
    window: WINDOW,
    steps: [],
    requests: [],
    refusals: [],
    /** Whether it counts tokens, and the requests whose tokens it has counted. */
    counts: true,
    counted: [],
    play(request) {
      standIn.requests.push(request);
      return standIn.steps.shift() ?? { text: 'Done.' };
    },
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
  const server = createServer(async (incoming, response) => {
    try {
      const body = await text(incoming);
      const counter = COUNTERS.find(({ url }) => url.test(incoming.url));
      if (!counter) return await answer(standIn, Object.assign(incoming, { body }), response);
      demand(JSON.stringify(incoming.headers).includes(KEY), 'invalid key', 401);
      if (!standIn.counts) return sendJson(response, 404, errorBody('Not found', 404));
      standIn.counted.push(JSON.stringify(counter.request(JSON.parse(body))));
      sendJson(response, 200, { [counter.field]: 4321 });
    } catch (error) {
      if (response.headersSent) return void response.destroy();
      standIn.refusals.push(error.message);
      sendJson(response, error.status ?? 400, errorBody(error.message, error.status ?? 400));
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  standIn.url = `http://127.0.0.1:${server.address().port}`;
  return standIn;
}
