// The stand-in refuses any request over its window, and each file fails if it had to.

import { beforeEach, describe, expect, test } from 'vitest';
import { toRequest } from '../../src/harness/context/messages.js';
import { buildContext } from '../../src/harness/context/pipeline.js';
import { MODEL } from '../support/client.js';
import { forever, gate, message, ofType, text } from '../support/conversation.js';
import { expectRefusal, isForSummary, ownDeployment, useDeployment } from '../support/deployment.js';
import { image, png } from '../support/media.js';
import { DUMP, filler, settings, WINDOW, worker } from './worker.js';

const cuttle = useDeployment({ contextWindow: WINDOW });
const times = (count: number, item) => Array(count).fill(item);
/** Long replies, which only a compaction can drop. */
const WORDY = { reply: { text: filler(2000) } };
const summaries = () => cuttle.model.requests.filter(isForSummary).map(({ messages }) => messages[0].content);

beforeEach(() => {
  cuttle.model.requests.length = 0;
  cuttle.summarise = () => ({ text: 'The notes.' });
});

test('old results are trimmed in rare batches, and in between each request extends the last', async () => {
  const { work, conversation, records, seen } = await worker(cuttle);
  expect(await work(times(24, filler(2000)))).toBe('end_turn');
  const trims = await records();
  expect(new Set(trims)).toEqual(new Set(['results']));
  expect(trims.length).toBeLessThan(8);
  expect(seen()).toMatch(/Trimmed. To read it, use get_events with from: \d+/);

  const unmarked = conversation
    .requests()
    .map(({ tools, messages }) =>
      JSON.stringify([tools, messages], (key, value) => (key === 'cache_control' ? undefined : value)).slice(
        0,
        -2,
      ),
    );
  expect(unmarked.slice(1).filter((request, index) => !request.startsWith(unmarked[index]))).toHaveLength(
    trims.length,
  );
});

test('old thinking is trimmed, when that is what fills the window', async () => {
  const { work, records } = await worker(cuttle);
  await work(times(12, 'ok'), { reply: { thinking: filler(2000) } });
  expect(await records()).toEqual(['thinking']);
});

test('a compaction keeps the request, system messages and the recent end, and the history is not shortened', async () => {
  const { work, conversation, records, seen, log } = await worker(cuttle);
  await conversation.send({ type: 'system.message', content: text('Always rhyme.') });
  expect(
    await work(
      Array.from({ length: 30 }, (_, index) => `result ${index}`),
      { ...WORDY, say: 'The one task.' },
    ),
  ).toBe('end_turn');

  const compactions = await records();
  expect(compactions.length).toBeGreaterThan(1);
  const { messages } = conversation.requests().at(-1);
  expect(messages[0].content[0].text).toMatch(
    /Events 0 to \d+ .*get_events.*The notes.*\[\d+\] user.message\nThe one task/s,
  );
  expect(messages[1]).toEqual({ role: 'system', content: text('Always rhyme.') });
  expect([seen().includes('result 29'), seen().includes('result 0')]).toEqual([true, false]);

  const [first] = await log({ query: 'result 0' });
  expect(summaries()[0]).toContain(`[${first.position}] user.custom_tool_result\nresult 0`);
  expect(summaries().at(-1)).toMatch(/^<notes>\nThe notes/);

  const history = await conversation.history();
  expect(ofType(history, 'agent.thread_context_compacted')).toHaveLength(compactions.length);
  expect(ofType(history, 'agent.message')).toHaveLength(31);
  const spans = ofType(history, 'span.model_request_end');
  expect(spans).toHaveLength(31 + summaries().length);
  const spent = spans.reduce((total, { model_usage }) => total + model_usage.input_tokens, 0);
  expect((await conversation.retrieve()).usage.input_tokens).toBe(spent);
});

