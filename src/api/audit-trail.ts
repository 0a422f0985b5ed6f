// Writes the audit log for every route. A record commits with its change if it can, and otherwise before the answer.

import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import * as z from 'zod';
import { fastSpread } from '../base/fast-spread.js';
import { type AuditEntry, type AuditSource, addAuditRecords } from '../catalog/audit.js';
import { noteAuthor } from '../catalog/authorships.js';
import { actorOf, type Principal } from '../catalog/keys.js';
import type { Caller } from '../store/caller.js';
import type { Database, Sql } from '../store/database.js';
import { isId } from '../wire/ids.js';
import { type AuditRule, idOf, recordableId, ruleFor, usualRule } from './audit-rules.js';
import { isInnerConnection } from './inner-connection.js';

declare module 'fastify' {
  interface FastifyInstance {
    auditDatabase: Database;
  }
  interface FastifyRequest {
    /** Set while a change is under way. It records that change, unless that has been done. */
    recordChange: (() => Promise<void>) | null;
  }
}

const pathIds = z.object({ id: z.string().optional(), innerId: z.string().optional() });

/** Holds back a refusal until it is on record, and likewise the answer of a handler that sends its own. */
export function keepAuditTrail(app: FastifyInstance, database: Database): void {
  app.decorate('auditDatabase', database).decorateRequest('recordChange', null);
  app.addHook('onSend', (request, { statusCode }, payload, done) => {
    const { principal, recordChange } = request;
    // If a record cannot be written, the error that says so passes through here too.
    const recording =
      statusCode === 403 && principal && !request.is404
        ? database.write((sql) => addAuditRecords(sql, sourceOf(request, principal), [refusalOf(request)]))
        : statusCode < 400 && recordChange?.();
    if (!recording) return done();
    recording.then(
      () => done(),
      (error: Error) => {
        if (payload instanceof Readable) payload.destroy();
        done(error);
      },
    );
  });
}

/** Does what a request asks, on record. Rehearsals and repeats do not come this way. */
export async function audited<Answer>(
  request: FastifyRequest,
  caller: Caller,
  act: (caller: Caller) => Promise<Answer>,
): Promise<Answer> {
  const rule = ruleFor(request.method, request.routeOptions.url ?? '');
  if (!rule) return act(caller);

  const add = async (sql: Sql, answer: unknown, effect: AuditRule['effect']): Promise<void> => {
    // A route that is open to anyone is recorded if its handler finds out who is asking.
    if (!request.principal) return;
    const source = sourceOf(request, request.principal);
    const entry = entryOf(request, rule, answer);
    await addAuditRecords(sql, source, rule.entries?.(entry, answer) ?? [entry]);
    if (effect) await noteAuthor(sql, source, entry.resource, effect);
  };
  let recorded: Promise<void> | undefined;
  const recordAfterwards = (answer?: unknown): Promise<void> => {
    // An update that gave no receipt found nothing to change.
    const effect = request.method === 'POST' && rule.effect === 'changes' ? null : rule.effect;
    recorded ??= request.server.auditDatabase.write((sql) => add(sql, answer, effect));
    return recorded;
  };
  const receipt: Caller['receipt'] = async (sql, kept, sessionId) => {
    await caller.receipt?.(sql, kept, sessionId);
    recorded = add(sql, kept, rule.effect);
    await recorded;
  };
  request.recordChange = recordAfterwards;
  try {
    const answer = await act(fastSpread(caller, { receipt }));
    await recordAfterwards(answer);
    return answer;
  } finally {
    // One that lost to its twin is still answered, and has changed nothing.
    request.recordChange = null;
  }
}

export function sourceOf(request: FastifyRequest, principal: Principal): Required<AuditSource> {
  return {
    workspaceId: principal.workspace_id,
    actor: actorOf(principal),
    key_id: principal.id,
    ...arrivalOf(request),
  };
}

/** How a request reached the server, whoever made it. */
export function arrivalOf(
  request: FastifyRequest,
): Required<Pick<AuditSource, 'via' | 'ip' | 'request_id' | 'route'>> {
  return {
    via: isInnerConnection(request.socket) ? 'mcp_server' : 'api',
    ip: request.ip,
    request_id: request.id,
    route: `${request.method} ${request.routeOptions.url}`,
  };
}

function entryOf(
  request: FastifyRequest,
  rule: AuditRule,
  answer: unknown,
  accept = recordableId,
): AuditEntry {
  const { action, resourceType: type, idFrom } = rule;
  const path = pathIds.parse(request.params);
  const id = accept(idFrom === 'answer' ? idOf(answer) : path[idFrom]);
  const isInSession = request.routeOptions.url?.startsWith('/v1/sessions/:id');
  const session_id = type === 'session' ? id : isInSession ? accept(path.id) : undefined;
  return { action, resource: { type, id: id ?? null }, session_id };
}

/** Nothing has checked the path of a refused request, so only what has the form of an id is kept. */
function refusalOf(request: FastifyRequest): AuditEntry {
  const { method, routeOptions } = request;
  const { url = '' } = routeOptions;
  const rule = { ...(ruleFor(method, url) ?? usualRule(method, url)), action: 'access_refused' };
  return entryOf(request, rule, undefined, (text) => (isId(text ?? '') ? recordableId(text) : undefined));
}
