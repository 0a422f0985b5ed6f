import { newResource } from '../../catalog/resources.js';
import { inBatches } from '../../store/batches.js';
import type { Caller } from '../../store/caller.js';
import type { Database, Sql } from '../../store/database.js';
import { readPage } from '../../store/pages.js';
import { invalid, notFound } from '../../wire/errors.js';
import type { Eval, EvalCreate, EvalListQuery, EvalRun, EvalRunListQuery } from '../../wire/evals.js';
import { newId } from '../../wire/ids.js';
import type { Page } from '../../wire/paging.js';
import { fromNow, now } from '../../wire/time.js';
import type { TaskDriver } from '../background/task-driver.js';
import { junitOf } from './junit.js';
import type { EvalLedger } from './ledger.js';
import type { CheckedEval, EvalPlanner } from './planner.js';
import { reportOf } from './report.js';
import { NO_TOTALS, type PlannedCase, runColumns, runOf, type SavedEval, saveEval, toRun } from './rows.js';

const PREPARING_MS = 3_600_000;
const RUNS_A_PAGE = 500;

interface Parts {
  database: Database;
  ledger: EvalLedger;
  planner: EvalPlanner;
  erasures: Pick<TaskDriver, 'nudge'>;
}

/** What clients can do with evals. Each call only commits what is wanted, and `RunSteps` and `ErasureSteps` then do it. */
export class Evals {
  constructor(private readonly parts: Parts) {}

  /** It is stored unseen before its starting points are made, so that they are erased if it never comes to be. */
  async create(caller: Caller, params: EvalCreate): Promise<Eval> {
    const { database, ledger, planner, erasures } = this.parts;
    const { workspaceId, receipt } = caller;
    const checked = await planner.check(workspaceId, params);
    const unseen = newEval(caller, checked);
    await database.write((sql) => saveEval(sql, workspaceId, unseen));
    try {
      const { cases, privacy } = await planner.prepare(caller, unseen.id, checked);
      const { change, answer } = await database.write(async (sql) => {
        const { preparing_until } = await ledger.evals.get(workspaceId, unseen.id, sql);
        if (now() >= (preparing_until ?? '')) throw invalid('cases: They took over an hour to prepare.');
        await addRuns(sql, workspaceId, unseen.id, cases, checked);
        const begun = { ...unseen, privacy, archived_at: null, preparing_until: null };
        const change = await ledger.save(sql, workspaceId, begun);
        const answer = await shown(sql, change.saved);
        await receipt?.(sql, answer);
        return { change, answer };
      });
      ledger.announce(change);
      return answer;
    } catch (error) {
      await database.write((sql) =>
        saveEval(sql, workspaceId, { ...unseen, preparing_until: unseen.created_at }),
      );
      erasures.nudge({ id: unseen.id, workspaceId });
      throw error;
    }
  }

  /** The eval is read before its runs, so one that has ended has its whole report. */
  async get(workspaceId: string, id: string): Promise<Eval> {
    return shown(this.parts.database.read, await this.find(workspaceId, id));
  }

  async list(workspaceId: string, query: EvalListQuery): Promise<Page<Eval>> {
    const { database, ledger } = this.parts;
    const { data, next_page } = await ledger.evals.list(workspaceId, query);
    const evals: Eval[] = [];
    for (const saved of data) evals.push(await shown(database.read, saved));
    return { data: evals, next_page };
  }

  /** In the order in which they start. */
  async listRuns(workspaceId: string, id: string, query: EvalRunListQuery): Promise<Page<EvalRun>> {
    await this.find(workspaceId, id);
    const { case: caseName, variant, statuses } = query;
    let rows = this.parts.database.read.selectFrom('eval_runs').selectAll().where('eval_id', '=', id);
    if (caseName !== undefined) rows = rows.where('case_name', '=', caseName);
    if (variant !== undefined) rows = rows.where('variant_name', '=', variant);
    if (statuses) rows = rows.where('status', 'in', statuses);
    const { data, next_page } = await readPage(`runs:${id}`, rows, { ...query, order: 'asc' });
    return { data: data.map((row) => toRun(runOf(row))), next_page };
  }

  async junit(workspaceId: string, id: string): Promise<string> {
    const found = await this.get(workspaceId, id);
    const runs: EvalRun[] = [];
    for (let page: string | null | undefined; page !== null; ) {
      const { data, next_page } = await this.listRuns(workspaceId, id, { limit: RUNS_A_PAGE, page });
      runs.push(...data);
      page = next_page;
    }
    return junitOf(found, runs);
  }

