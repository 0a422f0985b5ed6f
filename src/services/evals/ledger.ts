import { Resources } from '../../catalog/resources.js';
import type { Feed } from '../../session/log/feed.js';
import type { Database, Sql } from '../../store/database.js';
import type { Budget } from '../../wire/sessions.js';
import { MICROCENTS, money } from '../../wire/spend-limits.js';
import { now } from '../../wire/time.js';
import type { TaskRef } from '../background/task-driver.js';
import { differenceOf, sumOf } from '../usage/amounts.js';
import {
  NO_TOTALS,
  runColumns,
  runOf,
  type SavedEval,
  type SavedRun,
  type Stop,
  saveEval,
  spentBy,
  UNDER_WAY,
} from './rows.js';

interface Parts {
  database: Database;
  feed: Feed;
  /** Has a driver look at a run, or at an eval that has something to erase. */
  nudge: Record<'run' | 'eval', (task: TaskRef) => void>;
}

/** Undoes a step that another node has taken. */
export class Overtaken extends Error {}

/** What a commit did to an eval. Give it to `announce` afterwards. */
export interface EvalChange {
  workspaceId: string;
  saved: SavedEval;
  /** The runs that it let start. */
  admitted: string[];
  hasStopped: boolean;
}

/**
 * Keeps an eval's accounts: what it has spent, which runs may start, and when it is over. Every change locks the eval's
 * row, so its limits hold whatever number of nodes take steps.
 */
export class EvalLedger {
  readonly evals: Resources<SavedEval>;

  constructor(private readonly parts: Parts) {
    this.evals = new Resources(parts.database, 'evals', 'eval');
  }

  async findRun(id: string): Promise<SavedRun | undefined> {
    const runs = this.parts.database.read.selectFrom('eval_runs').selectAll();
    const row = await runs.where('id', '=', id).executeTakeFirst();
    return row && runOf(row);
  }

  /** Locks the run's eval, and throws if the run has changed since it was read. */
  async requireCurrent(sql: Sql, { id, eval_id, workspace_id, version }: SavedRun): Promise<SavedEval> {
    const saved = await this.evals.get(workspace_id, eval_id, sql);
    const row = await sql.selectFrom('eval_runs').select('version').where('id', '=', id).executeTakeFirst();
    if (row?.version !== version) throw new Overtaken();
    return saved;
  }

  async update(run: SavedRun, change: Partial<SavedRun>): Promise<void> {
    this.announce(await this.parts.database.write((sql) => this.updateIn(sql, run, change)));
  }

  async updateIn(sql: Sql, run: SavedRun, change: Partial<SavedRun>): Promise<EvalChange> {
    const before = await this.requireCurrent(sql, run);
    const changed = { ...run, ...change, version: run.version + 1 };
    await sql.updateTable('eval_runs').set(runColumns(changed)).where('id', '=', run.id).execute();
    const usage = sumOf([before.usage, differenceOf(spentBy(changed), spentBy(run))]);
    const spent = { ...before, usage };
    const counted = UNDER_WAY.includes(changed.status) ? spent : withEnded(spent, changed);
    return this.save(sql, run.workspace_id, counted, centsLeft(counted) <= 0 ? 'budget_reached' : null);
  }

  /** Stores an eval that the caller has locked, with all that follows from how it stands. The first stop is final. */
  async save(sql: Sql, workspaceId: string, given: SavedEval, stop: Stop | null = null): Promise<EvalChange> {
    const saved = { ...given, stop: given.stop ?? stop, progress: { ...given.progress } };
    const { progress } = saved;
    const waiting = progress.total - progress.running - progress.ended;
    const waitingRuns = { status: 'waiting', eval_id: saved.id } as const;
    let admitted: string[] = [];
    if (saved.stop && waiting > 0) {
      const runs = sql.updateTable('eval_runs').set({ status: 'unjudged' });
      await runs.where(({ and }) => and(waitingRuns)).execute();
      progress.ended += waiting;
      saved.is_cut_short = true;
    } else if (waiting > 0 && progress.running < saved.concurrency) {
      const next = await sql
        .selectFrom('eval_runs')
        .select('id')
        .where(({ and }) => and(waitingRuns))
        .orderBy('created_at')
        .limit(saved.concurrency - progress.running)
        .execute();
      admitted = next.map(({ id }) => id);
      await sql.updateTable('eval_runs').set({ status: 'running' }).where('id', 'in', admitted).execute();
      progress.running += admitted.length;
    }
    if (progress.ended === progress.total && saved.ended_at === null) {
      // A budget that only the last request reached has cost nothing.
      const wasCut = saved.is_cut_short || saved.stop === 'canceled';
      saved.status = (wasCut && saved.stop) || 'completed';
      saved.ended_at = now();
    }
    await saveEval(sql, workspaceId, saved);
    return { workspaceId, saved, admitted, hasStopped: saved.stop !== given.stop };
  }

  /** Under an eval's id, the feed says `moved` for any progress, and `deleted` when its runs are to stop. */
  announce({ workspaceId, saved, admitted, hasStopped }: EvalChange): void {
    const { feed, nudge } = this.parts;
    for (const id of admitted) nudge.run({ id, workspaceId });
    if (saved.ended_at) nudge.eval({ id: saved.id, workspaceId });
    feed.publish(
      saved.id,
      hasStopped ? { type: 'deleted' } : { type: 'moved', length: saved.progress.ended },
    );
  }
}

function centsLeft({ budget, usage }: SavedEval): number {
  if (!budget) return Number.POSITIVE_INFINITY;
  return Number(budget.max_list_cost.amount) - usage.known_cost_microcents / MICROCENTS;
}

/** For one more session. With it, that session keeps to the eval's budget even while no node follows it. */
export function budgetLeft(saved: SavedEval): Budget | null {
  return saved.budget && { type: 'limit', max_list_cost: money(Math.max(Math.ceil(centsLeft(saved)), 1)) };
}

function withEnded(saved: SavedEval, run: SavedRun): SavedEval {
  const { progress, totals } = saved;
  const its = run.agent ?? NO_TOTALS;
  return {
    ...saved,
    is_cut_short: saved.is_cut_short || (saved.stop !== null && run.status === 'unjudged'),
    progress: { ...progress, running: progress.running - 1, ended: progress.ended + 1 },
    totals: totals.map(({ name, usage, steps, seconds }) =>
      name === run.variant
        ? { name, usage: sumOf([usage, its.usage]), steps: steps + its.steps, seconds: seconds + its.seconds }
        : { name, usage, steps, seconds },
    ),
  };
}
