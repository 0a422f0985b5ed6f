import { calcPrice, findProvider } from '@pydantic/genai-prices';
import { expect, onTestFinished, test, vi } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { listedLimits } from '../../src/model/catalogue.js';
import { NO_USAGE } from '../../src/model/model.js';
import { costOf } from '../../src/model/prices.js';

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

test.each(['anthropic', 'openai', 'azure', 'google', 'deepseek', 'mistral', 'xai', 'groq', 'openrouter'])(
  "%s's models cost what the catalogue's own code says, at any hour and length of prompt",
  (type) => {
    onTestFinished(() => vi.useRealTimers());
    const config = configFrom({});
    const provider = findProvider({ providerId: type });
    let compared = 0;
    for (const [time, input] of [
      ['2026-06-01T01:00:00Z', 1000],
      ['2027-02-01T04:00:00Z', 1000],
      ['2027-02-01T20:00:00Z', 300_000],
    ]) {
      vi.setSystemTime(time);
      for (const { id } of provider.models) {
        const usage = { ...NO_USAGE, input_tokens: input, cache_read_input_tokens: 700, output_tokens: 50 };
        const cents = costOf(config, { id: `${type}/${id}` }, usage);
        if (cents === undefined) continue;
        const theirs = calcPrice(
          { input_tokens: input + 700, cache_read_tokens: 700, output_tokens: 50 },
          id,
          { providerId: provider.id },
        );
        expect(cents, id).toBeCloseTo(theirs.total_price * 100, 8);
        compared += 1;
      }
    }
    expect(compared / 3).toBeGreaterThan(provider.models.length / 2);
  },
);
