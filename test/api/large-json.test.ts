import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { JsonGauge } from '../../src/wire/json-limits.js';
import { jsonParts } from '../../src/wire/large-json.js';

test('the JSON of a large value is what JSON.stringify gives, wherever its pieces are cut', async () => {
  const pairs = '😀'.repeat(600_000);
  const value = {
    a: undefined,
    'b"': [pairs, `x${pairs}`, undefined, null],
    c: { d: '\ud83d"\n'.repeat(400_000) },
  };
  expect((await text(jsonParts(value))) === JSON.stringify(value)).toBe(true);
});

test('values are counted outside strings and for each text, wherever the bytes are cut', () => {
  const excess = (json) => {
    const gauge = new JsonGauge({ depth: 2, values: 3 });
    return [...Buffer.from(json)].map((byte) => gauge.excessIn(Buffer.of(byte))).find(Boolean);
  };
  expect(excess(`${JSON.stringify(['",[[[,', '\\', 3])}\n[1,2,3]`)).toBeUndefined();
  expect(excess(JSON.stringify(['\\', 2, 3, 4]))).toMatch('3 values');
  expect(excess(': a stray "\n[[[]]]')).toMatch('2 levels');
});
