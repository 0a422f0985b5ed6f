import { LRUCache } from 'lru-cache';
import type { DiskUse } from '../../hands/sandbox/provider.js';
import type { Indexer } from '../../session/listing/indexer.js';
import { inBatches } from '../../store/batches.js';
import type { Database, Sql } from '../../store/database.js';
import {
  checkpointSizes,
  contentSizes,
  databaseSize,
  logSizes,
  memorySizes,
  type SizeByWorkspace,
} from '../../store/sizes.js';
import type { StorageParts, StorageReport } from '../../wire/storage.js';
import { now, type Timestamp } from '../../wire/time.js';
import { FOOTPRINT, sizedSessions } from './sized-sessions.js';

const FRESH_MS = 5 * 60_000;
const LARGEST = 20;

interface Parts {
  database: Database;
  indexer: Indexer;
  defaultWorkspaceId: string;
  /** Nothing, if the sandboxes cannot all be measured. */
  sandboxDiskUse(): Promise<DiskUse | undefined>;
}

interface Measurement extends Record<Exclude<keyof StorageParts, 'sandboxes'>, SizeByWorkspace> {
  at: Timestamp;
  database: number;
  sandboxes: SizeByWorkspace | undefined;
}

/** Says what takes up the disk. It measures only when asked, and one measurement serves every workspace for a while. */
export class Storage {
  private readonly latest = new LRUCache<'server', Measurement>({
    max: 1,
    ttl: FRESH_MS,
    fetchMethod: () => this.measure(),
  });

  constructor(private readonly parts: Parts) {}

  async report(workspaceId: string): Promise<StorageReport> {
    const { database, indexer, defaultWorkspaceId } = this.parts;
    const is_indexing = !(await indexer.catchUp(workspaceId));
    const measured = await this.latest.forceFetch('server');
    const largest = await database.read
      .selectFrom('session_listings')
      .select(FOOTPRINT)
      .where('workspace_id', '=', workspaceId)
      .orderBy('bytes', 'desc')
      .limit(LARGEST)
      .execute();
    const server = { ...partsOf(measured, totalOf), database: measured.database };
    return {
      type: 'storage',
      measured_at: measured.at,
      workspace: partsOf(measured, (sizes) => sizes.get(workspaceId) ?? 0),
      server: workspaceId === defaultWorkspaceId ? server : null,
      largest_sessions: await sizedSessions(database.read, largest),
      is_indexing,
    };
  }

  private async measure(): Promise<Measurement> {
    const { read } = this.parts.database;
    const diskUse = await this.parts.sandboxDiskUse();
    return {
      at: now(),
      database: await databaseSize(read),
      logs: await logSizes(read),
      checkpoints: await checkpointSizes(read),
      files: await contentSizes(read, 'files'),
      skills: await contentSizes(read, 'skills'),
      memory: await memorySizes(read),
      sandboxes: diskUse && (await byWorkspace(read, diskUse)),
    };
  }
}

function partsOf(measured: Measurement, sizeIn: (sizes: SizeByWorkspace) => number): StorageParts {
  return {
    logs: sizeIn(measured.logs),
    checkpoints: sizeIn(measured.checkpoints),
    files: sizeIn(measured.files),
    skills: sizeIn(measured.skills),
    memory: sizeIn(measured.memory),
    sandboxes: measured.sandboxes ? sizeIn(measured.sandboxes) : null,
  };
}

function totalOf(sizes: SizeByWorkspace): number {
  return [...sizes.values()].reduce((total, size) => total + size, 0);
}

/** A spare sandbox is in no workspace, and so counts only for the server. */
async function byWorkspace(sql: Sql, diskUse: DiskUse): Promise<SizeByWorkspace> {
  const sizes: SizeByWorkspace = new Map();
  for (const batch of inBatches(diskUse, 200)) {
    const ids = batch.map(({ id }) => id);
    const hands = await sql
      .selectFrom('hands')
      .select(['id', 'sandbox_id', 'workspace_id'])
      .where(({ eb, or }) => or([eb('id', 'in', ids), eb('sandbox_id', 'in', ids)]))
      .execute();
    for (const { id, bytes } of batch) {
      const owner = hands.find((hand) => hand.id === id || hand.sandbox_id === id)?.workspace_id ?? '';
      sizes.set(owner, (sizes.get(owner) ?? 0) + bytes);
    }
  }
  return sizes;
}
