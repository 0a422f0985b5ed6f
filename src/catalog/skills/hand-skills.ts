// A hand keeps the versions that it was made with, whatever becomes of their skills.

import { type HeldHand, traitsOf } from '../../session/held-hand.js';
import { holdContent, inLockOrder } from '../../store/contents.js';
import type { Sql } from '../../store/database.js';
import { LATEST, type StoredVersion } from '../../wire/skills.js';
import { storedVersionOf } from './rows.js';

/** An environment's key, or the token of one of its work items. */
export interface WorkerKey {
  environment_id?: string;
  work?: { sessionId: string };
}

export async function holdSkills(sql: Sql, workspaceId: string, { id, recipe }: HeldHand): Promise<void> {
  for (const { version, contentId } of inLockOrder(recipe.skills ?? [])) {
    await holdContent(sql, contentId, id);
    if (traitsOf(recipe).serverMounts) continue;
    await sql
      .insertInto('worker_skills')
      .values({
        workspace_id: workspaceId,
        hand_id: id,
        environment_id: recipe.environmentId,
        skill_id: version.skill_id,
        version_id: version.id,
        content_id: contentId,
        body: JSON.stringify(version),
      })
      .execute();
  }
}

/** A worker sees only the versions that its own sessions have. */
export async function versionForWorker(
  sql: Sql,
  { environment_id = '', work }: WorkerKey,
  skillId: string,
  wanted: string,
): Promise<StoredVersion | undefined> {
  if (!/^\w+$/.test(skillId + wanted)) return undefined;
  let rows = sql
    .selectFrom('worker_skills')
    .select(['body', 'content_id'])
    .where('environment_id', '=', environment_id)
    .where('skill_id', '=', skillId);
  if (wanted !== LATEST) rows = rows.where('version_id', '=', wanted);
  if (work) {
    const hands = sql.selectFrom('session_hands').select('hand_id').where('session_id', '=', work.sessionId);
    rows = rows.where('hand_id', 'in', hands);
  }
  const row = await rows.orderBy('version_id', 'desc').limit(1).executeTakeFirst();
  return row && storedVersionOf(row);
}
