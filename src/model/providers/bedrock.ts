// Claude on Amazon Bedrock: the Messages API inside InvokeModelWithResponseStream.

import { createHash } from 'node:crypto';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { defaultProvider } from '@aws-sdk/credential-provider-node';
import { Sha256 } from '@smithy/core/checksum';
import { EventStreamMarshaller } from '@smithy/core/event-streams';
import { fromUtf8, toUtf8 } from '@smithy/core/serde';
import { SignatureV4 } from '@smithy/signature-v4';
import * as z from 'zod';
import { withShortCallIds } from '../cross-provider.js';
import { ModelError, type ModelRequest } from '../model.js';
import { type Body, bodyOf, chunksOf } from './body.js';
import { credentialsFrom } from './cloud-credentials.js';
import { type Exchange, exchange, fetchJson } from './exchange.js';
import { asksForNotes, messagesBetas, messagesBody, streamsInput } from './messages-request.js';
import { ResponseBuilder, type StreamEvent } from './messages-response.js';
import { streamRefusal } from './refusals.js';
import {
  type ProviderConnection,
  refuseAnthropicOptions,
  type Target,
  type Upstream,
  urlUnder,
} from './upstream.js';

interface Account {
  region: string;
  profile?: string;
  base_url?: string;
  /** A Bedrock API key, which takes the place of a signature. */
  apiKey: string | undefined;
}

/** The status that each exception would have had, had it come before the stream. */
const STATUSES: Record<string, number> = { validationException: 400, throttlingException: 429 };

const STREAMED_INPUT = 'fine-grained-tool-streaming-2025-05-14';

const tokenCount = z.object({ inputTokens: z.int().min(0) });
/** Bedrock counts for only some of its models, and under a model's own id, not that of a profile across regions. */
const PROFILE_PREFIX = /^[a-z-]+\.(?=anthropic\.)/;
const UNCOUNTED = /support counting tokens|model identifier is invalid/i;

export function bedrock(
  { region, profile, base_url, apiKey }: Account,
  connection: ProviderConnection,
): Upstream {
  const baseUrl = base_url ?? `https://bedrock-runtime.${region}.amazonaws.com`;
  const chain = defaultProvider({ profile, clientConfig: { region } });

  const urlOf = (name: string, method: string): URL =>
    urlUnder(baseUrl, `model/${encodeURIComponent(name)}/${method}`);

  async function authorise(
    url: URL,
    body: Body,
    signal: AbortSignal,
  ): Promise<Pick<Exchange, 'headers' | 'secrets'>> {
    if (apiKey) return { headers: { authorization: `Bearer ${apiKey}` }, secrets: connection.secrets };
    const credentials = await credentialsFrom('AWS', chain, signal);
    const signer = new SignatureV4({ service: 'bedrock', region, credentials, sha256: Sha256 });
    const { protocol, hostname, host, pathname: path } = url;
    const { headers } = await signer.sign({
      method: 'POST',
      protocol,
      hostname,
      path,
      query: Object.fromEntries(url.searchParams),
      // The signer takes this for the hash of the body, which it could not read in pieces.
      headers: { host, 'x-amz-content-sha256': await sha256Of(body) },
    });
    return { headers, secrets: [...connection.secrets, credentials.sessionToken, credentials.accessKeyId] };
  }

  return {
    needsMaxTokens: true,

    async respond(target, request, options) {
      const { signal, onSpent } = options;
      const url = urlOf(target.name, 'invoke-with-response-stream');
      const body = invocationOf(target, request);
      const authority = await authorise(url, body, signal);
      const response = new ResponseBuilder(target.id, options, asksForNotes(target));
      await exchange({ ...connection, ...authority, url, body, signal, onSpent }, async (answer) => {
        for await (const event of eventsIn(answer)) response.push(event);
      });
      return response.finish();
    },

    async countTokens(target, request, signal) {
      const url = urlOf(target.name.replace(PROFILE_PREFIX, ''), 'count-tokens');
      const invocation = await buffer(chunksOf(invocationOf(target, request)));
      const invokeModel = { body: invocation.toString('base64') };
      const body = bodyOf({ input: { invokeModel } });
      const authority = await authorise(url, body, signal);
      try {
        return tokenCount.safeParse(await fetchJson({ ...connection, ...authority, url, body, signal })).data
          ?.inputTokens;
      } catch (error) {
        if (error instanceof ModelError && UNCOUNTED.test(error.message)) return undefined;
        throw error;
      }
    },
  };
}

function invocationOf(target: Target, request: ModelRequest): Body {
  refuseAnthropicOptions(target);
  const messages = withShortCallIds(request.messages);
  // Bedrock streams a call's input for a beta, and refuses the field on a tool.
  const { model, stream, ...params } = messagesBody(target, { ...request, messages }, false);
  const betas = [...messagesBetas(target), ...(streamsInput(target) ? [STREAMED_INPUT] : [])];
  return bodyOf({
    anthropic_version: 'bedrock-2023-05-31',
    anthropic_beta: betas.length > 0 ? betas : undefined,
    ...params,
  });
}

async function sha256Of(body: Body): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of chunksOf(body)) hash.update(chunk);
  return hash.digest('hex');
}

function eventsIn(answer: AsyncIterable<Buffer>): AsyncIterable<StreamEvent> {
  const frames = new EventStreamMarshaller({ utf8Encoder: toUtf8, utf8Decoder: fromUtf8 });
  return frames.deserialize<StreamEvent>(Readable.from(answer), async (frame) => {
    const [kind = '', message] = Object.entries(frame)[0] ?? [];
    const json = toUtf8(message?.body ?? '');
    if (kind.endsWith('Exception')) throw streamRefusal(json, STATUSES[kind]);
    if (kind !== 'chunk') return { type: 'ping' };
    return JSON.parse(Buffer.from(JSON.parse(json).bytes, 'base64').toString());
  });
}
