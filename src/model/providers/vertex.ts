// Claude on Google's Vertex AI: the Messages API inside streamRawPredict.

import { readFile } from 'node:fs/promises';
import { GoogleAuth } from 'google-auth-library';
import { bodyOf } from './body.js';
import { credentialsFrom } from './cloud-credentials.js';
import { type Exchange, fetchJson, postForEvents } from './exchange.js';
import { asksForNotes, betaHeader, countBody, messagesBody, tokenCount } from './messages-request.js';
import { ResponseBuilder } from './messages-response.js';
import {
  type ProviderConnection,
  refuseAnthropicOptions,
  type Target,
  type Upstream,
  urlUnder,
} from './upstream.js';

interface Account {
  region: string;
  project: string;
  credentials_file?: string;
  base_url?: string;
}

export function vertex(
  { region, project, credentials_file, base_url }: Account,
  connection: ProviderConnection,
): Upstream {
  const baseUrl = base_url ?? `https://${hostOf(region)}/v1`;
  const models = `projects/${project}/locations/${region}/publishers/anthropic/models`;
  let auth: GoogleAuth | undefined;

  async function authorise(): Promise<Headers> {
    // Given only the name of a file that it cannot use, the library would go on with no credentials at all.
    auth ??= new GoogleAuth({
      projectId: project,
      credentials: credentials_file && JSON.parse(await readFile(credentials_file, 'utf8')),
      scopes: 'https://www.googleapis.com/auth/cloud-platform',
    });
    return auth.getRequestHeaders();
  }

  async function exchangeFor(
    target: Target,
    method: string,
    params: object,
    signal: AbortSignal,
  ): Promise<Exchange> {
    refuseAnthropicOptions(target);
    const authority = Object.fromEntries(await credentialsFrom('Google Cloud', authorise, signal));
    return {
      ...connection,
      url: urlUnder(baseUrl, `${models}/${method}`),
      headers: { ...authority, ...betaHeader(target) },
      secrets: [...connection.secrets, authority.authorization?.replace('Bearer ', '')],
      body: bodyOf({ anthropic_version: 'vertex-2023-10-16', ...params }),
      signal,
    };
  }

  return {
    needsMaxTokens: true,

    async respond(target, request, options) {
      const { signal, onSpent } = options;
      const { model, ...params } = messagesBody(target, request);
      const method = `${encodeURIComponent(model).replaceAll('%40', '@')}:streamRawPredict`;
      const exchange = await exchangeFor(target, method, params, signal);
      const response = new ResponseBuilder(target.id, options, asksForNotes(target));
      await postForEvents({ ...exchange, onSpent }, (data) => response.push(JSON.parse(data)));
      return response.finish();
    },

    async countTokens(target, request, signal) {
      const exchange = await exchangeFor(
        target,
        'count-tokens:rawPredict',
        countBody(target, request),
        signal,
      );
      return tokenCount.safeParse(await fetchJson(exchange)).data?.input_tokens;
    },
  };
}

function hostOf(region: string): string {
  if (region === 'global') return 'aiplatform.googleapis.com';
  return region.includes('-')
    ? `${region}-aiplatform.googleapis.com`
    : `aiplatform.${region}.rep.googleapis.com`;
}
