import { randomBytes } from 'node:crypto';
import { existsSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { configFrom } from '../../src/config/config.js';
import { readSettings } from '../../src/config/settings.js';
import { Accounts } from '../../src/model/accounts.js';
import { serverFiles } from '../../src/server/server-files.js';
import { cli } from '../support/cli.js';
import { ownDeployment } from '../support/deployment.js';
import { API_KEY, ON_HOST } from '../support/server.js';

const folder = mkdtempSync(join(process.env.CUTTLE_TEST_SCRATCH, 'secrets-'));
const newMasterKey = () => randomBytes(32).toString('base64');
const MASTER_KEY = newMasterKey();

function fileOf(content: string) {
  const path = join(folder, randomBytes(6).toString('hex'));
  writeFileSync(path, content);
  return path;
}

test.each(['%', '%\n', '%\r\n', '\ufeff%\r\n'])('a file of %j gives only the secret', (form) => {
  const given = {
    CUTTLE_MASTER_KEY: MASTER_KEY,
    CUTTLE_API_KEY: 'admin',
    CUTTLE_MODEL_API_KEY: 'model',
    CUTTLE_SEARCH_API_KEY: 'search',
    CUTTLE_DATABASE_URL: 'postgres://cuttle:password@db/cuttle',
    CUTTLE_BLOB_URL: 's3://cuttle/production',
  };
  const files = Object.entries(given).map(([name, value]) => [
    `${name}_FILE`,
    fileOf(form.replace('%', value)),
  ]);
  expect(readSettings({}, Object.fromEntries(files))).toEqual(readSettings({}, given));
});

test.each([
  [
    'missing',
    { CUTTLE_MASTER_KEY_FILE: MASTER_KEY },
    /^CUTTLE_MASTER_KEY_FILE names a file that does not exist\. Correct the path\.$/,
  ],
  ['a folder', { CUTTLE_API_KEY_FILE: folder }, /CUTTLE_API_KEY_FILE .* cannot be read \(EISDIR\)/],
  ['empty', { CUTTLE_MASTER_KEY_FILE: fileOf('\ufeff\n') }, /CUTTLE_MASTER_KEY_FILE names an empty file/],
  ['wrong', { CUTTLE_MASTER_KEY_FILE: fileOf('short') }, /CUTTLE_MASTER_KEY_FILE names must be 32 bytes/],
  ['one of two forms', { CUTTLE_API_KEY: 'a', CUTTLE_API_KEY_FILE: fileOf('a') }, /Both CUTTLE_API_KEY and/],
])('a file that is %s is refused', (_, env, message) => {
  expect(() => readSettings({}, env)).toThrow(message);
});

test('a flag wins over a file', () => {
  expect(readSettings({ apiKey: 'flag' }, { CUTTLE_API_KEY_FILE: fileOf('file') }).apiKey).toBe('flag');
});

describe("a model's key", () => {
  const configOf = (provider) =>
    configFrom({ providers: { own: { type: 'openai', ...provider } }, models: { own: { provider: 'own' } } });
  const accountOf = (id, env, config = configFrom({})) =>
    new Accounts({ settings: {}, config, env }).destinationOf(id).account;

  test.each([
    ['claude-sonnet-5-5', 'ANTHROPIC_API_KEY_FILE'],
    ['google/gemini', 'GOOGLE_API_KEY_FILE'],
  ])('for %s comes from %s', (id, variable) => {
    expect(accountOf(id, { [variable]: fileOf('key\n') })).toMatchObject({ apiKey: 'key', fix: undefined });
    expect(accountOf(id, { [variable]: fileOf('') }).fix).toContain(`${variable} names an empty file`);
  });

  test('and headers come from the files that the config names, and count as secrets', () => {
    const config = configOf({
      api_key_file: fileOf('key\r\n'),
      headers: { pass: { file: fileOf('word\n') } },
    });
    const account = accountOf('own', {}, config);
    expect(account).toMatchObject({ apiKey: 'key', headers: { pass: 'word' } });
    expect(account.secrets).toEqual(expect.arrayContaining(['key', 'word']));
    expect(() => accountOf('own', {}, configOf({ api_key_file: join(folder, 'none') }))).toThrow(
      'providers.own.api_key_file names a file that does not exist',
    );
    expect(() => configOf({ api_key_file: 'a', api_key_env: 'A' })).toThrow('Give either');
  });

  test('is among the files that no jail sees', () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    vi.stubEnv('CUTTLE_DATABASE_URL_FILE', '/a');
    vi.stubEnv('OPENAI_API_KEY_FILE', '/b');
    const config = configOf({ api_key_file: '/c', headers: { pass: { file: '/d' } } });
    expect(serverFiles(readSettings({}, {}), config).own).toEqual(
      expect.arrayContaining(['/a', '/b', '/c', '/d']),
    );
  });
});

test('a server and its commands run on keys in files, which a sandbox on the host does not see', async () => {
  // Any file under /usr would be in view. No vendor is asked, since the stand-in serves every model.
  const [inView, neighbour] = ['GPL-3', 'GPL-2'].map((name) => `/usr/share/common-licenses/${name}`);
  const keys = {
    CUTTLE_API_KEY_FILE: fileOf(`${API_KEY}\n`),
    CUTTLE_MASTER_KEY_FILE: fileOf(`${MASTER_KEY}\n`),
  };
  const model = { CUTTLE_MODEL_API_KEY: undefined, CUTTLE_MODEL_API_KEY_FILE: fileOf('from-a-file\n') };
  const cuttle = await ownDeployment({
    env: { ...ON_HOST, ...keys, ...model, CUTTLE_API_KEY: undefined, OPENAI_API_KEY_FILE: inView },
  });
  const { bash } = await cuttle.workbench();
  const { text } = await bash(`for file in ${inView} ${neighbour}; do test -s $file && echo $file; done`);
  expect(text.trim()).toBe(neighbour);
  expect([...cuttle.modelKeys]).toEqual(['from-a-file']);

  const { server } = cuttle;
  expect(existsSync(join(server.dataDir, 'master-key'))).toBe(false);
  const env = { ...keys, CUTTLE_DATA_DIR: server.dataDir };
  expect(JSON.parse((await cli(env, 'keys', 'list', '--json')).stdout)).toEqual([]);

  await server.stop();
  const successor = fileOf(`${newMasterKey()}\r\n`);
  await cli({ ...env, CUTTLE_NEW_MASTER_KEY_FILE: successor }, 'keys', 'rotate-master');
  server.options.env.CUTTLE_MASTER_KEY_FILE = successor;
  await server.start();
  expect((await cuttle.raw('GET', '/v1/identity')).status).toBe(200);

  const worker = cli({ ...env, CUTTLE_ENVIRONMENT_KEY_FILE: fileOf('') }, 'worker', '--url', server.url);
  await expect(worker).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining('an empty file') });
});
