// The MCP conformance suite's scenarios for a server, against /mcp.

import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { ROOT } from '../support/server.js';

const cuttle = useDeployment();

/** The statuses of each one's checks. */
const APPLICABLE = {
  'server-initialize': ['SUCCESS'],
  ping: ['SUCCESS'],
  'tools-list': ['SUCCESS'],
  'dns-rebinding-protection': ['SUCCESS', 'SUCCESS'],
  // It goes no further than to warn that there is no session id, which a stateless server never gives.
  'server-sse-multiple-streams': ['WARNING'],
};

const NOT_APPLICABLE = {
  "They call the suite's own fixture tools":
    /^(tools-call-|elicitation-|json-schema-2020-12$|server-sse-polling$)/,
  'They need capabilities that Cuttle does not declare': /^(resources-|prompts-|completion-|logging-)/,
};

/** The suite can send no key, so this adds one, and changes nothing else. */
async function relayWithKey() {
  const relay = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, 'x-api-key': cuttle.key };
    const onward = request(cuttle.url + incoming.url, { method: incoming.method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward.on('error', () => outgoing.destroy()));
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => relay.close().closeAllConnections());
  return `http://127.0.0.1:${relay.address().port}/mcp`;
}

test('every scenario passes, or is known not to apply', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-conformance-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const suite = join(ROOT, 'node_modules/@modelcontextprotocol/conformance/dist/index.js');
  const args = ['server', '--url', await relayWithKey(), '--suite', 'all', '--output-dir', folder];
  const preload = ['--import', join(import.meta.dirname, 'preload.mjs')];
  // Its exit code counts the scenarios that do not apply.
  await new Promise((resolve) =>
    execFile(process.execPath, [...preload, suite, ...args], { env: {} }, resolve),
  );

  const results = readdirSync(folder).map((name) => [
    /^server-(.+)-\d{4}-\d\d-\d\dT/.exec(name)[1],
    JSON.parse(readFileSync(join(folder, name, 'checks.json'), 'utf8')).map(({ status }) => status),
  ]);
  const applies = ([name]) => !Object.values(NOT_APPLICABLE).some((pattern) => pattern.test(name));
  expect(Object.fromEntries(results.filter(applies))).toEqual(APPLICABLE);
});
