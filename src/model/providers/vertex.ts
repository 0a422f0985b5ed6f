// Claude on Google's Vertex AI: the Messages API inside streamRawPredict.

import { readFile } from 'node:fs/promises';
import { GoogleAuth } from 'google-auth-library';
import { credentialsFrom } from './cloud-credentials.js';
import { postForEvents } from './exchange.js';
import { jsonBody } from './json-body.js';
import { asksForNotes, betaHeader, messagesBody } from './messages-request.js';
import { ResponseBuilder } from './messages-response.js';
import { type ProviderConnection, refuseAnthropicOptions, type Upstream, urlUnder } from './upstream.js';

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

  return {
    needsMaxTokens: true,

    async respond(target, request, options) {
      const { signal, onSpent } = options;
      refuseAnthropicOptions(target);
      const { model, ...params } = messagesBody(target, request);
      const url = urlUnder(
        baseUrl,
        `${models}/${encodeURIComponent(model).replaceAll('%40', '@')}:streamRawPredict`,
      );
      const body = jsonBody({ anthropic_version: 'vertex-2023-10-16', ...params });
      const authority = Object.fromEntries(await credentialsFrom('Google Cloud', authorise, signal));
      const headers = { ...authority, ...betaHeader(target) };
      const secrets = [...connection.secrets, authority.authorization?.replace('Bearer ', '')];
      const response = new ResponseBuilder(target.id, options, asksForNotes(target));
      await postForEvents({ ...connection, url, headers, secrets, body, signal, onSpent }, (data) =>
        response.push(JSON.parse(data)),
      );
      return response.finish();
    },
  };
}

function hostOf(region: string): string {
  if (region === 'global') return 'aiplatform.googleapis.com';
  return region.includes('-')
    ? `${region}-aiplatform.googleapis.com`
    : `aiplatform.${region}.rep.googleapis.com`;
}
