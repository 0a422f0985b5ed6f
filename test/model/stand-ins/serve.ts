import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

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
      await answer(standIn, Object.assign(incoming, { body: await text(incoming) }), response);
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
