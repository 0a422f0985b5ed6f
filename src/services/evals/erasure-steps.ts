import type { Database } from '../../store/database.js';
import { ifFound } from '../../wire/errors.js';
import { now } from '../../wire/time.js';
import type { NextStep, TaskKind, TaskRef } from '../background/task-driver.js';
import type { EvalLedger } from './ledger.js';
import type { Trials } from './trials.js';

interface Parts {
  database: Database;
  ledger: EvalLedger;
  trials: Trials;
}

/** Erases the starting points of an eval that has ended, and the whole of one that was deleted, or never came to be. */
export class ErasureSteps implements TaskKind {
  constructor(private readonly parts: Parts) {}

  unfinished(): Promise<TaskRef[]> {
    const evals = this.parts.database.read.selectFrom('evals');
    return evals.select(['id', 'workspace_id as workspaceId']).where('live', '=', 1).execute();
  }

  async step({ id, workspaceId }: TaskRef): Promise<NextStep> {
    const { database, ledger, trials } = this.parts;
    const saved = await ifFound(ledger.evals.get(workspaceId, id));
    if (!saved) return 'none';
    const { preparing_until: until, ended_at, archived_at } = saved;
    if (until !== null && now() < until) return { sessions: [], inputs: [id], until };
    // The end of its last run brings it back.
    if (until === null && ended_at === null) return 'none';

    const stopping = await trials.eraseSome(id, archived_at === null ? ['start'] : ['start', 'run']);
    if (stopping) return stopping.length > 0 ? { sessions: stopping } : 'now';
    await database.write(async (sql) => {
      if (archived_at !== null) return sql.deleteFrom('evals').where('id', '=', id).execute();
      // It may have been deleted meanwhile.
      return sql
        .updateTable('evals')
        .set({ live: 0 })
        .where('id', '=', id)
        .where('archived_at', 'is', null)
        .execute();
    });
    return 'none';
  }
}
