import { expect, test } from 'vitest';
import { listedLimits } from '../../src/model/catalogue.js';

test.each([
  ['openai', 'gpt-6-sol', 1_050_000],
  ['azure', 'gpt-6-sol', 1_050_000],
  ['google', 'gemini-3.8-flash', 1_000_000],
  ['xai', 'grok-4.7', 500_000],
  ['groq', 'openai/gpt-oss-120b', 131_072],
  ['vertex', 'claude-haiku-4-5@20251001', 200_000],
  ['bedrock', 'us.anthropic.claude-haiku-4-5-20251001-v1:0', 200_000],
  ['google', 'gemini-3.8-flash-tiny', undefined],
  ['ollama', 'gpt-oss-120b', undefined],
])('%s lists %s with a window of %s', (type, name, window) => {
  expect(listedLimits(type, name).window).toBe(window);
});
