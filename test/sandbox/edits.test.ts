// What `edit` makes of a file's bytes.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { edited } from '../../src/runner/files/edit.js';
import { decode, encode } from '../../src/runner/files/encodings.js';

/** Files are written here with one character to a byte. */
const edit = (file: string, old_string: string, new_string: string, replace_all = false) =>
  edited(Buffer.from(file, 'latin1'), { old_string, new_string, replace_all }).bytes.toString('latin1');

test.each([
  ['CRLF', 'red\r\ngreen\r\n', 'red\ngreen', 'red\nblue\ngreen', 'red\r\nblue\r\ngreen\r\n'],
  ['a line added to one', 'a\r\nb\r\n', 'a', 'a\nx', 'a\r\nx\r\nb\r\n'],
  ['a last line with no ending', 'a\r\nb', 'b', 'b\nc', 'a\r\nb\r\nc'],
  ['a match that starts with an ending', 'a\r\nb\r\nc', '\nb', '', 'a\r\nc'],
  ['mixed endings', 'a\r\nx\nb\r\nx\r\n', 'x', 'x\ny', 'a\r\nx\ny\nb\r\nx\r\ny\r\n'],
  ['CR alone', 'a\rb\r', 'a\nb', 'a\nx\nb', 'a\rx\rb\r'],
  ['endings that are spelt out', 'a\r\nb\r\n', '\r\n', '\n', 'a\nb\n'],
  ['CRLF that the file does not have', 'a\nb\n', 'a\r\nb', 'a\r\nc', 'a\nc\n'],
  ['a byte order mark', '\xef\xbb\xbfa\n', 'a', 'é', '\xef\xbb\xbf\xc3\xa9\n'],
  ['UTF-16, high byte first', '\xfe\xff\0a\0\n', 'a', 'é', '\xfe\xff\0\xe9\0\n'],
  ['Windows-1252', '\x93a\x94 \xe9', '“a”', '“€”', '\x93\x80\x94 \xe9'],
  ['one stray byte in UTF-8', '\xc3\xbc \xe9=1', 'é=1', 'é=ü', '\xc3\xbc \xe9=\xc3\xbc'],
  ['dollar signs', 'a', 'a', "$& $1 $$ $'", "$& $1 $$ $'"],
])('%s', (_, file, old_string, new_string, expected) => {
  expect(edit(file, old_string, new_string, true)).toBe(expected);
});

test('any bytes come back from text as they were', () => {
  const piece = fc.oneof(
    fc.uint8Array({ maxLength: 4 }),
    fc.string({ unit: 'binary' }).map((text) => Buffer.from(text)),
  );
  fc.assert(
    fc.property(fc.array(piece), (pieces) => {
      const bytes = Buffer.concat(pieces);
      expect(encode(decode(bytes), 'utf-8')).toEqual(bytes);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('an edit that cannot be made says why, and never guesses', () => {
  const file = 'start()\nif (ready) {\n\tlaunch(rocket);\n}\nstart()\n';
  expect(() => edit(file, 'if (ready) {\n  launch(rocket);\n}', '')).toThrow(
    '2\tif (ready) {\n3\t\tlaunch(rocket);\n4\t}\nLine 3 is "\\tlaunch(rocket);", where old_string has "  launch(rocket);".',
  );
  expect(() => edit(file, 'launch(rockets)', 'launch(rocket)')).toThrow(/already has new_string.*\n3\t/);
  expect(() => edit('one\xc2\xa0two three', 'one two three', '')).toThrow('"one\\u{a0}two three"');
  expect(() => edit(file, '\r', '', true)).toThrow('not found');
  expect(() => edit('', '', 'new')).toThrow('use write');
  expect(() => edit(file, 'zzzz', '')).toThrow('Nothing in the file is like it');
  expect(() => edit(file, 'start()', '')).toThrow('2 times, at line(s) 1, 5');
  expect(() => edit('caf\xe9', 'caf', '→')).toThrow('no byte for →');
});