  /** It is `running` until the runs that were under way have stopped. One that has ended stays as it is. */
  cancel(caller: Caller, id: string): Promise<Eval> {
    return this.stop(caller, id, {}, shown);
  }

  delete(caller: Caller, id: string): Promise<{ id: string; type: 'eval_deleted' }> {
    return this.stop(caller, id, { archived_at: now() }, async () => ({ id, type: 'eval_deleted' }) as const);
  }

  private async stop<Answer>(
    { workspaceId, receipt }: Caller,
    id: string,
    also: Partial<SavedEval>,
    answerFor: (sql: Sql, saved: SavedEval) => Promise<Answer>,
  ): Promise<Answer> {
    const { database, ledger } = this.parts;
    const { change, answer } = await database.write(async (sql) => {
      // A cancel also ends the checks that a spent budget lets run.
      const saved = { ...(await this.find(workspaceId, id, sql)), ...also, stop: null };
      const change = await ledger.save(sql, workspaceId, saved, 'canceled');
      const answer = await answerFor(sql, change.saved);
      await receipt?.(sql, answer);
      return { change, answer };
    });
    ledger.announce(change);
    return answer;
  }

  /** Throws unless clients can see it. */
  async find(workspaceId: string, id: string, sql?: Sql): Promise<SavedEval> {
    const saved = await this.parts.ledger.evals.get(workspaceId, id, sql);
    if (saved.archived_at !== null) throw notFound('eval', id);
    return saved;
  }
}

function newEval({ actor, payer }: Caller, params: CheckedEval): SavedEval {
  const {
    name = null,
    budget = null,
    repeat,
    concurrency,
    timeout_seconds,
    max_steps,
    cases,
    variants,
  } = params;
  return {
    ...newResource(newId('eval')),
    ...{ name, budget, repeat, concurrency, timeout_seconds, max_steps, actor, payer },
    archived_at: now(),
    preparing_until: fromNow(PREPARING_MS),
    status: 'running',
    stop: null,
    is_cut_short: false,
    usage: NO_TOTALS.usage,
    totals: variants.map((variant) => ({ name: variant.name, ...NO_TOTALS })),
    progress: { total: cases.length * variants.length * repeat, running: 0, ended: 0 },
    ended_at: null,
  };
}

/** By attempt, then case, then variant, so that an eval which is cut short has tried its variants alike. */
async function addRuns(
  sql: Sql,
  workspace_id: string,
  eval_id: string,
  cases: PlannedCase[],
  { variants, repeat }: CheckedEval,
): Promise<void> {
  const parts = Object.entries({ case: cases, variant: variants }).flatMap(([kind, all]) =>
    all.map((part, position) => ({
      workspace_id,
      eval_id,
      kind,
      position,
      name: part.name,
      body: JSON.stringify(part),
    })),
  );
  for (const batch of inBatches(parts)) await sql.insertInto('eval_parts').values(batch).execute();

  const unstarted = {
    eval_id,
    workspace_id,
    status: 'waiting',
    version: 0,
    prompts_sent: 0,
    is_closing: false,
  } as const;
  const nothing = { agent: null, judge: null, judgement: null, stopped_by: null };
  const runs = Array.from({ length: repeat }, (_, index) => index + 1).flatMap((attempt) =>
    cases.flatMap(({ name }) =>
      variants.map((variant) => ({
        ...runColumns({
          id: newId('evrun'),
          case: name,
          variant: variant.name,
          attempt,
          ...unstarted,
          ...nothing,
        }),
        created_at: now(),
      })),
    ),
  );
  for (const batch of inBatches(runs)) await sql.insertInto('eval_runs').values(batch).execute();
}

/** The report comes from counts in an index and from the eval's own sums, so no run and no session is read. */
async function shown(sql: Sql, saved: SavedEval): Promise<Eval> {
  const { id, name, status, repeat, concurrency, budget, usage, progress, created_at, ended_at, totals } =
    saved;
  const cases = await sql
    .selectFrom('eval_parts')
    .select('name')
    .where(({ and }) => and({ eval_id: id, kind: 'case' }))
    .orderBy('position')
    .execute();
  const counts = await sql
    .selectFrom('eval_runs')
    .select(({ fn }) => ['case_name as case', 'variant_name as variant', 'status', fn.countAll().as('count')])
    .where('eval_id', '=', id)
    .groupBy(['case_name', 'variant_name', 'status'])
    .execute();
  return {
    type: 'eval',
    ...{ id, name, status, repeat, concurrency, budget, usage, progress, created_at, ended_at },
    ...reportOf(
      cases.map((each) => each.name),
      totals,
      counts.map((each) => ({ ...each, count: Number(each.count) })),
    ),
  };
}
