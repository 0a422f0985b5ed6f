import { LRUCache } from 'lru-cache';
import type { Environments } from '../../catalog/environments.js';
import { hashOf, newKey } from '../../catalog/keys.js';
import type { Workers } from '../../hands/workers/workers.js';
import {
  availableItems,
  itemOf,
  RECLAIM_MS,
  saveItem,
  unacknowledgedItems,
} from '../../session/log/work-items.js';
import type { Sql } from '../../store/database.js';
import { type PageQuery, readPage } from '../../store/pages.js';
import type { WorkRow } from '../../store/schema.js';
import { invalid } from '../../wire/errors.js';
import type { Page } from '../../wire/paging.js';
import { fromNow, now } from '../../wire/time.js';
import type { PollQuery, WorkItem, WorkStats } from '../../wire/work.js';
import { HandOver, type HandOverParts } from './hand-over.js';
import { Leases } from './leases.js';

/** A worker counts as polling for the first, and is written down once in the second. */
const [POLLING_MS, NOTED_MS] = [30_000, 10_000];

interface Parts extends HandOverParts {
  environments: Environments;
}

export interface Poller {
  workspaceId: string;
  environmentId: string;
  keyId: string;
  workerId: string | undefined;
}

/** The sessions of self-hosted environments that wait for a worker. */
export class WorkQueue {
  readonly leases: Leases;
  private readonly noted = new LRUCache<string, true>({ max: 10_000, ttl: NOTED_MS });

  constructor(private readonly parts: Parts) {
    this.leases = new Leases(parts);
  }

  /** Reserves the oldest item, and gives it with a token that opens its session. */
  async poll(
    poller: Poller,
    { block_ms = 0, reclaim_older_than_ms = RECLAIM_MS }: PollQuery,
  ): Promise<WorkItem | null> {
    await this.open(poller.workspaceId, poller.environmentId);
    await this.note(poller);
    let [isOver, stir] = [block_ms === 0, (): void => {}];
    const deadline = setTimeout(() => {
      isOver = true;
      stir();
    }, block_ms);
    const unsubscribe = this.parts.feed.subscribe(poller.environmentId, () => stir());
    try {
      for (;;) {
        const stirred = new Promise<void>((resolve) => {
          stir = resolve;
        });
        const item = await this.reserve(poller, reclaim_older_than_ms);
        if (item || isOver) return item;
        await stirred;
      }
    } finally {
      clearTimeout(deadline);
      unsubscribe();
    }
  }

  async list(workspaceId: string, environmentId: string, query: PageQuery): Promise<Page<WorkItem>> {
    await this.open(workspaceId, environmentId);
    const rows = this.parts.database.read
      .selectFrom('work_items')
      .selectAll()
      .where('environment_id', '=', environmentId);
    const { data, next_page } = await readPage('work_items', rows, { ...query, include_archived: true });
    return { data: data.map(itemOf), next_page };
  }

  async stats(workspaceId: string, environmentId: string): Promise<WorkStats> {
    await this.open(workspaceId, environmentId);
    const { read } = this.parts.database;
    const queued = await unacknowledgedItems(read, environmentId)
      .clearSelect()
      .select(['created_at', 'offered_at'])
      .execute();
    const pending = queued.filter(({ offered_at }) => offered_at !== null).length;
    const pollers = await read
      .selectFrom('work_pollers')
      .select('worker')
      .where('environment_id', '=', environmentId)
      .where('seen_at', '>', fromNow(-POLLING_MS))
      .execute();
    return {
      type: 'work_queue_stats',
      depth: queued.length - pending,
      pending,
      oldest_queued_at: queued[0]?.created_at ?? null,
      workers_polling: pollers.length,
    };
  }

  /** While a `cuttle worker` is connected, it is given each session of its environment that no SDK worker holds. */
  serveBy(workers: Pick<Workers, 'isConnected' | 'onConnect'>): void {
    const handOvers = new Map<string, HandOver>();
    workers.onConnect((environment) => {
      const handOver =
        handOvers.get(environment) ??
        new HandOver(environment, this.parts, this.leases, () => workers.isConnected(environment));
      handOvers.set(environment, handOver);
      handOver.look();
    });
  }

  private async open(workspaceId: string, environmentId: string): Promise<void> {
    const { config } = await this.parts.environments.get(workspaceId, environmentId);
    if (config.type !== 'self_hosted') throw invalid('Only a self_hosted environment has a work queue.');
    await this.leases.expire(environmentId);
  }

  private async reserve({ environmentId, keyId }: Poller, reclaimMs: number): Promise<WorkItem | null> {
    const { database } = this.parts;
    const oldest = (sql: Sql) => availableItems(sql, environmentId, reclaimMs).limit(1);
    if (!(await oldest(database.read).executeTakeFirst())) return null;
    return database.write(async (sql) => {
      const row: WorkRow | undefined = await database.locking(oldest(sql)).executeTakeFirst();
      if (!row) return null;
      const sessions_token = newKey();
      const item = await saveItem(sql, itemOf(row), {
        offered_at: now(),
        token_hash: hashOf(sessions_token),
        key_id: keyId,
      });
      return { ...item, secret: Buffer.from(JSON.stringify({ sessions_token })).toString('base64url') };
    });
  }

  private async note({ environmentId: environment_id, workerId }: Poller): Promise<void> {
    if (workerId === undefined) return;
    const worker = hashOf(`${environment_id} ${workerId}`);
    if (this.noted.has(worker)) return;
    this.noted.set(worker, true);
    await this.parts.database.write(async (sql) => {
      await sql.deleteFrom('work_pollers').where('seen_at', '<', fromNow(-POLLING_MS)).execute();
      const seen_at = now();
      await sql
        .insertInto('work_pollers')
        .values({ worker, environment_id, seen_at })
        .onConflict((conflict) => conflict.column('worker').doUpdateSet({ seen_at }))
        .execute();
    });
  }
}
