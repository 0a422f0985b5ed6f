import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { MarkdownStream } from '../../src/cli/client/markdown.js';
import { out } from '../../src/cli/client/terminal.js';

function printed(writes: string[]): string {
  const write = vi.spyOn(out, 'write').mockImplementation(() => {});
  const stream = new MarkdownStream();
  for (const text of writes) stream.write(text);
  stream.end();
  const text = write.mock.calls.join('');
  write.mockRestore();
  return text;
}

const BLOCKS = [
  '\n',
  'Some *text*\nin two lines.\n\n',
  '# A heading\n',
  'A heading\n===\n',
  '- one\n- two\n  - inner\n\n  more\n',
  '- a | b\n-|-\n\n',
  '7. seven\n8. eight\n',
  '> quoted\n>\n> - again\n',
  '```js\none\n\n# two\n- three\n```\n',
  '  ~~~~ a|b\n   one\n-|-\n  ~~~\n two\n~~~~\n',
  '\n    indented\n    code\n',
  '\n| a | b |\n|---|---|\n| 1 | 2 |\n\n',
  'Windows\r\n\r\n',
];

test('Markdown is printed the same, however it is cut into pieces', () => {
  const property = fc.property(
    fc.array(fc.constantFrom(...BLOCKS), { maxLength: 8 }),
    fc.integer({ min: 1, max: 20 }),
    (blocks, size) => {
      const whole = blocks.join('');
      expect(printed(whole.match(new RegExp(`.{1,${size}}`, 'gs')) ?? [])).toBe(printed([whole]));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});
