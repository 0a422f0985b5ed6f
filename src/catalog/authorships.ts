// Who made each resource, and who last changed it. Unlike the audit log, this lasts as long as the resource.

import type { SessionDefinition } from '../session/session.js';
import type { Database, Sql } from '../store/database.js';
import { fromJson } from '../store/schema.js';
import type { Actor } from '../wire/actors.js';
import type { Authorship } from '../wire/audit.js';
import type { AuditEntry, AuditSource } from './audit.js';

/** What an action does to its resource. */
export type Effect = 'creates' | 'changes' | 'deletes';

/** A session keeps its own creator, and a memory its versions' authors. */
const KEPT_FOR = new Set([
  'agent',
  'api_key',
  'credential',
  'deployment',
  'dream',
  'environment',
  'eval',
  'eval_case',
  'file',
  'memory_store',
  'skill',
  'vault',
  'webhook_endpoint',
  'workspace',
]);

export async function noteAuthor(
  sql: Sql,
  { workspaceId: workspace_id, actor }: AuditSource,
  resource: AuditEntry['resource'],
  effect: Effect,
): Promise<void> {
  if (!resource?.id || !KEPT_FOR.has(resource.type)) return;
  const key = { workspace_id, resource_id: resource.id };
  const author = JSON.stringify(actor);
  if (effect === 'deletes')
    await sql
      .deleteFrom('authorships')
      .where((row) => row.and(key))
      .execute();
  else
    await sql
      .insertInto('authorships')
      .values({ ...key, [effect === 'creates' ? 'created_by' : 'updated_by']: author })
      .onConflict((row) => row.columns(['workspace_id', 'resource_id']).doUpdateSet({ updated_by: author }))
      .execute();
}

export class Authorships {
  constructor(private readonly database: Database) {}

  /** It leaves out the ids of which nothing is known. */
  async of(workspaceId: string, ids: string[] = []): Promise<Authorship[]> {
    if (ids.length === 0) return [];
    const { read } = this.database;
    const resources = await read
      .selectFrom('authorships')
      .selectAll()
      .where('workspace_id', '=', workspaceId)
      .where('resource_id', 'in', ids)
      .execute();
    const sessions = await read
      .selectFrom('sessions')
      .select(['id', 'workspace_id', 'body'])
      .where('id', 'in', ids)
      .execute();
    return [
      ...resources.map((row) =>
        authorship(row.resource_id, actorIn(row.created_by), actorIn(row.updated_by)),
      ),
      ...sessions
        .filter(({ workspace_id }) => workspace_id === workspaceId)
        .map(({ id, body }) => authorship(id, fromJson<SessionDefinition>(body).createdBy ?? null, null)),
    ];
  }
}

function authorship(resource_id: string, created_by: Actor | null, updated_by: Actor | null): Authorship {
  return { type: 'authorship', resource_id, created_by, updated_by };
}

function actorIn(json: string | null): Actor | null {
  return json === null ? null : fromJson<Actor>(json);
}
