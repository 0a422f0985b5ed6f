// The build takes minutes and locks the engine's storage, so it runs apart from the other tests.

import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/image/*.test.ts'],
    env: { CUTTLE_TEST_SANDBOX: 'docker' },
    globalSetup: ['test/support/podman.ts'],
    setupFiles: 'test/sandbox/needs-podman.ts',
    testTimeout: 600_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 60_000, interval: 250 } },
  },
});
