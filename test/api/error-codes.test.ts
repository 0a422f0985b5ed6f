// The SDK chooses the class of an error from its status and its code together.

import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { useDeployment } from '../support/deployment.js';

const cuttle = useDeployment();
const create = (params = {}) => cuttle.beta.environments.create({ name: 'e', ...params });
const send = (body, headers) => cuttle.client.post('/v1/environments', { body, headers });
const encoded = (body, encoding) => send(body, { 'content-encoding': encoding });
const inCharset = (body, charset) => send(body, { 'content-type': `application/json; charset=${charset}` });
const upload = () => cuttle.beta.files.upload({ file: new File(['a'], 'a.txt') });
const JSON_TEXT = '{"name":"é"}';

test.each(
  Object.entries({
    async BetaEnvironmentArchivedError() {
      const { id } = await cuttle.beta.environments.archive((await create()).id);
      return cuttle.beta.sessions.create({ agent: (await cuttle.agent()).id, environment_id: id });
    },
    BetaEnvironmentNotFoundError: async () =>
      cuttle.beta.sessions.create({ agent: (await cuttle.agent()).id, environment_id: 'env_missing' }),
    BetaInvalidConfigTypeChangeError: async () =>
      cuttle.beta.environments.update((await create()).id, { config: { type: 'self_hosted' } }),
    BetaInvalidMetadataError: () => create({ metadata: { key: 'x'.repeat(513) } }),
    FileNotDownloadableError: async () => cuttle.beta.files.download((await upload()).id),
    RequestJSONValuesLimitExceededError: () => create({ description: Array(100_000).fill(0) }),
    RequestBodyEncodingUnsupportedError: () => encoded(Buffer.from(JSON_TEXT), 'compress'),
    RequestBodyEncodingInvalidError: () => encoded(gzipSync(JSON_TEXT).subarray(0, -4), 'gzip'),
    RequestBodyTooLargeAfterDecodingError: () =>
      encoded(gzipSync(Buffer.alloc(2 ** 25 + 1), { level: 1 }), 'gzip'),
    UnsupportedCharsetError: () => inCharset(Buffer.from(JSON_TEXT, 'utf16le'), 'UTF-16'),
  }),
)('the SDK throws %s', async (name, request) => {
  expect(await request().catch((error) => error.constructor.name)).toBe(name);
});

test('a compressed body is read, as is one in Latin-1 or with the wrong charset named', async () => {
  const created = await Promise.all([
    encoded(gzipSync(JSON_TEXT), 'gzip'),
    encoded(deflateSync(JSON_TEXT), 'deflate'),
    encoded(brotliCompressSync(JSON_TEXT), 'br'),
    inCharset(Buffer.from(JSON_TEXT, 'latin1'), '"ISO-8859-1"'),
    inCharset(Buffer.from(JSON_TEXT), 'ISO-8859-1'),
    inCharset(Buffer.from(JSON_TEXT), 'windows-1252'),
  ]);
  expect(created.map(({ name }) => name)).toEqual(Array(6).fill('é'));
});
