// The API as OpenAPI 3.1, from the very schemas that check its requests, and the types that its handlers return.

import { createRequire } from 'node:module';
import * as z from 'zod';
import { flag, integer } from '../wire/paging.js';
import { TAKES } from '../wire/parse.js';
import { type ApiRoute, route } from './route.js';

type JsonSchema = z.core.JSONSchema.BaseSchema;

/** As scripts/describe-responses.mjs gives them. */
interface Responses {
  /** By signature, and then by status. */
  routes: Record<string, object>;
  error: JsonSchema;
  schemas: Record<string, JsonSchema>;
}

const BYTES = { type: 'string', format: 'binary' };

/** The document is made when it is first asked for. */
export function openApiRoute(routes: ApiRoute[]): ApiRoute {
  let document: object | undefined;
  const own = route('GET /openapi.json', { audience: 'anyone' }, async (): Promise<object> => {
    document ??= describe([own, ...routes]);
    return document;
  });
  return own;
}

function describe(routes: ApiRoute[]): object {
  const require = createRequire(import.meta.url);
  const { version }: { version: string } = require('cuttle/package.json');
  const responses: Responses = require('#responses');
  const paths: Record<string, Record<string, object>> = {};
  for (const each of routes) {
    const path = each.url.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [each.method.toLowerCase()]: operationOf(each, responses) };
  }
  return {
    openapi: '3.1.0',
    info: {
      title: 'Cuttle',
      version,
      description:
        'Responses may gain fields, and streams new types of event. Ignore those that you do not know.',
    },
    security: [{ bearer: [] }, { apiKey: [] }],
    paths,
    components: {
      schemas: responses.schemas,
      securitySchemes: {
        bearer: { type: 'http', scheme: 'bearer' },
        apiKey: { type: 'apiKey', in: 'header', name: 'x-api-key' },
      },
      responses: {
        Error: {
          description: 'A refusal or a failure',
          content: { 'application/json': { schema: responses.error } },
        },
      },
    },
  };
}

function operationOf(
  { method, url, audience, query, body, isUpload }: ApiRoute,
  { routes }: Responses,
): object {
  const { properties = {}, required = [] } = jsonSchemaOf(query);
  const text = { type: 'string' };
  return {
    operationId: `${method} ${url}`.toLowerCase().replace(/\W+/g, '_'),
    tags: [url.split('/')[2] ?? 'operations'],
    ...((audience === 'anyone' || audience === 'newcomers') && { security: [] }),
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
    requestBody: requestBodyOf({ body, isUpload }),
    responses: {
      ...routes[`${method} ${url}`],
      default: { $ref: '#/components/responses/Error' },
    },
  };
}

function requestBodyOf({ body, isUpload }: Pick<ApiRoute, 'body' | 'isUpload'>): object | undefined {
  if (!body)
    return isUpload
      ? { required: true, content: { 'application/octet-stream': { schema: BYTES } } }
      : undefined;
  return {
    required: !body.safeParse({}).success,
    content: { [isUpload ? 'multipart/form-data' : 'application/json']: { schema: jsonSchemaOf(body) } },
  };
}

function jsonSchemaOf(schema: z.core.$ZodType): JsonSchema {
  const { $schema, ...described } = z.toJSONSchema(schema, {
    io: 'input',
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      const meant = TAKES.get(zodSchema);
      if (meant) Object.assign(jsonSchema, jsonSchemaOf(meant()));
      // A query holds only text, which these two read.
      if (zodSchema === flag) jsonSchema.type = 'boolean';
      if (zodSchema instanceof z.ZodPipe && zodSchema.in === integer)
        Object.assign(jsonSchema, jsonSchemaOf(zodSchema.out), { type: 'integer', pattern: undefined });
    },
  });
  return described;
}
