// `cuttle serve`, as an operator meets it.

import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { clientFor, MODEL } from '../support/client.js';
import { Conversation, ofType } from '../support/conversation.js';
import { ownDeployment } from '../support/deployment.js';
import { API_KEY, ROOT, TestServer } from '../support/server.js';

const run = promisify(execFile);

function server(options = {}) {
  const made = new TestServer(options);
  onTestFinished(() => made.destroy());
  return made;
}

test('a first start makes a private key, and the snippet that it prints runs a real command', async () => {
  const first = await server({ env: { CUTTLE_API_KEY: undefined } }).start();
  const keyFile = join(first.dataDir, 'api-key');
  const key = readFileSync(keyFile, 'utf8').trim();
  expect(first.stdout.split('\n').slice(0, 2)).toEqual([
    `Cuttle is listening on ${first.url}`,
    `The API key is in ${keyFile}`,
  ]);
  expect([statSync(first.dataDir).mode & 0o777, statSync(keyFile).mode & 0o777]).toEqual([0o700, 0o600]);

  const snippet = first.stdout.match(/^ {2}.*/gm).join('\n');
  const { stdout } = await run(process.execPath, ['--input-type=module', '-e', snippet], {
    cwd: ROOT,
    env: {},
  });
  expect(stdout).toContain('not a language model');
  expect(stdout).toMatch(/agent\.tool_result Linux sandbox/);

  await first.stop();
  await first.start();
  expect((await clientFor(first.url, key).beta.sessions.list()).data).toMatchObject([{ status: 'idle' }]);
  expect(first.stdout + first.stderr).not.toContain(key);
});

test('the quickstart example runs', async () => {
  const { url } = await server().start();
  const env = { CUTTLE_URL: url, CUTTLE_API_KEY: API_KEY };
  const { stdout } = await run(process.execPath, ['--import', 'tsx', 'examples/quickstart.ts'], {
    cwd: ROOT,
    env,
  });
  expect(stdout).toContain('1 1 2 3 5 8 13 21');
  expect(stdout).toMatch(/end_turn\n$/);
});

test.each([
  ['there is no key', {}],
  ["ANTHROPIC_API_KEY holds Cuttle's own", { ANTHROPIC_API_KEY: 'cuttle_dummy' }],
  ['ANTHROPIC_API_KEY holds the admin key', { ANTHROPIC_API_KEY: API_KEY }],
])('a real model fails its turn, naming the setting, when %s', async (_, env) => {
  const cuttle = await ownDeployment({ env: { CUTTLE_MODEL_API_KEY: undefined, ...env } });
  const events = await (await cuttle.converse([], { model: MODEL })).turn('Hello.');
  expect(ofType(events, 'session.error')[0].error.message).toContain('CUTTLE_MODEL_API_KEY');
  expect(events.at(-1).stop_reason.type).toBe('retries_exhausted');
  expect(cuttle.model.requests).toEqual([]);
});

test('ANTHROPIC_API_KEY does not go to CUTTLE_MODEL_BASE_URL', async () => {
  const cuttle = await ownDeployment({
    env: { CUTTLE_MODEL_API_KEY: undefined, ANTHROPIC_API_KEY: 'dummy' },
  });
  const [{ error }] = ofType(await (await cuttle.converse()).turn('Key?'), 'session.error');
  expect(error.message).toContain('Set CUTTLE_MODEL_API_KEY to the key for CUTTLE_MODEL_BASE_URL');
  expect([...cuttle.modelKeys]).toEqual([]);
});

test.each(['SIGTERM', 'SIGINT'])(
  '%s ends open streams and exits with 0, having logged only JSON',
  async (signal) => {
    const cuttle = await ownDeployment({ args: ['--log-level', 'debug'] });
    const { conversation, bash } = await cuttle.workbench();
    await bash('echo private words');
    const history = await conversation.history();
    expect(await cuttle.server.stop(signal)).toBe(0);
    expect(await conversation.rest()).toEqual([]);

    const lines = cuttle.server.stderr
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines).toContainEqual(
      expect.objectContaining({ level: 'debug', route: '/v1/agents', status: 200 }),
    );
    expect(cuttle.server.stderr).not.toContain('private words');
    await cuttle.server.start();
    expect(await new Conversation(cuttle.client, conversation.id).history()).toEqual(history);
  },
);

test('a second server on the same data, or the same port, is refused', async () => {
  const first = await server().start();
  await expect(server({ env: { CUTTLE_DATA_DIR: first.dataDir } }).start()).rejects.toThrow(
    'Another Cuttle server',
  );
  await expect(server({ args: ['--port', new URL(first.url).port] }).start()).rejects.toThrow('CUTTLE_PORT');
});

test("a start removes no file that is not Cuttle's own", async () => {
  const made = server();
  const notes = join(made.dataDir, 'sandboxes/my-project/notes.txt');
  mkdirSync(dirname(notes), { recursive: true });
  writeFileSync(notes, 'mine');
  expect(await made.sandboxes().list()).toEqual([]);
  await (await made.start()).stop();
  expect(readFileSync(notes, 'utf8')).toBe('mine');
});

test('a data folder with a long and odd name works', async () => {
  const holder = server();
  const CUTTLE_DATA_DIR = join(holder.folder, `it's "$data" é ${'x'.repeat(150)}`);
  const { bash, conversation } = await (await ownDeployment({ env: { CUTTLE_DATA_DIR } })).workbench();
  expect((await bash('echo fine')).text).toBe('fine');
  await conversation.client.beta.sessions.delete(conversation.id);
});

test.each([
  ['CUTTLE_PORT', 'eighty', 2],
  ['CUTTLE_MODEL_BASE_URL', 'api.example', 2],
  ['CUTTLE_SANDBOX', 'none', 2],
  ['CUTTLE_API_KEY', 'two words', 2],
  ['CUTTLE_CONFIG', '/dev/null/config.yaml', 2],
  ['CUTTLE_ROLES', 'api', 2],
  ['CUTTLE_DATA_DIR', '/dev/null/data', 1],
  ['CUTTLE_DATABASE_URL', 'postgres://127.0.0.1:1/cuttle', 1, { CUTTLE_ROLES: 'harness' }],
])('a wrong %s stops the start, and is named', (variable, value, code, others = {}) =>
  expect(server({ env: { ...others, [variable]: value } }).start()).rejects.toThrow(
    new RegExp(`exited with ${code}: cuttle: .*${variable}`),
  ),
);

test('without bubblewrap, the start stops and says what to install', () =>
  expect(server({ env: { PATH: '/nonexistent' } }).start()).rejects.toThrow('apt-get install bubblewrap'));

test('where user namespaces are blocked, the start stops and says how to allow them', () => {
  const wrapper = [
    'bwrap',
    '--dev-bind',
    '/',
    '/',
    '--unshare-user',
    '--disable-userns',
    '--uid',
    '1000',
    '--die-with-parent',
  ];
  return expect(server({ wrapper }).start()).rejects.toThrow(/user namespaces.*apparmor_parser/s);
});
