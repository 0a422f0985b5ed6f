// What the model is sent over a long session. Nothing here is timed.

import { startStandIn } from '../../src/testing/index.js';
import { Dice } from '../../test/chaos/dice.js';
import { DUMP, filler } from '../../test/context/worker.js';
import { clientFor, MODEL } from '../../test/support/client.js';
import { Conversation, ofType, text } from '../../test/support/conversation.js';
import { MODEL_KEY, TestServer } from '../../test/support/server.js';
import type { Figure } from '../support/measure.js';

const WINDOW = 32_000;
/** As the stand-in counts. */
const CHARACTERS_PER_TOKEN = 4;
const FACTS = 100;

export async function context(): Promise<Figure[]> {
  return [await withSession(200_000, cachedPrefix), await withSession(WINDOW, fiftyWindows)];
}

async function cachedPrefix({ work, onRequest, summaries }): Promise<Figure> {
  let [last, sent, repeated] = ['', 0, 0];
  onRequest(({ tools, system, messages }) => {
    const body = JSON.stringify([tools, system, messages], (key, value) =>
      key === 'cache_control' ? undefined : value,
    );
    let same = 0;
    while (same < last.length && body[same] === last[same]) same++;
    [last, sent, repeated] = [body, sent + body.length, repeated + same];
  });
  const random = new Dice('prefix');
  await work(Array.from({ length: 200 }, () => filler(6 * (100 + random.below(1900)))));
  return [
    'Input that repeats the last request, over 200 tool steps',
    `${((100 * repeated) / sent).toFixed(1)}% of ${(sent / 1e6).toFixed(0)} MB, with ${summaries()} summary requests`,
  ];
}

async function fiftyWindows({ work, ask, refusals, summaries }): Promise<Figure> {
  const random = new Dice('facts');
  const results = Array((50 * WINDOW * CHARACTERS_PER_TOKEN) / 10_000).fill(filler(10_002));
  const facts = Array.from({ length: FACTS }, (_, index) => [`locker${index}x`, `${random.below(1e6)}`]);
  for (const [name, code] of facts) {
    const [index, at] = [random.below(results.length), 6 * random.below(1500)];
    results[index] =
      `${results[index].slice(0, at)} The code of ${name} is ${code}. ${results[index].slice(at)}`;
  }
  await work(results);
  let found = 0;
  for (const [name, code] of facts)
    if ((await ask({ query: `${name} code` })).includes(`is ${code}.`)) found++;
  return [
    'A session of 50 windows',
    `${refusals.length} requests refused; ${found} of ${FACTS} facts found; ${summaries()} summary requests`,
  ];
}

/** A session whose model calls a tool that the client answers, or `get_events`, as it is told to. */
async function withSession(window: number, measure: (session) => Promise<Figure>): Promise<Figure> {
  const calls = [];
  let [observe, latest, summaries] = [(_request) => {}, undefined, 0];
  const model = await startStandIn({
    record: false,
    contextWindow: window,
    script(request) {
      observe(request);
      if (!request.tools) return { text: `Notes ${++summaries}.` };
      latest = request;
      return calls.length > 0
        ? { thinking: filler(600), text: filler(600), calls: [calls.shift()] }
        : { text: 'Done.' };
    },
  });
  const server = new TestServer({
    env: { CUTTLE_MODEL_BASE_URL: model.url, CUTTLE_MODEL_API_KEY: MODEL_KEY },
  });
  try {
    const client = clientFor((await server.start()).url);
    const metadata = { 'cuttle.context.window': `${window}` };
    const agent = await client.beta.agents.create({ name: 'bench', model: MODEL, tools: [DUMP], metadata });
    const environment = await client.beta.environments.create({ name: 'bench' });
    const { id } = await client.beta.sessions.create({ agent: agent.id, environment_id: environment.id });
    const conversation = await new Conversation(client, id).open();
    return await measure({
      refusals: model.refusals,
      summaries: () => summaries,
      onRequest(observer) {
        observe = observer;
      },
      async work(results) {
        calls.push(...results.map(() => ({ name: 'dump' })));
        let events = await conversation.turn('Go.');
        for (const result of results) {
          const [{ id }] = ofType(events, 'agent.custom_tool_use');
          await conversation.send({
            type: 'user.custom_tool_result',
            custom_tool_use_id: id,
            content: text(result),
          });
          events = await conversation.until();
        }
      },
      async ask(input) {
        calls.push({ name: 'get_events', input });
        await conversation.turn('Look.');
        return JSON.stringify(latest.messages.at(-1));
      },
    });
  } finally {
    await server.destroy();
    await model.close();
  }
}
