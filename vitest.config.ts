import { defineConfig } from 'vitest/config';
import { skipPostgres } from './test/support/postgres.js';

// Against another deployment only the API suite runs, a file at a time, as all share one stand-in port.
const remote = process.env.CUTTLE_TEST_URL !== undefined;

/** What both bubblewrap and Docker sandboxes must pass. */
const SHARED_SUITE = [
  'test/sandbox/{tools,jobs,live-output,isolation,provider-suite}.test.ts',
  'test/mounts/providers.test.ts',
  'test/memory/mount.test.ts',
  'test/egress/clients.test.ts',
  'test/previews/reach.test.ts',
  'test/visits/commands.test.ts',
  'test/reliability/{checkpoints,server-crash,shells}.test.ts',
];
const DOCKER_ONLY = 'test/sandbox/docker*.test.ts';
const KUBERNETES_ONLY = 'test/kubernetes/*.test.ts';
const NODES = 'test/{cluster,chaos,migrate}/*.test.ts';
const CONSOLE = 'test/console/*.test.ts';
const SIMULATION = 'test/simulation/*.test.ts';

const main = {
  name: 'main',
  include: [remote ? 'test/api/*.test.ts' : 'test/**/*.test.ts'],
  exclude: ['test/{live,image,programs}/**', DOCKER_ONLY, KUBERNETES_ONLY, NODES, CONSOLE, SIMULATION],
};
/** It replaces Node's timers, so it shares its modules with no other file. */
const simulation = { name: 'simulation', include: [SIMULATION], isolate: true };

// `npm test` runs those two, `npm run test:console` the next, and `npm run test:backends` the rest.
// A new project must be named in one of these scripts.
const browser = { name: 'console', include: [CONSOLE] };
const docker = {
  name: 'docker',
  include: [...SHARED_SUITE, DOCKER_ONLY],
  env: { CUTTLE_TEST_SANDBOX: 'docker' },
  globalSetup: ['test/support/podman.ts'],
  setupFiles: 'test/sandbox/needs-podman.ts',
};
const kubernetes = {
  name: 'kubernetes',
  // Pods are slow to start, and the rest of the shared suite is about the runner, which is as in Docker.
  include: [
    'test/sandbox/{isolation,provider-suite}.test.ts',
    'test/mounts/providers.test.ts',
    'test/memory/mount.test.ts',
    'test/previews/reach.test.ts',
    KUBERNETES_ONLY,
  ],
  env: { CUTTLE_TEST_SANDBOX: 'kubernetes' },
  globalSetup: ['test/support/kubernetes.ts'],
  setupFiles: 'test/kubernetes/needs-cluster.ts',
};
const nodes = { name: 'nodes', include: [NODES] };
const cluster = {
  name: 'cluster',
  include: ['test/api/*.test.ts'],
  env: { CUTTLE_TEST_CLUSTER: '1' },
};

export default defineConfig({
  test: {
    projects: (remote
      ? [main]
      : [main, simulation, browser, nodes, docker, kubernetes, ...(skipPostgres ? [] : [cluster])]
    ).map((test) => ({
      extends: true,
      test,
    })),
    maxWorkers: remote ? 1 : 4,
    // Loading the SDK again for each file would take a third of the run.
    isolate: false,
    globalSetup: ['test/support/scratch.ts'],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000, interval: 25 } },
  },
});
