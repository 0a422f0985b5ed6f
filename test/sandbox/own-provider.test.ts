// The provider that the docs write from the exported names alone.

import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { EXTENDING } from '../harness/examples.js';

const page = readFileSync(`${EXTENDING}/sandbox-provider.md`, 'utf8');
const [, PROVIDER] = /```js\n(\/\/ my-provider\.mjs.*?)```/s.exec(page);

/** Runs `program` after the provider's module, with `root` as the folder for its sandboxes. */
async function printedBy(provider: string, program: string) {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-provider-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const source = `${provider}\nconst root = ${JSON.stringify(join(folder, 'own'))};\n${program}`;
  const env = { PATH: process.env.PATH, HOME: folder, CUTTLE_DATA_DIR: join(folder, 'data') };
  const run = promisify(execFile);
  return (await run(process.execPath, ['--input-type=module', '--eval', source], { env })).stdout.trim();
}

/** The names of the cases that it fails, of those that match. */
const failuresOf = (provider: string, pattern = /./) =>
  printedBy(
    provider,
    `import { sandboxProviderSuite } from 'cuttle/testing';
    for (const { name, run } of sandboxProviderSuite({ open: () => myProvider(root) }))
      if (${pattern}.test(name)) await run().catch(({ message }) => console.log(name, message));`,
  );

test('it passes the suite', async () => {
  expect(await failuresOf(PROVIDER)).toBe('');
});

test('a server runs its tools on it', async () => {
  const program = `import { createCuttle } from 'cuttle';
    const cuttle = await createCuttle({ port: 0, sandboxProvider: () => myProvider(root) });
    await cuttle.execute('write', { file_path: 'note', content: 'kept' });
    console.log((await cuttle.execute('bash', { command: 'cat note' })).text, (await readdir(root)).length);
    await cuttle.close();
    console.log((await readdir(root)).length);`;
  expect(await printedBy(PROVIDER, program)).toBe('kept 1\n0');
});

test.each([
  ["passes on the server's variables", 'env: ENV', 'env: { ...process.env, ...ENV }', /server's files/],
  ['leaves mounts writable', "writable ? '--bind' : '--ro-bind'", "'--bind'", /keeper/],
  ['shares a folder', "'--tmpfs', '/tmp'", "'--bind', root, '/tmp'", /another sandbox/],
  ['forgets its sandboxes', 'list: () => readdir(root)', 'list: async () => []', /outlives/],
])('the suite fails one that %s', async (_, sound, faulty, name) => {
  expect(PROVIDER).toContain(sound);
  expect(await failuresOf(PROVIDER.replace(sound, faulty), name)).toMatch(name);
});
