import type { FastifyReply, FastifyRequest } from 'fastify';
import * as z from 'zod';
import { fastSpread } from '../base/fast-spread.js';
import { actorOf, payerOf } from '../catalog/keys.js';
import type { Caller } from '../store/caller.js';
import { rehearse } from '../store/caller.js';
import type { Receipts } from '../store/receipts.js';
import { invalid } from '../wire/errors.js';
import { flag } from '../wire/paging.js';
import { parse } from '../wire/parse.js';
import { audited } from './audit-trail.js';
import type { Audience } from './auth.js';

type Method = 'GET' | 'POST' | 'DELETE';

export interface ApiRoute {
  method: string;
  url: string;
  audience: Audience | undefined;
  /** Set if its body is bytes, and not JSON. */
  isUpload?: boolean;
  query: z.ZodType;
  /** Of an upload, this only describes the fields of its form. */
  body?: z.ZodType;
  handle(request: FastifyRequest, reply: FastifyReply, receipts?: Receipts): Promise<unknown>;
  /** Hears of a request that a rate limit turns away, before its client does. The body is unread. */
  onThrottled?(request: ThrottledCall): Promise<void>;
}

export type ThrottledCall = Pick<ApiCall<unknown, unknown>, 'workspaceId' | 'id' | 'header'>;

/** A request whose every part has been checked. */
export interface ApiCall<Query, Body> extends Caller {
  /** The `:id` and `:innerId` of the path. */
  id: string;
  innerId: string;
  query: Query;
  body: Body;
  header(name: string): string | undefined;
  reply: FastifyReply;
}

const nothing = z.strictObject({});
const params = z.object({ id: z.string().default(''), innerId: z.string().default('') });

interface Options<Query extends z.ZodType, Body extends z.ZodType> {
  query?: Query;
  body?: Body;
  audience?: Audience;
  /** Set if its answer lets its holder act as the caller. It is then repeated to no other key, even of the same person. */
  isCallersOwn?: boolean;
  /** Whether this request only asks what would happen. Its Idempotency-Key is then left for the real one. */
  isRehearsal?(query: z.output<Query>): boolean;
  /** Makes the answer to a repeat, if its receipt keeps only a part of that. */
  restore?(kept: unknown, body: z.output<Body>): unknown;
}

/**
 * A query or body that has no schema here must be empty. Every POST takes an Idempotency-Key,
 * and every change is in the audit log, as audit-rules.ts says.
 * /openapi.json describes the type that the handler returns, so `Answer` keeps its literals.
 */
export function route<
  Query extends z.ZodType = typeof nothing,
  Body extends z.ZodType = typeof nothing,
  const Answer = unknown,
>(
  signature: `${Method} /${string}`,
  { audience, isCallersOwn, isRehearsal, restore, ...schemas }: Options<Query, Body>,
  handler: (call: ApiCall<z.output<Query>, z.output<Body>>) => Promise<Answer>,
): ApiRoute {
  // A schema is missing only where its type parameter has taken the default.
  const { query, body } = { query: nothing, body: nothing, ...schemas } as { query: Query; body: Body };
  const [method = '', url = ''] = signature.split(' ');
  return {
    method,
    url,
    audience,
    query,
    body: schemas.body,
    async handle(request, reply, receipts) {
      const given = { ...Object(request.query) };
      const { id, innerId } = params.parse(request.params);
      const call = fastSpread(callerOf(request), {
        id,
        innerId,
        query: parse(query, given),
        body: parse(body, request.body === undefined ? {} : request.body),
        header: headersOf(request),
        reply,
      });
      const key = method === 'POST' ? idempotencyKey(request) : undefined;
      const act = (caller: Caller): Promise<Answer> => handler(fastSpread(call, caller));
      if (isRehearsal?.(call.query)) return rehearse(call.workspaceId, act);
      // A receipt belongs to a workspace, which someone who is signing in has yet to get.
      if (key === undefined || !receipts || !request.principal)
        return audited(request, { workspaceId: call.workspaceId }, act);
      const asked = [url, call.id, call.innerId, call.body, ...Object.entries(given).sort()];
      if (isCallersOwn) asked.push(request.principal.id);
      return receipts.once<unknown>(
        call,
        key,
        asked,
        (caller) => audited(request, caller, act),
        restore && ((kept) => restore(kept, call.body)),
      );
    },
  };
}

