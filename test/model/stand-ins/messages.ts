// Claude at Anthropic, Bedrock and Vertex: one set of rules for the body, in three envelopes. Each envelope is
// written from its maker's documentation, without the libraries that Cuttle uses.

import { createHash, createHmac } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { streamReply } from '../../../src/model/stand-in/reply.js';
import { findFault } from '../../../src/model/stand-in/rules.js';
import { demand } from './rules.js';
import { KEY, sendFrames, sendJson, serve, WINDOW } from './serve.js';

export const AWS_ENV = {
  AWS_ACCESS_KEY_ID: 'AKIDDUMMY',
  AWS_SECRET_ACCESS_KEY: 'dummy-secret',
  AWS_SESSION_TOKEN: KEY,
};

const anthropicError = (message, type = 'invalid_request_error') => ({
  type: 'error',
  error: { type, message },
});

/** `request.model` is what thinking is signed with, so no stand-in takes another's. */
function respond(standIn, request, response, { errorBody, overflow = (fault) => fault, send }) {
  const fault = findFault(request, { contextWindow: standIn.window });
  if (fault?.startsWith('prompt is too long')) return sendJson(response, 400, errorBody(overflow(fault)));
  demand(!fault, fault);
  const step = standIn.play(request);
  if (step.error)
    return sendJson(response, step.error.status, errorBody(step.error.message), step.error.headers);
  return send(response, streamReply(request, step), step);
}

function sendEvents(response, events, step) {
  const sent = step.throttled ? [events[0], anthropicError('Slow down', 'rate_limit_error')] : events;
  const frames = sent.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  return sendFrames(response, 'text/event-stream', frames, step);
}

/** Neither cloud takes a model in the body, Anthropic's own options, or media by URL. */
function cloudBody(body: string, version: string) {
  const { anthropic_version, ...params } = JSON.parse(body);
  demand(anthropic_version === version, 'anthropic_version: Field required');
  for (const field of ['model', 'speed', 'inference_geo'])
    demand(!(field in params), `${field}: Extra inputs are not permitted`);
  demand(!body.includes('"source":{"type":"url"'), 'URL sources are not supported');
  return params;
}

export async function gateway() {
  const name = 'claude-sonnet-4-6';
  const standIn = await serve((standIn, { method, url, headers, body }, response) => {
    demand(headers.authorization === `Bearer ${KEY}` && !headers['x-api-key'], 'invalid key', 401);
    demand(headers['anthropic-version'], 'anthropic-version: header is required');
    if (method === 'GET' && url.startsWith('/llm/v1/models/'))
      return sendJson(response, 200, {
        type: 'model',
        id: name,
        max_input_tokens: WINDOW,
        max_tokens: 20_000,
      });
    demand(`${method} ${url}` === 'POST /llm/v1/messages', 'Not found', 404);
    return respond(standIn, JSON.parse(body), response, { errorBody: anthropicError, send: sendEvents });
  }, anthropicError);
  const provider = { type: 'anthropic', base_url: `${standIn.url}/llm/`, api_key_env: 'KEY', auth: 'bearer' };
  return Object.assign(standIn, { name, provider });
}

export async function bedrock() {
  const name = 'us.anthropic.claude-sonnet-4-5-20250929-v1:0';
  const errorBody = (message) => ({ message });
  const standIn = await serve((standIn, incoming, response) => {
    if (incoming.headers.authorization !== `Bearer ${KEY}`) checkSignature(incoming);
    const model = /^\/model\/([^/:]+)\/invoke-with-response-stream$/.exec(incoming.url)?.[1];
    demand(model && incoming.method === 'POST', 'UnknownOperationException', 404);
    const { anthropic_beta, ...params } = cloudBody(incoming.body, 'bedrock-2023-05-31');
    demand(
      !incoming.body.includes('eager_input_streaming'),
      'eager_input_streaming: Extra inputs are not permitted',
    );
    standIn.betas = anthropic_beta;
    demand(!('stream' in params), 'stream: Extra inputs are not permitted');
    demand(!/"(tool_use_)?id":"[^"]{65}/.test(incoming.body), 'toolUseId must have length at most 64');
    return respond(standIn, { ...params, model: decodeURIComponent(model) }, response, {
      errorBody,
      overflow: () => 'Input is too long for requested model.',
      send: sendEventStream,
    });
  }, errorBody);
  return Object.assign(standIn, {
    name,
    provider: { type: 'bedrock', region: 'eu-west-1', base_url: standIn.url },
  });
}

