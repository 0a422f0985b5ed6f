import { newResource, type Resource, Resources } from '../../catalog/resources.js';
import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import { ifFound, invalid } from '../../wire/errors.js';
import type { EvalCase, EvalListQuery, SavedCase, SavedCaseCreate } from '../../wire/evals.js';
import { newId } from '../../wire/ids.js';
import type { Page } from '../../wire/paging.js';
import type { Privacy } from '../../wire/privacy.js';
import type { Sessions } from '../sessions/sessions.js';
import type { StartingPoints } from './starting-points.js';
import { forgetTrial } from './trials.js';

interface Parts {
  database: Database;
  sessions: Sessions;
  startingPoints: StartingPoints;
}

interface KeptCase extends SavedCase, Resource, Pick<EvalCase, 'check_folder' | 'check_timeout_seconds'> {
  start_id: string;
}

/** Events of sessions, each kept with its files in a fork that never runs. */
export class SavedCases {
  private readonly stored: Resources<KeptCase>;

  constructor(private readonly parts: Parts) {
    this.stored = new Resources(parts.database, 'eval_cases', 'eval case');
  }

  async create(caller: Caller, params: SavedCaseCreate): Promise<SavedCase> {
    const { startingPoints } = this.parts;
    const { workspaceId, receipt } = caller;
    const { name, from, prompt = null, check = null, rubric = null, check_timeout_seconds } = params;
    if (check && rubric)
      throw invalid('rubric: A case is judged by a check or by a rubric, and not by both.');
    const resource = newResource(newId('evcase'));
    const commission = { caller, ownerId: resource.id, field: '' };
    const hidden = await startingPoints.hiddenFiles(commission, params);
    const keptAt = (start_id: string): KeptCase => ({
      type: 'eval_case',
      ...resource,
      ...{ name, from, prompt, check, rubric, check_timeout_seconds, start_id },
      check_folder: hidden && { file_id: hidden.file.id },
    });
    const alongside = async (sql: Sql, startId: string): Promise<void> => {
      await startingPoints.keep(sql, workspaceId, startId, hidden);
      await this.stored.add(sql, workspaceId, keptAt(startId));
      await receipt?.(sql, shown(keptAt(startId)));
    };
    return shown(keptAt((await startingPoints.fromEvent({ ...commission, alongside }, from)).id));
  }

  async get(workspaceId: string, id: string): Promise<SavedCase> {
    return shown(await this.stored.get(workspaceId, id));
  }

  /** That of the session from which it was saved. */
  async privacyOf(workspaceId: string, id: string): Promise<Privacy | undefined> {
    return this.parts.sessions.privacyOf(workspaceId, (await this.stored.get(workspaceId, id)).start_id);
  }

  async list(workspaceId: string, query: EvalListQuery): Promise<Page<SavedCase>> {
    const { data, next_page } = await this.stored.list(workspaceId, query);
    return { data: data.map(shown), next_page };
  }

  /** Its session goes first, so that after a crash the case is still there to be deleted again. */
  async delete(workspaceId: string, id: string): Promise<{ id: string; type: 'eval_case_deleted' }> {
    const { start_id } = await this.stored.get(workspaceId, id);
    await ifFound(this.parts.sessions.delete(workspaceId, start_id));
    await this.stored.delete(workspaceId, id, (sql) => forgetTrial(sql, start_id));
    return { id, type: 'eval_case_deleted' };
  }

  /** The case, with what the saved one that it names adds. Its own check or rubric replaces either of that one's. */
  async fill(workspaceId: string, given: EvalCase): Promise<EvalCase> {
    if (given.saved == null) return given;
    const kept = await this.stored.get(workspaceId, given.saved);
    const { check, rubric } = (given.check ?? given.rubric) ? given : kept;
    return {
      ...given,
      from: given.from ?? { session: kept.start_id },
      prompt: given.prompt ?? kept.prompt,
      check,
      rubric,
      check_folder: given.check_folder ?? (check ? kept.check_folder : null),
      check_timeout_seconds: given.check_timeout_seconds ?? kept.check_timeout_seconds,
    };
  }
}

function shown({ type, id, name, from, prompt, check, rubric, created_at }: KeptCase): SavedCase {
  return { type, id, name, from, prompt, check, rubric, created_at };
}
