import { randomBytes } from 'node:crypto';
import type { Outbound } from '../../net/outbound.js';
import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import { enqueue, hasten } from '../../store/outbox.js';
import { type PageQuery, readPage } from '../../store/pages.js';
import { type DeliveryRow, fromJson } from '../../store/schema.js';
import { invalid, notFound } from '../../wire/errors.js';
import { isId, newId } from '../../wire/ids.js';
import type { Page } from '../../wire/paging.js';
import { fromNow } from '../../wire/time.js';
import type {
  DeliveryListQuery,
  EndpointCreate,
  EndpointUpdate,
  ListedEndpoint,
  WebhookDelivery,
  WebhookEndpoint,
} from '../../wire/webhooks.js';
import { newResource, patched, Resources, unchanged } from '../resources.js';
import type { SecretWriter } from '../secret-writer.js';

const MAX_ENDPOINTS = 32;

interface Parts {
  database: Database;
  secrets: SecretWriter;
  outbound: Pick<Outbound, 'isSecure'>;
}

type WithSecret = WebhookEndpoint & { secret: string };

/** A workspace's endpoints, and what has been sent to each. */
export class WebhookEndpoints {
  private readonly stored: Resources<WebhookEndpoint>;

  constructor(private readonly parts: Parts) {
    this.stored = new Resources(parts.database, 'webhook_endpoints', 'webhook endpoint');
  }

  async create(
    caller: Caller,
    { url, event_types, description = null }: EndpointCreate,
  ): Promise<WithSecret> {
    const fields = {
      url: this.checked(url),
      event_types,
      description,
      status: 'enabled',
      archived_at: null,
    } as const;
    const endpoint: WebhookEndpoint = { type: 'webhook_endpoint', ...newResource(newId('whep')), ...fields };
    return this.parts.database.write(async (sql) => {
      const others = await sql
        .selectFrom('webhook_endpoints')
        .select('id')
        .where('workspace_id', '=', caller.workspaceId)
        .execute();
      if (others.length >= MAX_ENDPOINTS)
        throw invalid(`A workspace can have at most ${MAX_ENDPOINTS} webhook endpoints.`);
      await this.stored.add(sql, caller.workspaceId, endpoint);
      return this.withNewSecret(sql, caller, endpoint);
    });
  }

  get(workspaceId: string, id: string): Promise<WebhookEndpoint> {
    return this.stored.get(workspaceId, id);
  }

  async list(workspaceId: string, query: PageQuery): Promise<Page<ListedEndpoint>> {
    const page = await this.stored.list(workspaceId, query);
    const data: ListedEndpoint[] = [];
    for (const endpoint of page.data)
      data.push({ ...endpoint, is_failing: await isFailing(this.parts.database.read, endpoint.id) });
    return { ...page, data };
  }

  update(caller: Caller, id: string, params: EndpointUpdate): Promise<WebhookEndpoint> {
    return this.stored.update(caller, id, (endpoint) => ({
      ...unchanged('endpoint', endpoint, params.precondition),
      url: params.url === undefined ? endpoint.url : this.checked(params.url),
      event_types: params.event_types ?? endpoint.event_types,
      description: patched(endpoint.description, params.description, null),
      status: params.status ?? endpoint.status,
    }));
  }

  rotateSecret(caller: Caller, id: string): Promise<WithSecret> {
    return this.parts.database.write(async (sql) =>
      this.withNewSecret(sql, caller, await this.stored.get(caller.workspaceId, id, sql)),
    );
  }

  async delete(workspaceId: string, id: string): Promise<{ type: 'webhook_endpoint_deleted'; id: string }> {
    await this.stored.delete(workspaceId, id, async (sql) => {
      await this.parts.secrets.erase(sql, { workspaceId, id });
      await sql.deleteFrom('webhook_deliveries').where('endpoint_id', '=', id).execute();
    });
    return { type: 'webhook_endpoint_deleted', id };
  }

