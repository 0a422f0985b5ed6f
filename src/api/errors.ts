import type { Socket } from 'node:net';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { ApiError, invalid, notSupported, quote } from '../wire/errors.js';
import { newId } from '../wire/ids.js';

/** Parts of the API that a client may well ask for, and that are not here. */
const UNSUPPORTED: [RegExp, string][] = [
  [
    /^\/v1\/organizations/,
    `${notSupported('the organization routes')} For webhooks, use /v1/webhook_endpoints.`,
  ],
  [
    /^\/v1\/tunnels/,
    'In Cuttle, tunnels are replaced by `cuttle worker`. With --mcp, it serves an MCP server from inside your network.',
  ],
];

export function unknownRoute({ method, url }: FastifyRequest): ApiError {
  const [path = ''] = url.split('?');
  // From this status, an MCP client learns that there is no stream to listen to and no session to end.
  if (path === '/mcp')
    return new ApiError(405, '/mcp takes only POST. Add it to your client as a Streamable HTTP server.');
  const explanation = UNSUPPORTED.find(([pattern]) => pattern.test(path))?.[1];
  return new ApiError(404, explanation ?? `Cuttle has no route ${method} ${quote(path)}.`);
}

/** What a client is told of a failure. What went wrong inside the server goes only to its log. */
export function refusalOf(error: unknown, request: FastifyRequest): ApiError {
  const refusal = toApiError(error);
  if (refusal.status >= 500)
    request.log.error({ err: error, route: request.routeOptions.url }, 'request failed');
  return refusal;
}

/** Answers any failure in the API's envelope. */
export function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const refusal = refusalOf(error, request);
  if (refusal.status === 405) reply.header('allow', 'POST');
  if (refusal.status === 409) reply.header('x-should-retry', 'false');
  // Fastify would hang up on a client that is still sending, which then sees a reset and never this answer.
  // A connection that ends in any case, as a refused handshake's does, must still say so.
  if (reply.raw.shouldKeepAlive) reply.removeHeader('connection');
  reply.code(refusal.status).header('request-id', request.id).send(refusal.envelope(request.id));
}

/** For what is not HTTP that Node can read, and so never becomes a request. */
export function refuseUnreadable(error: NodeJS.ErrnoException, socket: Socket): void {
  const tooLong = error.code === 'HPE_HEADER_OVERFLOW';
  const id = newId('req');
  const body = JSON.stringify(
    invalid(
      tooLong ? 'The URL and headers may hold at most 16 KB.' : 'The request is not valid HTTP.',
    ).envelope(id),
  );
  const headers = `content-type: application/json\r\nrequest-id: ${id}\r\ncontent-length: ${body.length}\r\nconnection: close`;
  if (socket.writable && error.code?.startsWith('HPE_'))
    socket.write(`HTTP/1.1 400 Bad Request\r\n${headers}\r\n\r\n${body}`);
  socket.destroy();
}

function toApiError(error: unknown): ApiError {
  if (error instanceof ApiError) return error;
  const status = error instanceof Error && 'statusCode' in error ? Number(error.statusCode) : 500;
  if (status === 413) return new ApiError(413, 'body: A request may hold at most 32 MB.');
  if (status === 415) return invalid('content-type: Not a media type. Send application/json.');
  if (status < 500 && error instanceof Error) return invalid(error.message);
  return new ApiError(
    500,
    "The server could not complete this request. Its log has the cause, under this request's id.",
  );
}
