import { buffer } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Scrubber } from '../../src/net/scrubber.js';

function scrubberOf(...secrets: string[]) {
  const scrubber = new Scrubber();
  for (const secret of secrets) scrubber.add(secret);
  return scrubber;
}

test('however a body is cut into chunks, just the secrets in it are masked', async () => {
  // With so few letters, secrets overlap each other, themselves and their own beginnings.
  const word = (minLength: number) =>
    fc.string({ unit: fc.constantFrom('a', 'b', 'é'), minLength, maxLength: 6 });
  const property = fc.asyncProperty(
    fc.array(word(2), { minLength: 1, maxLength: 3 }),
    fc.array(fc.oneof(word(0), fc.nat(2))),
    fc.array(fc.nat(9), { maxLength: 40 }),
    fc.boolean(),
    async (secrets, parts, sizes, isBatched) => {
      const body = Buffer.from(
        parts.map((part) => (typeof part === 'number' ? secrets[part] : part)).join(''),
      );
      const expected = Buffer.from(body);
      for (const secret of secrets.map((each) => Buffer.from(each))) {
        for (const at of body.keys())
          if (body.subarray(at, at + secret.length).equals(secret))
            expected.fill('*', at, at + secret.length);
      }
      let at = 0;
      const chunks = [...sizes, body.length].map((size) => {
        at += size;
        return body.subarray(at - size, at);
      });
      const given = Buffer.from(body);
      const stream = scrubberOf(...secrets).stream();
      for (const [index, chunk] of chunks.entries()) {
        if (isBatched && index % 3 === 0) stream.cork();
        stream.write(chunk);
        if (index % 3 === 2) stream.uncork();
      }
      expect(await buffer(stream.end())).toEqual(expected);
      expect(body).toEqual(given);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

const SECRET = 'p@ss/wo"rd +é-0123456789';
const base64 = (text: string) => Buffer.from(text).toString('base64');

test.each(
  Object.entries({
    JSON: JSON.stringify(SECRET).slice(1, -1),
    'JSON with escaped slashes': JSON.stringify(SECRET).slice(1, -1).replace('/', '\\/'),
    'a URL': encodeURIComponent(SECRET),
    'a form': new URLSearchParams({ '': SECRET }).toString().slice(1),
    base64: base64(SECRET),
  }),
)('a secret is masked as it is written in %s', (_, form) => {
  expect(scrubberOf(SECRET).text(`<${form}>`)).toBe(`<${'*'.repeat(Buffer.byteLength(form))}>`);
});

test.each(['a', 'ab', 'abc'])('in the base64 of "%s:secret", all but its edges are masked', (user) => {
  expect(scrubberOf(SECRET).text(base64(`${user}:${SECRET}`))).toMatch(/^[^*]{4,8}\*{28,}[^*]{0,4}$/);
});

test('a secret is masked anywhere in parsed JSON', () => {
  const mask = '*'.repeat(Buffer.byteLength(SECRET));
  expect(scrubberOf(SECRET).value({ list: [{ text: `a ${SECRET}` }], [SECRET]: 1, none: null })).toEqual({
    list: [{ text: `a ${mask}` }],
    [mask]: 1,
    none: null,
  });
});
