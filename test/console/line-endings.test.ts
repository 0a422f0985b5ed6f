import { expect, test } from 'vitest';
import { withEndingsOf } from '../../console/ui/line-endings.js';

test.each([
  ['a\r\nb\r\n', 'a!\nb\n', 'a!\r\nb\r\n'],
  ['a\r\nb', 'a\nnew\nb\nend', 'a\r\nnew\r\nb\r\nend'],
  ['a\nb\r\nc\rd\n', 'a\nb!\nc\nd\n', 'a\nb!\r\nc\rd\n'],
  ['a\nb\r\nc\n', 'b\nc\n', 'b\r\nc\n'],
  ['a\nb\r\nc\n', 'new\na\nb\nc\n', 'new\na\nb\r\nc\n'],
  ['', 'a\nb', 'a\nb'],
])('%j, edited to %j, is saved as %j', (original, edited, saved) => {
  expect(withEndingsOf(original, edited)).toBe(saved);
});

test('a text that is written anew keeps its kind of ending', () => {
  expect(withEndingsOf('a\r\n'.repeat(2000), 'b\n'.repeat(3000))).toBe('b\r\n'.repeat(3000));
});
