// One suite for every provider, each against the stand-in for its protocol.

import { describe, expect, test } from 'vitest';
import { forever, gate, text } from '../support/conversation.js';
import { image, pdf, png } from '../support/media.js';
import { CLAUDE_TYPES, routedTo, SECRETIVE_TYPES, standInFor, TYPES } from './stand-ins/index.js';
import { KEY, WINDOW } from './stand-ins/serve.js';

const user = (...content) => ({ role: 'user', content: content.flat() });
const result = ({ id }, content, more = {}) => ({ type: 'tool_result', tool_use_id: id, content, ...more });
const tools = [{ name: 'look', description: 'Looks.', input_schema: { type: 'object' } }];
const look = (at) => ({ name: 'look', input: { at } });
/** Without what a vendor only wants back. */
const visibleIn = (content) =>
  content.filter(({ type, thinking }) => type !== 'redacted_thinking' && thinking !== '');
const UNSTATED_WINDOWS = ['bedrock', 'vertex', 'openai-responses', 'azure'];
const TOO_LONG = 'word '.repeat(WINDOW);

describe.each(TYPES)('%s', (type) => {
  async function playing(...steps) {
    const standIn = await standInFor(type);
    standIn.steps.push(...steps);
    return { standIn, ...routedTo(standIn), sent: () => JSON.stringify(standIn.requests.at(-1)) };
  }

  test("text is reported as it streams, and the response has the agent's model id", async () => {
    const seen = gate();
    const pieces = ['Grüße, ', '世界'.repeat(40), ' 🦑'];
    const { ask } = await playing({ text: pieces, midStream: () => seen.opened });
    const progress = [];
    const onProgress = (piece) => {
      progress.push(piece);
      seen.open();
    };
    const response = await ask('Hi.', { onProgress });
    expect(response).toMatchObject({ model: 'mine', stop_reason: 'end_turn' });
    expect(visibleIn(response.content)).toMatchObject(text(pieces.join('')));
    expect(progress).toEqual(pieces.map((piece) => ({ type: 'text', index: 0, text: piece })));
  });

  test('parallel calls with split arguments come whole, and their results and reasoning go back', async () => {
    const calls = [look('the "sea"\n'), look('海')];
    const { ask, sent } = await playing({ thinking: 'Both, I think.', text: 'Looking.', calls });
    const request = {
      system: 'Be brief.',
      cacheInputs: { type: 'ephemeral' },
      tools,
      messages: [user(text('Go.'))],
    };
    const { content, stop_reason } = await ask(request);
    expect(stop_reason).toBe('tool_use');
    const shown = !SECRETIVE_TYPES.includes(type);
    const thinking = shown ? [{ type: 'thinking', thinking: 'Both, I think.' }] : [];
    const visible = visibleIn(content);
    expect(visible).toMatchObject([...thinking, ...text('Looking.'), ...calls]);

    const [first, second] = visible.slice(-2);
    const results = user(
      result(first, text('Calm.')),
      result(second, text('No such sea.'), { is_error: true, cache_control: { type: 'ephemeral' } }),
    );
    await ask({ ...request, messages: [...request.messages, { role: 'assistant', content }, results] });
    expect(sent()).toMatch(/Looking\..*Calm\..*No such sea\./);
    // Only Mistral's own package has a form in which Mistral takes its reasoning back.
    expect(sent().includes('Both, I think.')).toBe(shown && !type.startsWith('mistral-as'));
  });

  // DeepSeek cannot see.
  test.skipIf(type.startsWith('deepseek'))(
    'images from the user and from a tool, documents, long ids and later instructions all arrive',
    async () => {
      const { ask, sent } = await playing();
      const [shown, found] = [image(png(2, 2)), image(png(3, 3))];
      const call = { type: 'tool_use', id: 'x'.repeat(128), ...look('it') };
      const notes = {
        type: 'document',
        source: { type: 'text', media_type: 'text/plain', data: 'The notes.' },
      };
      const hit = {
        type: 'search_result',
        source: 'https://example.com/',
        title: 'Tides',
        content: text('Twice.'),
      };
      await ask({
        tools,
        messages: [
          user(shown, notes, pdf()),
          { role: 'assistant', content: [call] },
          user(result(call, [found, hit]), text('And?')),
          { role: 'system', content: text('In French.') },
        ],
      });
      for (const part of [shown.source.data, found.source.data, 'The notes.', 'Twice.', 'And?', 'In French.'])
        expect(sent()).toContain(part);
    },
  );

  test('input tokens exclude the cached ones, and output tokens include the reasoning', async () => {
    const usage = { input_tokens: 30, output_tokens: 7, cache_read_input_tokens: 900 };
    const { ask } = await playing({ thinking: 'Hm.', text: 'Yes.', usage });
    expect((await ask('Hi.')).usage).toEqual({ ...usage, cache_creation_input_tokens: 0 });
  });

  test('a call that was cut off or refused is never returned', async () => {
    const calls = [look('a'), look('b')];
    const { ask } = await playing({ calls, stopReason: 'max_tokens' }, { calls, stopReason: 'refusal' });
    const cut = await ask('Hi.');
    expect(cut).toMatchObject({ stop_reason: 'max_tokens', cut_call: 'look' });
    expect(visibleIn(cut.content)).toMatchObject([look('a')]);
    const refused = await ask('Hi.');
    expect(refused.refusal).toMatchObject({ type: 'refusal' });
    expect(visibleIn(refused.content)).toEqual([]);
  });

  // Which efforts Claude takes depends on the model, and is checked when an agent is made.
  test.skipIf(CLAUDE_TYPES.includes(type))(
    'every effort, and a limit on the output, is asked for in words that the vendor takes',
    async () => {
      const standIn = await standInFor(type);
      const { ask } = routedTo(standIn, { max_output_tokens: 4321 });
      // Under another vendor's type, an effort goes as it is given.
      const efforts = ['low', 'medium', 'high', ...(type.includes('-as-') ? [] : ['xhigh', 'max'])];
      for (const effort of efforts) await ask('Hi.', { model: { effort: { type: effort } } });
      expect(standIn.requests.map((request) => JSON.stringify(request).includes(':4321'))).toEqual(
        efforts.map(() => true),
      );
    },
  );

  test('each error has its kind and its reason, and never the key', async () => {
    const { ask, standIn } = await playing();
    const kinds = { 400: 'invalid_request', 403: 'misconfigured', 429: 'rate_limited', 503: 'unavailable' };
    for (const [status, failure] of Object.entries(kinds)) {
      const headers = { 'retry-after': '3' };
      standIn.steps.push({ error: { status: Number(status), message: `Not with ${KEY}`, headers } });
      await expect(ask('Hi.')).rejects.toMatchObject({
        failure,
        retryAfterMs: 3000,
        message: `The model's provider answered ${status}: Not with [key]`,
      });
    }
  });

  test('a stream that reports an error, or breaks, can be tried again', async () => {
    const { ask } = await playing({ throttled: true }, { text: 'So', midStream: () => Promise.reject() });
    await expect(ask('Hi.')).rejects.toMatchObject({
      failure: 'rate_limited',
      message: expect.stringContaining('Slow down'),
    });
    await expect(ask('Hi.')).rejects.toMatchObject({ failure: 'unavailable' });
  });

  test("an interrupt ends the request with the signal's reason", async () => {
    const { ask } = await playing({ text: 'So', midStream: forever });
    const stop = new AbortController();
    const reason = new Error('Interrupted');
    await expect(ask('Hi.', { signal: stop.signal, onProgress: () => stop.abort(reason) })).rejects.toBe(
      reason,
    );
  });

  test('a request that is too long is an overflow, and teaches the window where that is stated', async () => {
    const { ask, window } = await playing();
    const before = window();
    await expect(ask(TOO_LONG)).rejects.toMatchObject({ failure: 'overflow' });
    await expect.poll(window).toBe(UNSTATED_WINDOWS.includes(type) ? before : WINDOW);
  });
});
