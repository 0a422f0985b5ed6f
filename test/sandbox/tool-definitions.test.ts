import { expect, test } from 'vitest';
import { parseToolCall, sandboxToolDefinition } from '../../src/hands/sandbox/tools.js';

test('the model is told only of bounds that a sensible call could pass, and all are checked', () => {
  const { properties } = sandboxToolDefinition('grep', 'cuttle').input_schema;
  expect(properties).toMatchObject({ context: { maximum: 100 } });
  expect(JSON.stringify(properties)).not.toMatch(/minLength|minimum|2147483647/);

  expect(parseToolCall('grep', { pattern: '' })).toMatch(/^grep: input\.pattern/);
  expect(parseToolCall('grep', { pattern: 'a', limit: 0 })).toMatch(/^grep: input\.limit/);
  expect(parseToolCall('grep', { pattern: 'a', limit: 2 ** 31 })).toMatch(/^grep: input\.limit/);
});
