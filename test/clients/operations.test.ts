import { readFileSync } from 'node:fs';
import Anthropic from '@anthropic-ai/sdk';
import OldAnthropic from 'anthropic-sdk-0';
import { expect, test } from 'vitest';
import { expectRefusal, useDeployment } from '../support/deployment.js';
import { tour } from './tour.js';

const cuttle = useDeployment();

/** What the SDK has under `beta` for other products. Anything new is taken to be of Managed Agents. */
const OF_OTHER_PRODUCTS = /^(models|messages|userProfiles|compliance|organization\.(?!webhooks))/;

/** The methods that make a request, by their dotted names. */
function operationsOf(resource, path = []) {
  const own = Object.getOwnPropertyNames(Object.getPrototypeOf(resource))
    .filter(
      (method) =>
        method !== 'constructor' &&
        /_client\s*\.\s*(get|post|put|patch|delete|getAPIList)\(/.test(resource[method]),
    )
    .map((method) => ({ name: [...path, method].join('.'), resource, method }));
  const inner = Object.entries(resource).filter(([name, value]) => name !== '_client' && value?._client);
  return [...own, ...inner.flatMap(([name, value]) => operationsOf(value, [...path, name]))].filter(
    ({ name }) => !OF_OTHER_PRODUCTS.test(name),
  );
}

const unsupported = [
  ...readFileSync('docs/reference/clients/compatibility.md', 'utf8').matchAll(/^\| `([\w.]+\.)\*` /gm),
].map(([, prefix]) => prefix);

test.each([
  ['1.25', Anthropic, { header: 'authorization', query: false }],
  ['0.x', OldAnthropic, { header: 'x-api-key', query: true }],
])('every operation of SDK %s is exercised, or named as unsupported', async (_, Client, habits) => {
  const requests = [];
  const watching = (url, init) => {
    if (String(url).includes('/v1/agents'))
      requests.push({ url: String(url), headers: new Headers(init.headers) });
    return fetch(url, init);
  };
  const client = new Client({
    baseURL: cuttle.url,
    apiKey: cuttle.key,
    authToken: null,
    maxRetries: 0,
    fetch: watching,
  });
  const operations = operationsOf(client.beta);
  const called = new Set();
  for (const { name, resource, method } of operations) {
    const real = resource[method].bind(resource);
    resource[method] = (...given) => called.add(name) && real(...given);
  }
  await tour(client, cuttle);

  const left = operations.filter(({ name }) => !called.has(name));
  expect(called.size).toBeGreaterThan(80);
  expect(
    left.map(({ name }) => name).filter((name) => !unsupported.some((prefix) => name.startsWith(prefix))),
  ).toEqual([]);
  for (const { resource, method } of left.filter(({ name }) =>
    /^(\w+|organization\.webhooks)\.list$/.test(name),
  ))
    await expectRefusal(resource[method](), 404, /cuttle worker|webhook_endpoints/);
  expect([requests[0].headers.has(habits.header), requests[0].url.includes('beta=true')]).toEqual([
    true,
    habits.query,
  ]);
});

test('/openapi.json describes each request as it is checked', async () => {
  const { openapi, paths } = await (await fetch(`${cuttle.url}/openapi.json`)).json();
  const bodyOf = (path) => paths[path].post.requestBody.content['application/json'].schema;
  expect(openapi).toBe('3.1.0');
  expect(bodyOf('/v1/agents')).toMatchObject({
    required: ['name', 'model'],
    additionalProperties: false,
    properties: { model: { anyOf: [{ type: 'string' }, { required: ['id'] }] } },
  });
  expect(JSON.stringify(bodyOf('/v1/sessions/{id}/events').properties.events.items)).toContain(
    'user.define_outcome',
  );
  expect(paths['/v1/sessions/{id}/threads/{innerId}/stream'].get.parameters.map(({ name }) => name)).toEqual([
    'id',
    'innerId',
    'event_deltas',
  ]);
  expect(paths['/healthz'].get.security).toEqual([]);
  const ids = Object.values(paths).flatMap((path) =>
    Object.values(path).map(({ operationId }) => operationId),
  );
  expect(new Set(ids).size).toBe(ids.length);
});