const dryRun = z.strictObject({ dry_run: flag });

/** A POST that, with `dry_run=true`, is refused or answered as it would be, and changes nothing. */
export function rehearsable<Body extends z.ZodType>(
  signature: `POST /${string}`,
  body: Body,
  handler: (call: ApiCall<unknown, z.output<Body>>) => Promise<unknown>,
): ApiRoute {
  return route(signature, { query: dryRun, body, isRehearsal: ({ dry_run }) => dry_run }, handler);
}

export interface UploadCall<Query> extends Pick<Caller, 'workspaceId' | 'actor'> {
  /** The `:id` of the path. */
  id: string;
  contentType: string;
  query: Query;
  body: AsyncIterable<Buffer>;
  /** As the client states it, if it does. */
  size: number | undefined;
  header(name: string): string | undefined;
  /** Makes the change, unless its Idempotency-Key has an answer. `digest` stands for the body. */
  once<Answer>(digest: string, act: (caller: Caller) => Promise<Answer>): Promise<Answer>;
}

/** A POST whose body is bytes of any type, which the handler reads as they come. */
export function upload<Query extends z.ZodType>(
  url: `/${string}`,
  schema: Query,
  handler: (upload: UploadCall<z.output<Query>>) => Promise<unknown>,
): ApiRoute {
  return {
    method: 'POST',
    url,
    audience: undefined,
    isUpload: true,
    query: schema,
    async handle(request, _, receipts) {
      const { raw, headers } = request;
      const { workspaceId, actor, payer } = callerOf(request);
      const query = parse(schema, { ...Object(request.query) });
      const key = idempotencyKey(request);
      const { id } = params.parse(request.params);
      // A client that is refused while it is still sending must get to read why, and to use its connection again.
      const body = raw.iterator({ destroyOnReturn: false });
      // The rest flows only once the iterator has let go, which a handler that failed may not have seen to.
      const drain = (): void =>
        void body.return?.().then(
          () => raw.resume(),
          () => {},
        );
      return handler({
        workspaceId,
        actor,
        id,
        contentType: headers['content-type'] ?? '',
        query,
        body,
        size: Number(headers['content-length']) || undefined,
        header: headersOf(request),
        once: (digest, act) =>
          key === undefined || !receipts
            ? audited(request, { workspaceId, actor, payer }, act)
            : receipts.once({ workspaceId, actor }, key, [url, id, query, digest], (caller) =>
                audited(request, { ...caller, actor, payer }, act),
              ),
      })
        .catch((error: unknown) =>
          Promise.reject(raw.errored ? invalid('body: The upload broke off.') : error),
        )
        .finally(drain);
    },
  };
}

export function throttledOf(request: FastifyRequest, reply: FastifyReply): ThrottledCall {
  const workspaceId = reply.getHeader('anthropic-workspace-id')?.toString() ?? '';
  return { workspaceId, id: params.parse(request.params).id, header: headersOf(request) };
}

function callerOf({ principal }: FastifyRequest): Caller {
  return principal
    ? {
        workspaceId: principal.workspace_id,
        actor: actorOf(principal),
        payer: payerOf(principal),
        isAdmin: principal.role === 'admin',
      }
    : { workspaceId: '' };
}

function headersOf({ headers }: FastifyRequest): (name: string) => string | undefined {
  return (name) => headers[name]?.toString() || undefined;
}

function idempotencyKey({ headers }: FastifyRequest): string | undefined {
  const key = headers['idempotency-key']?.toString() || undefined;
  if (key !== undefined && key.length > 255)
    throw invalid('Idempotency-Key: Must be at most 255 characters.');
  return key;
}
