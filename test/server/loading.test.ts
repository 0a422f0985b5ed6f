// Loading packages is most of a start, and of an idle server's memory.

import { expect, onTestFinished, test } from 'vitest';
import manifest from '../../package.json';
import { cli } from '../support/cli.js';
import { TestServer } from '../support/server.js';

/** With this, Node names each module on stderr as it loads it. */
const NODE_DEBUG = 'module,esm';

const loadedBy = ({ stderr }) =>
  Object.keys(manifest.dependencies).filter((name) => stderr.includes(`node_modules/${name}/`));

function serverWith(CUTTLE_SANDBOX: string) {
  const server = new TestServer({ env: { CUTTLE_SANDBOX, NODE_DEBUG } });
  onTestFinished(() => server.destroy());
  return server;
}

test('help loads only the parser of the command line', async () => {
  expect(loadedBy(await cli({ NODE_DEBUG }, '--help'))).toEqual(['commander']);
});

test('a start with a config file loads only what it needs, and small packages', async () => {
  const server = serverWith('bubblewrap');
  await server.start();
  await server.stop();
  expect(loadedBy(server)).toEqual([
    'better-sqlite3',
    'commander',
    'content-disposition',
    'cookie',
    'croner',
    'env-paths',
    'eventsource-parser',
    'fastify',
    'image-meta',
    'ipaddr.js',
    'kysely',
    'lru-cache',
    'mime',
    'node-diff3',
    'pino',
    'prom-client',
    'proxy-from-env',
    'secure-json-parse',
    'yaml',
    'zod',
  ]);
});

test('a server with Kubernetes sandboxes loads their client', async () => {
  const server = serverWith('kubernetes');
  await server.start().catch(() => {});
  expect(loadedBy(server)).toContain('@kubernetes/client-node');
});
