// The API as OpenAPI 3.1, from the very schemas that check its requests.

import { createRequire } from 'node:module';
import * as z from 'zod';
import { TAKES } from '../wire/parse.js';
import { type ApiRoute, route } from './route.js';

type JsonSchema = z.core.JSONSchema.BaseSchema;

const ERROR = z.object({
  type: z.literal('error'),
  request_id: z.string(),
  error: z.object({
    type: z.string(),
    message: z.string(),
    details: z.object({ error_code: z.string() }).optional(),
  }),
});

/** The document is made when it is first asked for. */
export function openApiRoute(routes: ApiRoute[]): ApiRoute {
  let document: object | undefined;
  return route('GET /openapi.json', { audience: 'anyone' }, async () => {
    document ??= describe(routes);
    return document;
  });
}

function describe(routes: ApiRoute[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const each of routes) {
    const path = each.url.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [each.method.toLowerCase()]: operationOf(each) };
  }
  const { version }: { version: string } = createRequire(import.meta.url)('cuttle/package.json');
  return {
    openapi: '3.1.0',
    info: {
      title: 'Cuttle',
      version,
      description: 'Responses have the types that @anthropic-ai/sdk gives them.',
    },
    security: [{ bearer: [] }, { apiKey: [] }],
    paths,
    components: {
      securitySchemes: {
        bearer: { type: 'http', scheme: 'bearer' },
        apiKey: { type: 'apiKey', in: 'header', name: 'x-api-key' },
      },
      responses: {
        Error: {
          description: 'A refusal or a failure',
          content: { 'application/json': { schema: jsonSchemaOf(ERROR) } },
        },
      },
    },
  };
}

function operationOf({ method, url, audience, query, body, isUpload }: ApiRoute): object {
  const { properties = {}, required = [] } = jsonSchemaOf(query);
  const content = isUpload ? { '*/*': {} } : body && { 'application/json': { schema: jsonSchemaOf(body) } };
  const text = { type: 'string' };
  return {
    operationId: `${method} ${url}`.toLowerCase().replace(/\W+/g, '_'),
    tags: [url.split('/')[2] ?? 'operations'],
    ...(audience === 'anyone' && { security: [] }),
    parameters: [
      ...[...url.matchAll(/:(\w+)/g)].map(([, name]) => ({ name, in: 'path', required: true, schema: text })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: 'query',
        required: required.includes(name),
        schema,
      })),
      ...(method === 'POST' ? [{ name: 'Idempotency-Key', in: 'header', schema: text }] : []),
    ],
    requestBody: content && { content },
    responses: {
      200: {
        description: 'Success',
        content: { [url.endsWith('/stream') ? 'text/event-stream' : '*/*']: {} },
      },
      default: { $ref: '#/components/responses/Error' },
    },
  };
}

function jsonSchemaOf(schema: z.ZodType): JsonSchema {
  const { $schema, ...described } = z.toJSONSchema(schema, {
    io: 'input',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      const meant = TAKES.get(zodSchema);
      if (meant) Object.assign(jsonSchema, jsonSchemaOf(meant()));
    },
  });
  return described;
}
