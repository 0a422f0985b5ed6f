import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { betaAgentToolset20260401 } from '@anthropic-ai/sdk/tools/agent-toolset/node';
import { expect, onTestFinished, test } from 'vitest';
import { fromMcpResult } from '../../src/proxies/mcp/results.js';
import { REST_WAS_CUT } from '../../src/proxies/web/page.js';
import { givenFor } from '../../src/runtime/tasks/script-results.js';

const refusal = (words) => ({ error: expect.stringMatching(words) });

test("what the SDK's own tools cut is an error to a script, and the rest is plain", async () => {
  const workdir = mkdtempSync(join(tmpdir(), 'cuttle-results-'));
  const tools = betaAgentToolset20260401({ workdir, env: { PATH: process.env.PATH } });
  onTestFinished(async () => {
    for (const tool of tools) await tool.close?.();
    rmSync(workdir, { recursive: true });
  });
  const given = async (name, input) =>
    givenFor(name, { type: 'user.tool_result' }, await tools.find((tool) => tool.name === name).run(input));
  expect(await given('bash', { command: 'touch $(seq 201); seq 30000 | tee n' })).toEqual(
    refusal(/30000 characters.*in parts/),
  );
  expect(await given('glob', { pattern: '*' })).toEqual(refusal(/200 paths.*Narrow/));
  expect(await given('grep', { pattern: '.' })).toEqual(refusal(/first matches.*Narrow/));
  expect(await given('grep', { pattern: 'x' })).toEqual({ value: '' });
  expect(await given('glob', { pattern: 'x' })).toEqual({ value: '' });
  expect(await given('bash', { command: 'seq 2' })).toEqual({ value: '1\n2' });
});

test('a page is given without its heading, and only if it is whole', () => {
  const given = (text) =>
    givenFor('web_fetch', { type: 'agent.tool_result' }, `From https://example.test/\n\n${text}`);
  expect(given('[1]')).toEqual({ value: '[1]' });
  expect(given(`[1${REST_WAS_CUT}`)).toEqual(refusal(/longer.*Download/));
});

test('an MCP result is empty if it has nothing, and an error if some was left out', () => {
  const given = (content) =>
    givenFor('say', { type: 'agent.mcp_tool_result' }, fromMcpResult({ content }).text);
  expect(given([])).toEqual({ value: '' });
  expect(given([{ type: 'audio', data: 'AAAA', mimeType: 'audio/wav' }])).toEqual(refusal(/audio\/wav/));
});