  async deliveries(
    workspaceId: string,
    id: string,
    query: DeliveryListQuery,
  ): Promise<Page<WebhookDelivery>> {
    await this.get(workspaceId, id);
    const wanted = withStatus(deliveriesTo(this.parts.database.read, id), query.status);
    const { data, next_page } = await readPage(`deliveries:${id}`, wanted, {
      ...query,
      include_archived: true,
    });
    return { data: data.map(toDelivery), next_page };
  }

  /** Has the same event sent at once: by the delivery of it that is pending, or else by a new one. */
  redeliver({ workspaceId, receipt }: Caller, id: string, deliveryId: string): Promise<WebhookDelivery> {
    const { database } = this.parts;
    const find = async (sql: Sql, wanted = ''): Promise<DeliveryRow> => {
      const row = isId(wanted) && (await deliveriesTo(sql, id).where('id', '=', wanted).executeTakeFirst());
      if (!row) throw notFound('delivery to this endpoint', wanted);
      return row;
    };
    return database.write(async (sql) => {
      const endpoint = await this.stored.get(workspaceId, id, sql);
      // Of two requests at once, the second must find what the first has queued.
      await database.locking(sql.selectFrom('webhook_endpoints').select('id').where('id', '=', id)).execute();
      const { event } = await find(sql, deliveryId);
      const pending = await withStatus(deliveriesTo(sql, id), 'pending')
        .where('event', '=', event)
        .executeTakeFirst();
      if (pending) await hasten(sql, pending.id);
      const [queued] = pending ? [pending.id] : await enqueue(sql, workspaceId, [endpoint], fromJson(event));
      const delivery = toDelivery(await find(sql, queued));
      await receipt?.(sql, delivery);
      return delivery;
    });
  }

  async expire(keepMs: number): Promise<void> {
    await this.parts.database.write((sql) =>
      sql
        .deleteFrom('webhook_deliveries')
        .where('due_at', 'is', null)
        .where('created_at', '<', fromNow(-keepMs))
        .execute(),
    );
  }

  private checked(url: string): string {
    if (this.parts.outbound.isSecure(new URL(url))) return url;
    throw invalid('url: Must be an https URL, unless its host is in CUTTLE_ALLOW_PRIVATE_HOSTS.');
  }

  private async withNewSecret(
    sql: Sql,
    { workspaceId, receipt }: Caller,
    endpoint: WebhookEndpoint,
  ): Promise<WithSecret> {
    const answer = { ...endpoint, secret: `whsec_${randomBytes(32).toString('base64')}` };
    await this.parts.secrets.put(sql, { workspaceId, id: endpoint.id, ownerId: endpoint.id }, answer.secret);
    await receipt?.(sql, answer);
    return answer;
  }
}

function deliveriesTo(sql: Sql, endpointId: string) {
  return sql.selectFrom('webhook_deliveries').selectAll().where('endpoint_id', '=', endpointId);
}

async function isFailing(sql: Sql, endpointId: string): Promise<boolean> {
  const tried = deliveriesTo(sql, endpointId).where('attempts', '!=', '[]');
  const newest = await tried.orderBy('created_at', 'desc').orderBy('id', 'desc').limit(1).executeTakeFirst();
  return newest !== undefined && newest.status !== 'succeeded';
}

function withStatus(rows: ReturnType<typeof deliveriesTo>, status: DeliveryListQuery['status']): typeof rows {
  if (status === 'failing') return rows.where('status', '!=', 'succeeded').where('attempts', '!=', '[]');
  if (status === 'pending') return rows.where('due_at', 'is not', null);
  return status ? rows.where('status', '=', status) : rows;
}

function toDelivery({
  id,
  endpoint_id,
  created_at,
  status,
  due_at,
  attempts,
  event,
}: DeliveryRow): WebhookDelivery {
  return {
    type: 'webhook_delivery',
    id,
    endpoint_id,
    status: status === 'sending' ? 'pending' : status,
    created_at,
    next_attempt_at: due_at,
    attempts: fromJson(attempts),
    event: fromJson(event),
  };
}
