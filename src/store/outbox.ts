// A webhook is queued in the transaction of its event, so there is never one without the other.

import type { BetaWebhookEvent } from '@anthropic-ai/sdk/resources/beta/webhooks';
import { newId } from '../wire/ids.js';
import { now } from '../wire/time.js';
import type { WebhookData, WebhookEndpoint } from '../wire/webhooks.js';
import type { Database, Sql } from './database.js';
import { prepared } from './prepared.js';
import { fromJson } from './schema.js';

/** A server is one organization, and has no id for it. */
const ORGANIZATION = '00000000-0000-0000-0000-000000000000';

/** The writes under way that have queued something. */
const queuing = new WeakSet<Sql>();

const endpointRows = prepared((sql, { workspaceId }: { workspaceId: string }) =>
  sql.selectFrom('webhook_endpoints').select('body').where('workspace_id', '=', workspaceId),
);

/** Call it within a write. */
export async function notify(sql: Sql, workspaceId: string, ...events: WebhookData[]): Promise<void> {
  if (events.length === 0) return;
  const endpoints = (await endpointRows(sql, { workspaceId }))
    .map(({ body }) => fromJson<WebhookEndpoint>(body))
    .filter(({ status }) => status === 'enabled');
  for (const data of events) {
    const wanting = endpoints.filter(({ event_types }) => event_types.includes(data.type));
    if (wanting.length === 0) continue;
    const place = { organization_id: ORGANIZATION, workspace_id: workspaceId };
    await enqueue(sql, workspaceId, wanting, {
      type: 'event',
      id: newId('whe'),
      created_at: now(),
      data: { ...data, ...place },
    });
  }
}

/** Gives the ids of the deliveries. */
export async function enqueue(
  sql: Sql,
  workspace_id: string,
  endpoints: { id: string }[],
  event: BetaWebhookEvent,
): Promise<string[]> {
  const created_at = now();
  const shared = {
    workspace_id,
    created_at,
    due_at: created_at,
    status: 'pending',
    attempts: '[]',
  } as const;
  const rows = endpoints.map(({ id }) => ({
    ...shared,
    id: newId('whdl'),
    endpoint_id: id,
    event: JSON.stringify(event),
  }));
  await sql.insertInto('webhook_deliveries').values(rows).execute();
  queuing.add(sql);
  return rows.map(({ id }) => id);
}

/** Ends a delivery's wait for its next attempt. One that is being sent is left alone. */
export async function hasten(sql: Sql, deliveryId: string): Promise<void> {
  await sql
    .updateTable('webhook_deliveries')
    .set({ due_at: now() })
    .where('id', '=', deliveryId)
    .where('status', '=', 'pending')
    .execute();
  queuing.add(sql);
}

/** The same database, which calls `onQueued` after each commit that has queued a webhook. */
export function withOutbox(database: Database, onQueued: () => void): Database {
  return {
    ...database,
    async write(work, options) {
      let hasQueued = false;
      const result = await database.write(
        (sql) =>
          work(sql).finally(() => {
            hasQueued = queuing.delete(sql);
          }),
        options,
      );
      if (hasQueued) onQueued();
      return result;
    },
  };
}
