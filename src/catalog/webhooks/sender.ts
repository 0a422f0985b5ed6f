import { createHmac } from 'node:crypto';
import type { Logger } from 'pino';
import { withDeadline } from '../../base/deadline.js';
import { Mutex } from '../../base/mutex.js';
import type { Config } from '../../config/config.js';
import type { Outbound } from '../../net/outbound.js';
import type { Database } from '../../store/database.js';
import { type DeliveryRow, fromJson } from '../../store/schema.js';
import { messageOf } from '../../wire/errors.js';
import { fromNow, now, secondsBetween } from '../../wire/time.js';
import type { DeliveryAttempt, WebhookEndpoint } from '../../wire/webhooks.js';
import type { Secrets } from '../vaults/secrets.js';

const TIMEOUT_SECONDS = 10;
/** How long an attempt keeps other nodes off its delivery. */
const LEASE_MS = 15_000;
const MAX_RETRY_SECONDS = 3600;
/** Word of a new delivery is only a hint, so the queue is looked at this often whatever happens. */
const SWEEP_MS = 60_000;
/** An endpoint that hangs can hold only so many of the places. */
const [AT_ONCE, AT_ONCE_EACH] = [128, 4];

interface Parts {
  database: Database;
  secrets: Secrets;
  outbound: Outbound;
  config: Pick<Config, 'webhooks'>;
  logger: Logger;
}

/** Sends the webhooks that are due, each at least once. Any number of nodes may run one. */
export class WebhookSender {
  private readonly turns = new Mutex();
  private readonly sending = new Set<DeliveryRow>();
  private readonly closing = new AbortController();
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly parts: Parts) {}

  look(): void {
    if (this.turns.length > 1 || this.closing.signal.aborted) return;
    void this.turns.run(async () => {
      const waitMs = await this.sendDue().catch((error: unknown) => {
        this.failed(error);
        return LEASE_MS;
      });
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.look(), Math.min(waitMs, SWEEP_MS)).unref();
    });
  }

  /** An attempt that is cut short is made again when its lease ends. */
  close(): void {
    this.closing.abort();
    clearTimeout(this.timer);
  }

  /** Gives the time until the next is due. */
  private async sendDue(): Promise<number> {
    while (this.sending.size < AT_ONCE && !this.closing.signal.aborted) {
      const endpoints = [...this.sending].map(({ endpoint_id }) => endpoint_id);
      const busy = endpoints.filter((id) => endpoints.filter((other) => other === id).length >= AT_ONCE_EACH);
      const row = await this.parts.database.read
        .selectFrom('webhook_deliveries')
        .selectAll()
        .where('due_at', 'is not', null)
        .where('endpoint_id', 'not in', ['', ...new Set(busy)])
        .orderBy('due_at')
        .limit(1)
        .executeTakeFirst();
      if (!row?.due_at) break;
      const waitMs = Date.parse(row.due_at) - Date.now();
      if (waitMs > 0) return waitMs;
      const due_at = fromNow(LEASE_MS);
      if (await this.change(row, { due_at, status: 'sending' })) this.start({ ...row, due_at });
    }
    return SWEEP_MS;
  }

  private start(row: DeliveryRow): void {
    this.sending.add(row);
    void this.attempt(row)
      .then((attempt) => this.change(row, this.outcomeOf(row, attempt)))
      .catch((error: unknown) => this.failed(error))
      .finally(() => {
        this.sending.delete(row);
        this.look();
      });
  }

  private async attempt({
    workspace_id: workspaceId,
    endpoint_id: id,
    event: body,
  }: DeliveryRow): Promise<DeliveryAttempt> {
    const { database, secrets, outbound } = this.parts;
    const endpoint = await database.read
      .selectFrom('webhook_endpoints')
      .select('body')
      .where('id', '=', id)
      .executeTakeFirst();
    const secret = await secrets.get<string>({ workspaceId, id });
    const at = now();
    try {
      if (!endpoint || !secret) throw new Error('The endpoint has been deleted.');
      const url = new URL(fromJson<WebhookEndpoint>(endpoint.body).url);
      if (!outbound.isSecure(url)) throw new Error(`${url.origin} is not HTTPS.`);
      const status_code = await withDeadline(TIMEOUT_SECONDS, this.closing.signal, async (signal) => {
        const response = await outbound.send(url, {
          method: 'POST',
          headers: signed(body, secret),
          body,
          signal,
        });
        // Only the status counts, and a body might never end.
        response.destroy();
        return response.statusCode ?? 0;
      });
      return {
        at,
        status_code,
        error: status_code >= 200 && status_code < 300 ? null : `It answered ${status_code}.`,
      };
    } catch (error) {
      this.closing.signal.throwIfAborted();
      return { at, status_code: null, error: messageOf(error) };
    }
  }

  private outcomeOf(row: DeliveryRow, attempt: DeliveryAttempt): Partial<DeliveryRow> {
    const { first_retry_seconds, retry_for_seconds } = this.parts.config.webhooks;
    const earlier = fromJson<DeliveryAttempt[]>(row.attempts);
    const attempts = JSON.stringify([...earlier, attempt]);
    if (attempt.error === null) return { attempts, status: 'succeeded', due_at: null };
    if (secondsBetween(row.created_at, now()) >= retry_for_seconds)
      return { attempts, status: 'failed', due_at: null };
    return {
      attempts,
      status: 'pending',
      due_at: fromNow(Math.min(first_retry_seconds * 3 ** earlier.length, MAX_RETRY_SECONDS) * 1000),
    };
  }

  /** Unless another node has got to it since it was read. */
  private async change({ id, due_at }: DeliveryRow, change: Partial<DeliveryRow>): Promise<boolean> {
    const changed = await this.parts.database.write((sql) =>
      sql
        .updateTable('webhook_deliveries')
        .set(change)
        .where('id', '=', id)
        .where('due_at', '=', due_at)
        .returning('id')
        .execute(),
    );
    return changed.length > 0;
  }

  private failed(err: unknown): void {
    if (!this.closing.signal.aborted) this.parts.logger.error({ err }, 'could not send webhooks');
  }
}

/** As Standard Webhooks has it. */
function signed(body: string, secret: string): Record<string, string> {
  const [{ id }, timestamp] = [fromJson<{ id: string }>(body), String(Math.floor(Date.now() / 1000))];
  const key = Buffer.from(secret.slice('whsec_'.length), 'base64');
  const signature = createHmac('sha256', key).update(`${id}.${timestamp}.${body}`).digest('base64');
  return {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': `v1,${signature}`,
  };
}
