// BullMQ, on the cluster's database or on Valkey. Nothing in it is the only copy of anything.

import {
  createPostgresBackend,
  DEFAULT_SCHEMA,
  type JobsOptions,
  type Processor,
  Queue,
  runMigrations,
  Worker,
  type WorkerOptions,
} from 'bullmq';
import type pg from 'pg';
import type { Logger } from 'pino';
import { PostgresPool } from '../store/postgres-pool.js';
import { messageOf } from '../wire/errors.js';

const UPCOMING = 50;

export interface NewJob<Data> {
  name: string;
  data: Data;
  opts: JobsOptions;
}

export interface Jobs<Data> {
  add(jobs: NewJob<Data>[]): Promise<unknown>;
  /** Lets jobs with these deduplication ids be added again at once. */
  forget(ids: string[]): Promise<unknown>;
  /** Some of those that would run next. */
  upcoming(): Promise<Data[]>;
  work(concurrency: number, run: (name: string, data: Data) => Promise<void>): Taker;
}

export interface Taker {
  pause(): void;
  resume(): void;
}

export interface Queues {
  open<Data>(name: string): Jobs<Data>;
  /** Makes again what a wipe may have taken. */
  repair(): Promise<void>;
  close(): Promise<void>;
}

/** A job whose node has been silent for `leaseMs` goes to another, however often that happens. */
export async function openQueues(
  urls: { databaseUrl: string; queueUrl?: string } & Pick<pg.PoolConfig, 'stream'>,
  leaseMs: number,
  logger: Logger,
): Promise<Queues> {
  const engine =
    urls.queueUrl === undefined ? onPostgres(urls.databaseUrl, urls.stream) : await onValkey(urls.queueUrl);
  await engine.prepare();
  const opened: { close(force: boolean): Promise<void> }[] = [];
  const warn = (error: Error): void => logger.warn({ reason: error.message }, 'the queue failed');
  const timing = {
    lockDuration: leaseMs,
    lockRenewTime: leaseMs / 2.5,
    stalledInterval: leaseMs / 5,
    maxStalledCount: 1_000_000,
    drainDelay: 1,
    runRetryDelay: 500,
  };
  return {
    open<Data>(name: string): Jobs<Data> {
      const queue = engine.queue(name).on('error', warn);
      opened.push(queue);
      const disposable = { removeOnComplete: true, removeOnFail: true };
      return {
        add: (jobs) => queue.addBulk(jobs.map((job) => ({ ...job, opts: { ...disposable, ...job.opts } }))),
        forget: (ids) => Promise.all(ids.map((id) => queue.removeDeduplicationKey(id))),
        upcoming: async () =>
          (await queue.getJobs(['waiting', 'prioritized'], 0, UPCOMING - 1, true)).map((job) => job.data),
        work(concurrency, run) {
          const worker = engine
            .worker(name, (job) => run(job.name, job.data), { ...timing, concurrency })
            .on('error', warn);
          opened.unshift(worker);
          return {
            pause: () => void worker.pause(true).catch(warn),
            resume: () => void worker.resume().catch(warn),
          };
        },
      };
    },
    repair: engine.prepare,
    async close() {
      await Promise.allSettled(opened.map((each) => each.close(false)));
      await engine.close();
    },
  };
}

type Timing = Omit<WorkerOptions, 'connection'>;

function onPostgres(connectionString: string, stream: pg.PoolConfig['stream']) {
  // A job that a crash of the database loses is found again by the sweep, so none waits for the disk.
  const settings = { search_path: DEFAULT_SCHEMA, synchronous_commit: 'off' };
  const connection = new PostgresPool(connectionString, { stream, max: 8 }, settings);
  return {
    queue: (name: string) => new Queue(name, { connection }, createPostgresBackend),
    worker: (name: string, run: Processor<never, void>, timing: Timing) =>
      new Worker(name, run, { ...timing, connection }, createPostgresBackend),
    async prepare(): Promise<void> {
      const client = await connection.connect();
      await runMigrations(client).finally(() => client.release());
    },
    close: () => connection.end(),
  };
}

async function onValkey(url: string) {
  const { Redis } = await import('ioredis');
  const connection = new Redis(url, { maxRetriesPerRequest: null, lazyConnect: true });
  let failure: unknown;
  connection.on('error', (error) => {
    failure = error;
  });
  await connection.connect().catch(() => {
    connection.disconnect();
    throw new Error(`CUTTLE_QUEUE_URL: Cannot reach the queue: ${messageOf(failure)}`);
  });
  return {
    queue: (name: string) => new Queue(name, { connection, prefix: 'cuttle' }),
    worker: (name: string, run: Processor<never, void>, timing: Timing) =>
      new Worker(name, run, { ...timing, connection, prefix: 'cuttle' }),
    prepare: async (): Promise<void> => {},
    close: async (): Promise<void> => connection.disconnect(),
  };
}
