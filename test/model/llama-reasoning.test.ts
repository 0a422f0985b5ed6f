import { expect, test } from 'vitest';
import { converse, cuttleOn, expectCleanEnd, textsIn } from '../live/long-session.js';
import { ofType } from '../support/conversation.js';
import { upstream } from '../support/upstream.js';

// The recorded model does not reason. These events have the shape of llama-server's when a chat template makes it.
const reasoning = { id: 'rs_1', type: 'reasoning', summary: [], content: [], encrypted_content: '' };
const reply = { id: 'msg_1', type: 'message', role: 'assistant', content: [] };
const EVENTS = [
  { type: 'response.created', response: { id: 'resp_1' } },
  { type: 'response.output_item.added', item: reasoning },
  { type: 'response.reasoning_text.delta', item_id: reasoning.id, delta: 'It is on the Seine.' },
  { type: 'response.output_item.added', item: reply },
  { type: 'response.output_text.delta', item_id: reply.id, delta: 'Paris.' },
  { type: 'response.output_item.done', item: reasoning },
  { type: 'response.output_item.done', item: reply },
  { type: 'response.completed', response: { usage: { input_tokens: 9, output_tokens: 9 } } },
];

test("a reply and its reasoning go back to llama.cpp's Responses API in the form that it takes", async () => {
  const stream = EVENTS.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('');
  const llama = await upstream(() => stream, { host: '127.0.0.1', tls: false });
  const server = await cuttleOn({ type: 'llama.cpp', base_url: `${llama.url}/v1`, api: 'responses' });
  const conversation = await converse(server);

  const first = await conversation.turn('What is the capital of France?');
  expect(ofType(first, 'agent.thinking')).toHaveLength(1);
  expect(textsIn(first, 'agent.message')).toEqual(['Paris.']);

  expectCleanEnd(await conversation.turn('Are you sure?'));
  const { input } = JSON.parse(llama.received.findLast(({ method }) => method === 'POST').body);
  expect(input.slice(2, 4)).toMatchObject([
    { type: 'reasoning', content: [{ text: 'It is on the Seine.' }] },
    { type: 'message', role: 'assistant', content: [{ text: 'Paris.' }] },
  ]);
});
