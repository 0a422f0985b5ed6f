// Things that can happen to a session, with the worst content that the API lets in.

import fc from 'fast-check';
import { image, pdf, png } from '../support/media.js';

const record = (fields) => fc.record(fields, { noNullPrototype: true });
const tagged = (type: string, fields = {}) => record({ type: fc.constant(type), ...fields });
const maybe = (value) => fc.option(value, { nil: undefined, freq: 2 });
const weighted = (...choices) => fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));

/** Large values are named, so that a counterexample stays readable. */
const named = (values: Record<string, unknown>) =>
  fc.constantFrom(
    ...Object.entries(values).map(([name, value]) =>
      Object.defineProperty(value, fc.toStringMethod, { value: () => name }),
    ),
  );

const text = fc
  .array(fc.constantFrom('word', ' ', '\n', '\u00a0', '\0', '\ud83d', '\ude00', '😀', '\\', '\\ud800', '"'), {
    maxLength: 3,
  })
  .map((pieces) => pieces.join(''));
const textBlock = tagged('text', { text });

const dot = image(png(1, 1));
const oddMedia = named({
  dot,
  wide: image(png(2001, 1)),
  tooWide: image(png(8001, 1)),
  mislabelled: image(png(2, 2), 'image/jpeg'),
  truncated: image(png(1, 1).subarray(0, 12)),
  notAnImage: image(Buffer.from('<svg/>'), 'image/svg+xml'),
  empty: image(Buffer.alloc(0)),
  dataUrl: { ...dot, source: { ...dot.source, data: `data:image/png;base64,${dot.source.data}\n` } },
  linked: { type: 'image', source: { type: 'url', url: 'https://example.com/a.png' } },
  pdf: pdf(),
  notAPdf: pdf(Buffer.from('Hello')),
});
const plainDocument = tagged('document', {
  source: tagged('text', { media_type: fc.constant('text/plain'), data: text }),
  title: maybe(text),
  context: maybe(text),
});
const searchResult = tagged('search_result', {
  source: text,
  title: text,
  content: fc.array(textBlock, { maxLength: 2 }),
  citations: record({ enabled: fc.boolean() }),
});

const plenty = named({ '19 images': Array(19).fill({ ...dot }), '60 images': Array(60).fill({ ...dot }) });
const tooHeavy = named({ 'a 4 MB image': [image(png(1, 1, 4_000_000))] });
// Either of these has a surrogate pair across any place where it may be cut.
const huge = named({
  'a huge text': [{ type: 'text', text: '😀'.repeat(60_000) }],
  'a huge text, shifted': [{ type: 'text', text: `x${'😀'.repeat(60_000)}` }, dot],
});

const block = weighted([3, textBlock], [2, oddMedia], [1, plainDocument]);
const messageContent = weighted(
  [30, fc.array(block, { minLength: 1, maxLength: 3 })],
  [8, plenty],
  [1, tooHeavy],
);
const resultContent = weighted(
  [8, fc.array(weighted([5, block], [1, searchResult]), { maxLength: 3 })],
  [2, plenty],
  [1, huge],
  [1, fc.constant(undefined)],
);

const tool = (name: string, schema = {}) => ({
  name,
  description: 'A tool.',
  input_schema: { type: 'object', ...schema },
});
const TOOLS = [
  tool('bash'),
  tool('question', { properties: { topic: { type: 'string', description: '\ud83d\0' } } }),
  tool('get_events'),
  tool('either', { anyOf: [] }),
  tool('spaced', { properties: { 'a b': {} } }),
  tool('2fa'),
  tool('long'.repeat(32)),
  tool('recursive', {
    $defs: { node: { type: 'object', properties: { next: { $ref: '#/$defs/node' } } } },
    properties: { tree: { $ref: '#/$defs/node' } },
  }),
  tool('generated', {
    $schema: 'http://json-schema.org/draft-07/schema#',
    properties: {
      rows: { anyOf: [{ type: 'array', items: { type: 'array' } }, { type: 'null' }] },
      anything: { type: 'array' },
      level: { type: 'integer', enum: [1, 2], exclusiveMinimum: 0 },
      note: { type: ['string', 'null'] },
      kind: { const: 'fixed' },
      other: { $ref: '#/properties/note' },
    },
    required: ['level', 'undeclared'],
    additionalProperties: false,
  }),
];

const reply = record({
  thinking: weighted([3, fc.constant('Let me see.')], [1, text], [1, fc.constant(undefined)]),
  text: maybe(weighted([2, fc.constant('Here.')], [1, text])),
  calls: fc.array(
    record({
      name: fc.constantFrom('bash', 'question', 'unheard_of'),
      input: fc.dictionary(text, text, { maxKeys: 2 }),
    }),
    { maxLength: 4 },
  ),
  stopReason: weighted(
    [6, fc.constant(undefined)],
    [2, fc.constant('max_tokens')],
    [1, fc.constant('refusal')],
  ),
});

/** A harness may call anything by itself, and is then told if there is no such tool. */
const ownCall = record({
  type: fc.constantFrom('agent.tool_use', 'agent.custom_tool_use'),
  name: fc.oneof(fc.constantFrom('bash', 'other/bash', 'x'.repeat(200)), text),
  input: fc.dictionary(text, text, { maxKeys: 2 }),
  key: fc.constantFrom('#0', '#1'),
});

/** A result may come late or never, and anything may come between it and its call. */
const step = weighted(
  [8, tagged('request', { reply })],
  [1, tagged('request')],
  [1, tagged('own request', { reply })],
  [2, tagged('agent.message', { content: fc.array(textBlock, { maxLength: 2 }) })],
  [3, ownCall],
  [8, tagged('result', { call: fc.nat(5), content: resultContent, is_error: fc.boolean() })],
  [4, tagged('user.message', { content: messageContent })],
  [2, tagged('system.message', { content: fc.array(textBlock, { minLength: 1, maxLength: 2 }) })],
  [1, tagged('tools', { tools: fc.subarray(TOOLS) })],
  [
    2,
    fc.oneof(
      tagged('context.trimmed', { drop: fc.constant('thinking') }),
      tagged('context.trimmed', { drop: fc.constant('results'), before: fc.nat(20) }),
      tagged('context.trimmed', { drop: fc.constant('images'), before: fc.nat(20) }),
      tagged('context.trimmed', { drop: fc.constant('excess'), characters: fc.nat(2000) }),
      tagged('compaction', { back: fc.nat(3), summary: text }),
      tagged('context.trimmed', { drop: fc.constant('media'), from: fc.nat(20) }),
      tagged('context.trimmed', { drop: fc.constant('tool'), tool: fc.constantFrom(...TOOLS) }),
    ),
  ],
);

export const stories = record({
  model: fc.constantFrom('claude-sonnet-5-5', 'claude-sonnet-5-5', 'claude-haiku-4-5', 'a-gateway-model'),
  system: fc.option(text),
  tools: fc.subarray(TOOLS),
  steps: fc.array(step, { maxLength: 30, size: 'max' }),
});
