// These install gigabytes from the package registries, so they run apart from the other tests.

import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/programs/*.test.ts'],
    globalSetup: ['test/support/scratch.ts'],
    maxWorkers: 2,
    testTimeout: 900_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 120_000, interval: 100 } },
  },
});
