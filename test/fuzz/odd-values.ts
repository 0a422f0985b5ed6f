// Values that a fuzzer seldom or never makes, put in each place of a request in turn.

import { createHash } from 'node:crypto';

/** It does not compress, so it is more than an index of PostgreSQL's can hold. */
const LONG = createHash('shake256', { outputLength: 3000 }).digest('base64url');
const TEXTS = ['/a\0b', 'a\ud800', '__proto__', LONG];
const NUMBERS = [-1, 0.5, 2 ** 31, 2 ** 53, 1e308];
const TIMES = ['0000-01-01T00:00:00+23:59', '9999-12-31T23:59:59.9999999-23:59', '2030-02-30T00:00:00Z'];
const HEADERS = { 'idempotency-key': 'ÿ', 'last-event-id': 'ÿ', 'anthropic-worker-id': LONG };
const CURSORS = [
  { time: '0000-01-01T00:00:00.000000Z' },
  { time: '9999-12-31T23:59:59.999999Z', backward: true },
  { id: undefined, position: undefined },
  { position: -(2 ** 31), end: 2 ** 31 - 1, queued: -1 },
  { position: 2 ** 31 - 1, end: -1, queued: 2 ** 31 - 1 },
];

/** Copies of a target's request, each with one odd value. `cursor` is a real one of its list, if it has one. */
export function* oddRequests(target, cursor?: string) {
  for (const part of ['params', 'body', 'form'])
    for (const value of oddCopies(target[part])) yield { ...target, [part]: value };
  for (const { name, schema } of target.parameters.filter((parameter) => parameter.in === 'query'))
    for (const value of name === 'page' ? oddCursors(cursor) : oddParameters(schema))
      yield { ...target, query: { ...target.query, [name]: value } };
  yield { ...target, headers: HEADERS };
}

function oddParameters(schema) {
  if (schema.format === 'date-time') return TIMES;
  // A choice can change what the response holds, so each is tried.
  if (schema.type === 'boolean') return ['true'];
  if (schema.enum || schema.const) return (schema.enum ?? [schema.const]).map(String);
  return schema.type === 'integer' ? ['-1', '999999999', `${2 ** 53}`] : [...TEXTS, 'a=\0', '9'.repeat(20)];
}

function oddCursors(cursor) {
  const encoded = (text) => Buffer.from(text).toString('base64url');
  const real = cursor && Buffer.from(cursor, 'base64url').toString();
  const changed = real?.startsWith('{')
    ? [...CURSORS.map((change) => ({ ...JSON.parse(real), ...change })), ...oddCopies(JSON.parse(real))]
    : [];
  return ['\0', encoded('/a\0'), ...changed.map((each) => encoded(JSON.stringify(each)))];
}

function* oddCopies(value) {
  if (typeof value === 'string')
    yield* /^\d{4}-/.test(value) ? TIMES : /^\d+$/.test(value) ? ['9'.repeat(400)] : [...TEXTS, `${value}\0`];
  else if (typeof value === 'number') yield* NUMBERS;
  else if (value instanceof Object)
    for (const [key, inner] of Object.entries(value)) {
      if (key === 'type') continue;
      if (key === 'metadata') yield* TEXTS.map((text) => ({ ...value, metadata: { [text]: 'a' } }));
      for (const odd of oddCopies(inner))
        yield Array.isArray(value) ? value.with(Number(key), odd) : { ...value, [key]: odd };
    }
}

let sent = 0;

/** Each `UNIQUE` in a body becomes a new number, so that no request is refused as a duplicate. */
export async function send(url: string, { method, path, key, params, query, body, form, headers }) {
  // In a URL, half of a surrogate pair can only be written as bytes that are not UTF-8.
  const escaped = (text) => text.split('\ud800').map(encodeURIComponent).join('%ED%A0%80');
  const filled = path.replace(/{(\w+)}/g, (_, name) => escaped(params[name]));
  const search = Object.entries(query).map(([name, value]) => `${name}=${escaped(value)}`);
  const response = await fetch(`${url}${filled}?${search.join('&')}`, {
    method,
    headers: { 'x-api-key': key, ...headers },
    body: form ? formOf(form) : JSON.stringify(body)?.replaceAll('UNIQUE', `${sent++}`),
  });
  const { status } = response;
  const type = response.headers.get('content-type');
  if (type?.split(';')[0] === 'application/json') return { status, json: await response.json() };
  await (type === 'text/event-stream' ? response.body?.cancel() : response.arrayBuffer());
  return { status };
}

/** A file is given as its name and its text. */
function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields))
    form.set(name, Array.isArray(value) ? new File([value[1]], value[0]) : value);
  return form;
}
