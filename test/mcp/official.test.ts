// Cuttle against the MCP project's reference server and its conformance suite.

import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';
import { freePorts } from '../support/ports.js';
import { LOCAL, official } from './official.js';
import { bearer, PATIENT, sessionWith } from './servers.js';

const cuttle = useDeployment({ env: LOCAL, config: PATIENT });

/** A port may be used twice. With a credential of its own, a session gets no earlier server's tools. */
const sessionAt = async (url: string) =>
  sessionWith(cuttle, { url }, await cuttle.vault(bearer({ url }, 'dummy-token')));

test.each([
  ['streamableHttp', '/mcp'],
  ['sse', '/sse'],
])('server-everything works over %s, and again after it restarts', async (transport, path) => {
  const [port] = await freePorts(1);
  const everything = await official('server-everything', [transport], port);
  const session = await sessionAt(everything.origin + path);
  const call = (name: string, input = {}) => ({ name: `mcp__crm__${name}`, input });

  const [echo, sum, image, structured, links, resource, wrong] = await session.run(
    call('echo', { message: 'héllo' }),
    call('get-sum', { a: 2, b: 3 }),
    call('get-tiny-image'),
    call('get-structured-content', { location: 'Chicago' }),
    call('get-resource-links', { count: 1 }),
    call('get-resource-reference'),
    call('get-sum', { a: 'two' }),
  );
  expect(echo).toMatchObject({ text: 'Echo: héllo', isError: false });
  expect(sum.text).toContain('5');
  expect(image.content).toContainEqual({
    type: 'image',
    source: { type: 'base64', media_type: 'image/png', data: expect.any(String) },
  });
  expect(JSON.parse(structured.text)).toHaveProperty('temperature');
  expect(links.content[1].text).toMatch(/^\[Resource .*demo:\/\//);
  expect(resource.content[1].text).toMatch(/^\[Resource demo:.*\]\nResource 1/);
  expect(wrong).toMatchObject({ isError: true, text: expect.stringMatching(/invalid/i) });

  await everything.stop();
  await official('server-everything', [transport], port);
  expect(await session.run(call('echo', { message: 'again' }))).toMatchObject([{ text: 'Echo: again' }]);
  expect(await session.errors()).toMatchObject([
    { message: expect.stringMatching(/left out: simulate-research-query \([^;]*tasks\)\.$/) },
  ]);
});

// test/programs/mcp-auth.test.ts runs auth/*. The other client scenarios need a client that can ask its user.
test.each([
  { scenario: 'initialize', calls: [], passes: ['mcp-client-initialization'] },
  {
    scenario: 'tools_call',
    calls: [{ name: 'mcp__crm__add_numbers', input: { a: 2, b: 3 } }],
    passes: ['tool-add-numbers'],
  },
  {
    scenario: 'sse-retry',
    calls: [{ name: 'mcp__crm__test_reconnection', input: {} }],
    passes: ['client-sse-graceful-reconnect', 'client-sse-last-event-id'],
  },
])('the conformance scenario $scenario', async ({ scenario, calls, passes }) => {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-conformance-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  // With no client to start, the suite serves the scenario until it is interrupted, and then saves its checks.
  const suite = await official('conformance', ['client', '--scenario', scenario, '--output-dir', folder]);
  await expect.poll(suite.output).toContain('Ctrl+C');
  const session = await sessionAt(`${suite.origin}/mcp`);
  expect(await session.run(...calls)).toMatchObject(calls.map(() => ({ isError: false })));
  expect(await session.errors()).toEqual([]);
  suite.child.kill('SIGINT');
  await expect.poll(suite.output).toContain('Checks saved');

  const checks = JSON.parse(readFileSync(join(folder, readdirSync(folder)[0], 'checks.json'), 'utf8'));
  // A busy machine may reconnect late, which is no fault of the client's. Too early would be.
  const judged = checks.filter(
    ({ status, details }) => status !== 'INFO' && !details?.slightlyLate && !details?.veryLate,
  );
  expect(judged.filter(({ status }) => status !== 'SUCCESS')).toEqual([]);
  expect(judged.map(({ id }) => id)).toEqual(expect.arrayContaining(passes));
});
