import type { Secrets } from '../../catalog/vaults/secrets.js';
import type { Database, Sql } from '../../store/database.js';
import { fromJson } from '../../store/schema.js';
import { now } from '../../wire/time.js';
import { saveDeployment } from './rows.js';
import type { SavedDeployment } from './saved.js';

interface Parts {
  database: Database;
  secrets: Secrets;
}

/** Ends its schedule, and destroys its tokens. */
export async function archiveDeployment(
  { secrets }: Parts,
  sql: Sql,
  workspaceId: string,
  saved: SavedDeployment,
): Promise<SavedDeployment> {
  if (saved.archived_at !== null) return saved;
  const time = now();
  const archived = { ...saved, archived_at: time, updated_at: time, paused_reason: null, next_run_at: null };
  await saveDeployment(sql, workspaceId, archived, 'archived');
  await secrets.erase(sql, saved.id);
  return archived;
}

export async function archiveWithAgent(
  parts: Parts,
  sql: Sql,
  workspaceId: string,
  agentId: string,
): Promise<void> {
  const query = sql
    .selectFrom('deployments')
    .select('body')
    .where('workspace_id', '=', workspaceId)
    .where('agent_id', '=', agentId)
    .where('archived_at', 'is', null);
  for (const { body } of await parts.database.locking(query).execute())
    await archiveDeployment(parts, sql, workspaceId, fromJson<SavedDeployment>(body));
}
