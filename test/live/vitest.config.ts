import { defineConfig } from 'vitest/config';

const hasOwnModel = process.env.CUTTLE_MODEL_API_KEY || process.env.CUTTLE_LIVE_CONFIG;

const tasks = { include: ['test/live/tasks.test.ts'] };
const llama = {
  include: ['test/live/llama.test.ts', 'test/live/harnesses.test.ts'],
  globalSetup: ['test/support/scratch.ts', 'test/live/get-model.ts'],
};

export default defineConfig({
  test: {
    ...(hasOwnModel ? tasks : llama),
    testTimeout: 600_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 120_000 } },
  },
});