function checkSignature({ method, url, headers, body }) {
  const form = /^AWS4-HMAC-SHA256 Credential=AKIDDUMMY\/(\S+), SignedHeaders=(\S+), Signature=(\w+)$/;
  const [, scope, signed = '', signature] = form.exec(headers.authorization) ?? [];
  const date = headers['x-amz-date'];
  demand(scope === `${date?.slice(0, 8)}/eu-west-1/bedrock/aws4_request`, 'Credential should be scoped', 403);
  const names = signed.split(';');
  demand(names.includes('host') && headers['x-amz-security-token'] === KEY, 'The token is invalid', 403);
  const sha = (text) => createHash('sha256').update(text).digest('hex');
  const path = url.split('/').map(encodeURIComponent).join('/');
  const canonical = [
    method,
    path,
    '',
    ...names.map((name) => `${name}:${headers[name]}`),
    '',
    signed,
    sha(body),
  ];
  const expected = [
    ...scope.split('/'),
    ['AWS4-HMAC-SHA256', date, scope, sha(canonical.join('\n'))].join('\n'),
  ].reduce(
    (key, part) => createHmac('sha256', key).update(part).digest(),
    `AWS4${AWS_ENV.AWS_SECRET_ACCESS_KEY}`,
  );
  demand(signature === expected.toString('hex'), 'The signature does not match', 403);
}

function sendEventStream(response, events, step) {
  const frames = events.map((event) =>
    frame(
      { ':message-type': 'event', ':event-type': 'chunk' },
      { bytes: Buffer.from(JSON.stringify(event)).toString('base64'), p: 'abcdef' },
    ),
  );
  const exception = { ':message-type': 'exception', ':exception-type': 'throttlingException' };
  const sent = step.throttled ? [frames[0], frame(exception, { message: 'Slow down' })] : frames;
  return sendFrames(response, 'application/vnd.amazon.eventstream', sent, step);
}

function frame(fields: Record<string, string>, payload: object) {
  const word = (value) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
  const checked = (...parts) => Buffer.concat([...parts, word(crc32(Buffer.concat(parts)))]);
  const headers = Buffer.concat(
    Object.entries(fields).flatMap(([name, value]) =>
      [[name.length], name, [7, 0, value.length], value].map((part) => Buffer.from(part)),
    ),
  );
  const body = Buffer.from(JSON.stringify(payload));
  return checked(checked(word(16 + headers.length + body.length), word(headers.length)), headers, body);
}

export async function vertex() {
  const name = 'claude-opus-4-5@20251101';
  const models = '/v1/projects/acme/locations/us-east5/publishers/anthropic/models';
  const standIn = await serve(
    (standIn, { method, url, headers, body }, response) => {
      if (url === '/token') {
        demand(new URLSearchParams(body).get('refresh_token') === 'dummy-refresh', 'invalid_grant');
        standIn.tokensIssued += 1;
        return sendJson(response, 200, { access_token: KEY, token_type: 'Bearer', expires_in: 3600 });
      }
      demand(headers.authorization === `Bearer ${KEY}`, 'Request had invalid credentials', 401);
      demand(`${method} ${url}` === `POST ${models}/${name}:streamRawPredict`, 'Model not found', 404);
      const params = cloudBody(body, 'vertex-2023-10-16');
      demand(params.stream, 'The stand-in only streams');
      return respond(standIn, { ...params, model: name }, response, {
        errorBody: (message) => [{ error: { message } }],
        overflow: () => 'Prompt is too long',
        send: sendEvents,
      });
    },
    (message) => [{ error: { message } }],
  );
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-vertex-'));
  const credentials_file = join(folder, 'credentials.json');
  const credentials = {
    type: 'external_account_authorized_user',
    client_id: 'dummy',
    client_secret: 'dummy',
    refresh_token: 'dummy-refresh',
    token_url: `${standIn.url}/token`,
  };
  writeFileSync(credentials_file, JSON.stringify(credentials));
  const { close } = standIn;
  return Object.assign(standIn, {
    name,
    tokensIssued: 0,
    provider: {
      type: 'vertex',
      project: 'acme',
      region: 'us-east5',
      credentials_file,
      base_url: `${standIn.url}/v1`,
    },
    close: () => close().then(() => rmSync(folder, { recursive: true })),
  });
}
