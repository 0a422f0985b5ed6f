import { Resources, rowOf } from '../../catalog/resources.js';
import type { SecretWriter } from '../../catalog/secret-writer.js';
import type { Database, Sql } from '../../store/database.js';
import { notify } from '../../store/outbox.js';
import { fromJson } from '../../store/schema.js';
import { CronTimes } from '../../wire/cron.js';
import { atMillis, isFromFastClock, now, type Timestamp } from '../../wire/time.js';
import { type SavedDeployment, statusOf } from './saved.js';

export type DeploymentChange = 'created' | 'updated' | 'paused' | 'unpaused' | 'archived';

export function deploymentsIn(database: Database): Resources<SavedDeployment> {
  return new Resources(database, 'deployments', 'deployment');
}

/** Stores a deployment, with the columns that it is found by. Webhooks are told of `change`. */
export async function saveDeployment(
  sql: Sql,
  workspaceId: string,
  saved: SavedDeployment,
  change?: DeploymentChange,
): Promise<void> {
  const { id, agent, next_run_at } = saved;
  const row = { ...rowOf(workspaceId, saved), agent_id: agent.id, status: statusOf(saved), next_run_at };
  if (change === 'created') await sql.insertInto('deployments').values(row).execute();
  else await sql.updateTable('deployments').set(row).where('id', '=', id).execute();
  if (change) await notify(sql, workspaceId, { type: `deployment.${change}`, id, deployment_id: id });
}

/** When it is next due. A clock that was set back, or another node's, may already have run the time that comes next. */
export async function nextRunAt(sql: Sql, saved: SavedDeployment, after: number): Promise<Timestamp | null> {
  if (!saved.schedule || saved.paused_reason) return null;
  const time = new CronTimes(saved.schedule).firstAfter(after);
  const run = await sql
    .selectFrom('deployment_runs')
    .select('id')
    .where('deployment_id', '=', saved.id)
    .where('scheduled_at', '=', atMillis(time))
    .executeTakeFirst();
  return run ? nextRunAt(sql, saved, time) : atMillis(time);
}

/** Brings forward the next times that were worked out on a clock that has since been set back. */
export async function replan(database: Database): Promise<void> {
  const scheduled = database.read.selectFrom('deployments').where('next_run_at', 'is not', null);
  for (const { id, workspace_id, body } of await scheduled.select(['id', 'workspace_id', 'body']).execute()) {
    const { updated_at, last_run_at } = fromJson<SavedDeployment>(body);
    if (!isFromFastClock(updated_at) && !isFromFastClock(last_run_at ?? updated_at)) continue;
    await database.write(async (sql) => {
      const saved = await deploymentsIn(database).get(workspace_id, id, sql);
      const next_run_at = await nextRunAt(sql, saved, Date.now());
      if (next_run_at && saved.next_run_at && next_run_at < saved.next_run_at)
        await saveDeployment(sql, workspace_id, { ...saved, next_run_at });
    });
  }
}

interface Parts {
  database: Database;
  secrets: SecretWriter;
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
  await secrets.erase(sql, { workspaceId, id: saved.id });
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
