import type { FastifyRequest } from 'fastify';
import * as z from 'zod';
import { ApiError, type ErrorEnvelope, invalid } from '../../wire/errors.js';
import { type ApiRoute, route } from '../route.js';
import type { Sent } from '../sent.js';
import { principalOf } from './sign-in.js';

const LOOPBACK = /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/;

/** Never a batch, which would count as one request against a rate limit. The MCP package checks the rest. */
const message = z.looseObject({ jsonrpc: z.literal('2.0') });

interface McpMessage {
  jsonrpc: '2.0';
  id?: string | number | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string; data?: unknown };
}

type McpAnswer =
  | Sent<200, 'application/json', McpMessage>
  | Sent<200, 'text/event-stream', McpMessage>
  | Sent<202, never, never>
  | Sent<400, 'application/json', McpMessage | ErrorEnvelope>;

export function mcpRoutes(): ApiRoute[] {
  return [
    route('POST /mcp', { audience: 'also_readers', body: message }, async (call): Promise<McpAnswer> => {
      const { request } = call.reply;
      const { role, signInId } = principalOf(request);
      if (signInId) throw new ApiError(403, "/mcp takes an API key, and not a browser's sign-in.");
      if (isFromForeignPage(request))
        throw new ApiError(403, 'Origin: A web page may not use /mcp. Call it from a program.');
      if (call.header('idempotency-key')) throw invalid('Idempotency-Key: /mcp takes none. Leave it out.');
      const { answerMcp } = await import('../mcp/server.js');
      await answerMcp(call.reply, role === 'read_only');
    }),
  ];
}

/** That a page's origin is the request's host proves nothing by itself, since the owner of a name can point it here. */
function isFromForeignPage({ headers: { origin, host = '' } }: FastifyRequest): boolean {
  return origin !== undefined && !(LOOPBACK.test(host) && origin === `http://${host}`);
}
