import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { configFrom, readConfig } from '../../src/config/config.js';

const folder = mkdtempSync(join(tmpdir(), 'cuttle-config-'));
afterAll(() => rmSync(folder, { recursive: true }));

function read(content) {
  writeFileSync(join(folder, 'cuttle.yaml'), content);
  return readConfig(join(folder, 'cuttle.yaml'));
}

const CLEAN = 'model:\n  max_retries: 3\nsandboxes:\n  max_live: 5\n';

test.each([
  ['clean', CLEAN],
  ['with a byte-order mark and CRLF', `\ufeff${CLEAN.replaceAll('\n', '\r\n')}`],
  ['in UTF-16', Buffer.from(`\ufeff${CLEAN}`, 'utf16le')],
  ['with a comment and lone CRs', `# limits\n${CLEAN}`.replaceAll('\n', '\r')],
  ['in several documents', '---\nmodel: {max_retries: 3}\n---\n---\nsandboxes: {max_live: 5}\n...\n'],
  ['with comments and an empty section', `# limits\nturns:\n${CLEAN}`],
  ['as JSON', '{"model": {"max_retries": 3}, "sandboxes": {"max_live": 5}}'],
])('a file that is %s reads the same', async (_, content) => {
  expect(await read(content)).toEqual(configFrom({ model: { max_retries: 3 }, sandboxes: { max_live: 5 } }));
});

test('by default an unclaimed sandbox lasts 10 minutes, and a replaced checkpoint 30 days', async () => {
  expect(await read('')).toMatchObject({
    sandboxes: { unclaimed_seconds: 600 },
    checkpoints: { expire_days: 30 },
  });
});

test.each([
  [`${CLEAN}  memory_mb: 8GB\n`, /^CUTTLE_CONFIG: .*cuttle\.yaml:5: sandboxes\.memory_mb: /],
  [`${CLEAN}  max_alive: 1\n`, /cuttle\.yaml:5: sandboxes\.max_alive: Unknown field/],
  [`${CLEAN}\tdisk_mb: 1\n`, /cuttle\.yaml:5: Tabs/],
  [`${CLEAN}---\nmodel: {}\n`, /cuttle\.yaml:6: model: An earlier document/],
  ['models:\n  fast:\n    provider: nowhere\n', /yaml:3: models\.fast\.provider: Must be one of the names/],
  ['models:\n  a*b: {}\n', /yaml:2: .*A \* may only come last/],
  ['providers:\n  a: {type: openai}\n', /yaml:2: providers\.a\.api_key_env: Required/],
  ['providers:\n  a: {type: vllm, api_key: sk-1}\n', /yaml:2: providers\.a\.api_key: Unknown field/],
  [
    'providers:\n  a: {type: vllm, api_key_env: sk-1}\n',
    /yaml:2: providers\.a\.api_key_env: Must be the name[^1]*$/,
  ],
  ['providers:\n  a: {type: gemini}\n', /yaml:2: providers\.a\.type: .*bedrock/],
  ['- a list\n', /cuttle\.yaml:1: Expected/],
  [Buffer.from(`# caf\xe9\n${CLEAN}`, 'latin1'), /cuttle\.yaml: This is not text in UTF-8/],
  [`${CLEAN}turn:\n  a: 1\n`, /cuttle\.yaml:5: turn: Unknown field/],
  ['models:\n  a: {}\n  gpt-4.1:\n    window: 1\n', /yaml:4: models\."gpt-4\.1"\.window: /],
  ['model:\n  max_retries: x\nturns: 1\n', /yaml:2: model\.max_retries: .*\n.*yaml:3: turns: /],
])('a mistake is located (%#)', (content, message) => expect(read(content)).rejects.toThrow(message));
