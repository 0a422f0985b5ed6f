import { startStandIn } from '../../src/testing/index.js';
import { MODEL } from '../../test/support/client.js';
import { API_KEY, MODEL_KEY, TestServer } from '../../test/support/server.js';
import { againstFloor, type Figure, median } from '../support/measure.js';

const SIZES = [
  { name: 'a small request', bytes: 100, rounds: 100 },
  { name: 'a request of 1 MB', bytes: 1024 * 1024, rounds: 20 },
];

/** The same streamed call through Cuttle and straight to the stand-in, alternately. */
export async function messages(): Promise<Figure[]> {
  const model = await startStandIn({ script: [{ text: 'Hello.' }], record: false, strict: false });
  const server = new TestServer({
    env: { CUTTLE_MODEL_BASE_URL: model.url, CUTTLE_MODEL_API_KEY: MODEL_KEY },
  });
  try {
    await server.start();
    const figures: Figure[] = [];
    for (const { name, bytes, rounds } of SIZES) {
      const messages = [{ role: 'user', content: 'x'.repeat(bytes) }];
      const body = JSON.stringify({ model: MODEL, max_tokens: 100, stream: true, messages });
      const pairs = [];
      for (let round = 0; round < rounds * 2; round++)
        pairs.push([await call(server.url, body), await call(model.url, body)]);
      const warm = pairs.slice(rounds);
      for (const moment of ['first byte', 'whole'] as const) {
        const [through, direct] = [0, 1].map((side) => warm.map((pair) => pair[side][moment]));
        figures.push([`\`/v1/messages\` with ${name}: ${moment}`, againstFloor(median(through), direct)]);
      }
    }
    return figures;
  } finally {
    await server.destroy();
    await model.close();
  }
}

async function call(url: string, body: string): Promise<Record<'first byte' | 'whole', number>> {
  const start = performance.now();
  const headers = { 'x-api-key': API_KEY, 'anthropic-version': '2023-06-01' };
  const response = await fetch(`${url}/v1/messages`, { method: 'POST', headers, body });
  const firstByte = performance.now() - start;
  const text = await response.text();
  if (!text.includes('message_stop')) throw new Error(`The call failed: ${text}`);
  return { 'first byte': firstByte, whole: performance.now() - start };
}
