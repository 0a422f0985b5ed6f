import { contextMetadata } from '../../harness/context/settings.js';
import type { SessionHead } from '../../session/session.js';
import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import type { EvalSessionRow } from '../../store/schema.js';
import { ifFound } from '../../wire/errors.js';
import type { EvalVariant } from '../../wire/evals.js';
import type { AgentReference } from '../../wire/sessions.js';
import type { BackgroundSessions } from '../background/background-sessions.js';
import { referenceTo } from '../fork/fork.js';
import type { Sessions } from '../sessions/sessions.js';
import type { Trial } from '../sessions/trials.js';

const ERASED_AT_ONCE = 50;

interface Parts {
  database: Database;
  sessions: Sessions;
  background: BackgroundSessions;
}

/** The sessions that evals and saved cases make. Each is noted in its own transaction, so none is ever forgotten. */
export class Trials {
  constructor(private readonly parts: Parts) {}

  /** The caller for the making of one. `alongside` runs in the same transaction. */
  maker(
    { workspaceId, actor, payer }: Caller,
    owner: Pick<EvalSessionRow, 'owner_id' | 'role'>,
    alongside?: (sql: Sql, sessionId: string) => Promise<unknown>,
  ): Caller {
    const receipt = async (sql: Sql, _: unknown, session_id = ''): Promise<void> => {
      await alongside?.(sql, session_id);
      await sql
        .insertInto('eval_sessions')
        .values({ ...owner, workspace_id: workspaceId, session_id })
        .execute();
    };
    return { workspaceId, actor, payer, receipt };
  }

  /** Deletes some of an owner's sessions. Gives false once none is left, and else the ids of any that have yet to stop. */
  async eraseSome(ownerId: string, roles: EvalSessionRow['role'][]): Promise<false | string[]> {
    const { database, sessions, background } = this.parts;
    const rows = await database.read
      .selectFrom('eval_sessions')
      .selectAll()
      .where('owner_id', '=', ownerId)
      .where('role', 'in', roles)
      .limit(ERASED_AT_ONCE)
      .execute();
    const stopping: string[] = [];
    for (const { workspace_id, session_id } of rows) {
      const head = await background.find(workspace_id, session_id);
      if (head && (await ifFound(background.close(head, async () => {}))) === false) {
        stopping.push(session_id);
        continue;
      }
      await ifFound(sessions.delete(workspace_id, session_id));
      await database.write((sql) => forgetTrial(sql, session_id));
    }
    return rows.length > 0 && stopping;
  }
}

export async function forgetTrial(sql: Sql, sessionId: string): Promise<void> {
  await sql.deleteFrom('eval_sessions').where('session_id', '=', sessionId).execute();
}

/** A variant that names no agent changes the one that the starting point has. */
export function agentOf(variant: EvalVariant, start?: SessionHead): AgentReference {
  const { name, context, agent, version, model, harness, ...overrides } = variant;
  const base = agent == null && start ? referenceTo(start.definition) : { id: agent ?? '', version };
  return {
    ...base,
    type: 'agent_with_overrides',
    ...(model && { model }),
    ...(harness && { harness }),
    ...overrides,
  };
}

/** What makes a fork of a starting point a run of this variant. */
export function trialFor({ context }: EvalVariant, { definition }: SessionHead, hasPast: boolean): Trial {
  return {
    of: definition.trialOf ?? '',
    vaultIds: definition.vaultIds,
    isFilesOnly: !hasPast,
    adapt: (asked) => ({
      ...asked,
      agentMetadata: { ...asked.agentMetadata, ...contextMetadata(context ?? {}) },
    }),
  };
}