test('every request can be rebuilt from the log alone, byte for byte', async () => {
  const { work, conversation, log, records } = await worker(cuttle);
  await work([...times(8, filler(2500)), filler(60_000), ...times(8, 'ok')], {
    reply: { thinking: 'Hm.', text: filler(900) },
  });
  expect(new Set(await records())).toEqual(new Set(['results', 'excess', 'compacted']));

  const events = await log();
  const agent = await cuttle.beta.agents.retrieve((await conversation.retrieve()).agent.id);
  const { name, description, input_schema } = DUMP;
  const [{ situation }] = ofType(events, 'model.inputs');
  const hands = { tools: [{ name, description, input_schema }], instructions: situation };
  const rebuilt = ofType(events, 'model.response').map(({ position }) => {
    const { messages, tools } = toRequest(buildContext(events.slice(0, position), agent, hands));
    const sent = tools.map((tool) => ({ ...tool, eager_input_streaming: true }));
    return JSON.stringify([sent, messages]).replaceAll(/(?<="signature":")\w{12}:/g, '');
  });
  expect(rebuilt).toEqual(
    conversation.requests().map(({ tools, messages }) => JSON.stringify([tools, messages])),
  );
});

describe('one thing that is larger than the window', () => {
  test.for(['lorem ', '日本語', '😀', '"\\\n'])('a result of %j is cut', async (word) => {
    const { work, seen } = await worker(cuttle);
    expect(await work([filler(90_000, word)])).toBe('end_turn');
    expect(seen()).toContain('Cut here, of 90000 characters');
  });

  test('a message keeps both its ends', async () => {
    const { work, seen } = await worker(cuttle);
    await work([], { say: `The start. ${filler(3_000_000)} The question?` });
    expect(seen()).toMatch(/The start.*Cut here.*The question/);
  });

  test("the model's own reply is summarised", async () => {
    const { work, records } = await worker(cuttle);
    expect(await work(['ok'], { reply: { text: filler(60_000) } })).toBe('end_turn');
    expect((await records()).at(-1)).toBe('compacted');
  });

  test.for([
    ['messages', times(900, message('One of a great many short messages.'))],
    ['images', [{ type: 'user.message', content: times(15, image(png(1, 1))) }]],
    ['a system message', [message('Hello.'), { type: 'system.message', content: text(filler(90_000)) }]],
  ])('so are %s', async ([, events]) => {
    const { conversation, work } = await worker(cuttle);
    await conversation.send(...events);
    expect((await conversation.until()).at(-1).stop_reason.type).toBe('end_turn');
    expect(await work(['ok'])).toBe('end_turn');
  });
});

describe('a history too long to summarise', () => {
  const many = async () => {
    const agent = await worker(cuttle);
    await agent.conversation.send(
      ...Array.from({ length: 200 }, (_, index) => message(`Note ${index}. ${filler(300)}`)),
    );
    return { ...agent, stop: (await agent.conversation.until()).at(-1).stop_reason.type };
  };
  const read = (requests: string[]) => requests.flatMap((request) => request.match(/(?<=\n)Note \d+/g));

  test('is read in pieces, each with the notes so far', async () => {
    cuttle.summarise = () => ({ text: `Notes ${summaries().length}.` });
    const { seen } = await many();
    expect(read(summaries())).toHaveLength(200);
    expect(summaries().length).toBeGreaterThan(3);
    expect(summaries()[3]).toContain('Notes 3.');
    expect(seen()).toContain(`Notes ${summaries().length}.`);
  });

  test('is read in smaller pieces if the provider finds them too long', async () => {
    const fits = (content: string) => content.length < 5000;
    cuttle.summarise = ({ messages }) =>
      fits(messages[0].content)
        ? { text: 'The notes.' }
        : { error: { status: 400, message: 'prompt is too long' } };
    expect((await many()).stop).toBe('end_turn');
    expect(read(summaries().filter(fits))).toHaveLength(200);
  });

  test.for([
    ['refuses', { text: 'No.', stopReason: 'refusal' }],
    ['says nothing', { text: ' ' }],
    ['is refused', { error: { status: 400, message: 'Not this.' } }],
  ])('is dropped, with a pointer, if the model %s', async ([, step]) => {
    cuttle.summarise = () => step;
    const { seen, stop } = await many();
    expect([stop, seen()]).toEqual(['end_turn', expect.stringContaining('are not summarised')]);
  });

  test('is kept whole through an outage, and summarised in the next turn', async () => {
    cuttle.summarise = () => ({ error: { status: 402 } });
    const { stop, records, work, seen } = await many();
    expect([stop, await records()]).toEqual(['retries_exhausted', expect.not.arrayContaining(['compacted'])]);
    cuttle.summarise = () => ({ text: filler(50_000) });
    expect([await work([]), seen()]).toEqual(['end_turn', expect.stringContaining('<notes>\\nlorem')]);
  });
});

test('an overflow that was not foreseen is compacted and sent again, and the client sees no error', async () => {
  const { work, conversation, steps, records } = await worker(cuttle, { window: '900000' });
  await work(times(10, 'ok'), WORDY);
  steps.push({ error: { status: 400, type: 'invalid_request_error', message: 'prompt is too long' } });
  expect([await work([]), await records()]).toEqual(['end_turn', ['compacted']]);
  expect(ofType(await conversation.history(), 'session.error')).toEqual([]);
});

test('an overflow that nothing can mend ends the turn, and not the session', async () => {
  const { work, conversation, steps } = await worker(cuttle);
  await work(times(3, filler(2000)));
  steps.push(...times(50, { error: { status: 400, message: 'prompt is too long' } }));
  expect(await work([])).toBe('retries_exhausted');
  expect(ofType(await conversation.history(), 'session.error')).toMatchObject([
    { error: { type: 'compaction_limit_reached_error' } },
  ]);
  expect(steps.splice(0).length).toBeGreaterThan(30);
  expect(await work([])).toBe('end_turn');
});

test('a response that the window cut off is followed by another', async () => {
  const { work, steps, seen } = await worker(cuttle);
  steps.push({ text: 'I was going to', stopReason: 'model_context_window_exceeded' });
  expect([await work([]), seen()]).toEqual([
    'end_turn',
    expect.stringContaining('because the context was full'),
  ]);
});

test("the provider's own count is believed over the guess", async () => {
  const { work, records } = await worker(cuttle);
  await work(times(4, 'ok'), WORDY);
  expect(await records()).toEqual([]);
  await work(['ok'], { reply: { usage: { input_tokens: 100, cache_read_input_tokens: 7000 } } });
  expect(await records()).toEqual(['compacted']);
});

test('a count that was low is not taken to hold for what comes next', async () => {
  const { work, steps, seen } = await worker(cuttle);
  steps.push({ text: 'Read.', usage: { input_tokens: 950 } });
  await work([], { say: filler(6000) });
  await work([], { say: filler(30_000) });
  expect(seen()).toContain('Cut here');
});

test('a server that dies while summarising repeats only the piece that was in flight', async () => {
  const own = await ownDeployment({ contextWindow: WINDOW });
  const reached = gate();
  const sent = () => own.model.requests.filter(isForSummary).map(({ messages }) => messages[0].content);
  own.summarise = () => {
    if (sent().length !== 3) return { text: `Notes ${sent().length}.` };
    reached.open();
    return forever();
  };
  const { conversation, records } = await worker(own);
  await conversation.send(
    ...Array.from({ length: 200 }, (_, index) => message(`Note ${index}. ${filler(300)}`)),
  );
  await reached.opened;
  await own.server.stop('SIGKILL');
  await own.server.start();
  await expect.poll(async () => (await conversation.retrieve()).status).toBe('idle');

  expect(sent().length - new Set(sent()).size).toBe(1);
  expect((await records()).filter((record) => record === 'compacted')).toHaveLength(1);
});

describe("an agent's metadata", () => {
  test('can switch trimming off, and leave it all to compaction', async () => {
    const { work, records } = await worker(cuttle, { trim_results: 'off', trim_thinking: 'off' });
    await work(times(12, filler(2000)), { reply: { thinking: filler(1000) } });
    expect(new Set(await records())).toEqual(new Set(['compacted']));
  });

  test('can switch summaries off, and the session still goes on', async () => {
    const { work, seen } = await worker(cuttle, { compaction: 'off' });
    expect(await work(times(20, 'ok'), WORDY)).toBe('end_turn');
    expect([summaries(), seen()]).toEqual([[], expect.stringContaining('are not summarised')]);
  });

  test('can compact sooner', async () => {
    const { work, records } = await worker(cuttle, { compaction: '0.3' });
    await work(times(6, 'ok'), WORDY);
    expect(await records()).toContain('compacted');
  });

  test.for([
    ['off', []],
    ['1h', times(3, '{"type":"ephemeral","ttl":"1h"}')],
  ])('can set the cache to %s', async ([cache, marks]) => {
    const { work, seen } = await worker(cuttle, { cache });
    await work(['ok', 'ok']);
    expect(seen().match(/(?<="cache_control":){.*?}/g) ?? []).toEqual(marks);
  });

  test.for([{ compaction: '80%' }, { compactoin: 'off' }, { window: '8k' }, { cache: 'true' }])(
    'is refused for %j',
    async (values) => {
      const metadata = settings(values);
      await expectRefusal(
        cuttle.beta.agents.create({ name: 'a', model: MODEL, metadata }),
        400,
        `cuttle.context.${Object.keys(values)[0]}`,
      );
    },
  );
});
