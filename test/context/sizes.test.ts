import { expect, test } from 'vitest';
import { guessGroup } from '../../src/harness/native/context-size.js';

test("a call's input counts as text, even where it has the shape of an image", () => {
  const weigh = (input) =>
    guessGroup({ reply: { blocks: [{ type: 'tool_use', input }] }, results: [], input: [], system: [] });
  const image = { type: 'base64', data: 'A'.repeat(150_000) };
  expect(weigh({ source: image })).toBe(weigh({ target: image }));
});
