// Evals and their runs as they are stored.

import { type Resource, rowOf } from '../../catalog/resources.js';
import type { Sql } from '../../store/database.js';
import { type EvalRunRow, fromJson } from '../../store/schema.js';
import type { Actor } from '../../wire/actors.js';
import type { ModelParams } from '../../wire/agents.js';
import type { VariantReport } from '../../wire/eval-report.js';
import type { Eval, EvalCreate, EvalRun, Verdict } from '../../wire/evals.js';
import type { Privacy } from '../../wire/privacy.js';
import type { Payer } from '../../wire/spend-limits.js';
import type { Timestamp } from '../../wire/time.js';
import type { UsageAmounts } from '../../wire/usage.js';
import { sumOf } from '../usage/amounts.js';

export type Totals = Pick<VariantReport, 'usage' | 'steps' | 'seconds'>;
export type Stop = 'budget_reached' | 'canceled';

/** Every step of a run writes this, so its cases and variants are kept apart. It is archived while clients cannot see it. */
export interface SavedEval
  extends Resource,
    Omit<Eval, 'type' | 'variants' | 'comparisons' | 'cases'>,
    Pick<EvalCreate, 'timeout_seconds' | 'max_steps'> {
  actor?: Actor;
  payer?: Payer;
  privacy?: Privacy;
  /** Set while its request is making its starting points. After this time, that request is taken to have died. */
  preparing_until: Timestamp | null;
  /** Why no more runs may start, and whether that has cost any its verdict. */
  stop: Stop | null;
  is_cut_short: boolean;
  /** Over each variant's runs that have ended. */
  totals: (Totals & { name: string })[];
}

export interface Check {
  type: 'check';
  command: string;
  /** A gzipped tar of the files that the agent never sees. */
  archive_id: string | null;
  timeout_seconds: number;
}

export interface Rubric {
  type: 'rubric';
  rubric: string;
  model: ModelParams;
  timeout_seconds: number;
}

export interface PlannedCase {
  name: string;
  /** The idle session of which each of its runs is a copy. */
  start_id: string;
  has_past: boolean;
  prompts: string[];
  judging: Check | Rubric;
}

export interface Judgement extends Pick<EvalRun, 'reason' | 'output'> {
  status: Verdict;
}

/** How far a session's log has been read, and what the session had used by then. */
export interface Reading extends Totals {
  session_id: string;
  position: number;
  read_at: Timestamp;
  /** For how long the server has been down since the session began. That is not held against it. */
  down_ms: number;
}

export interface SavedRun
  extends Pick<EvalRun, 'id' | 'case' | 'variant' | 'attempt' | 'status' | 'stopped_by'> {
  eval_id: string;
  workspace_id: string;
  /** Rises with each change, so that of two nodes that take the same step, one is undone. */
  version: number;
  agent: Reading | null;
  judge: Reading | null;
  prompts_sent: number;
  /** Set once the agent is to do no more. */
  is_closing: boolean;
  /** It becomes the run's status once its sessions have stopped, and its copies are gone. */
  judgement: Judgement | null;
}

export const NO_TOTALS: Totals = { usage: sumOf([]), steps: 0, seconds: 0 };
export const UNDER_WAY: EvalRun['status'][] = ['running', 'judging'];

export function unjudged(reason: string, output: string | null = null): Judgement {
  return { status: 'unjudged', reason, output };
}

/** `live` says that it has sessions or rows to erase, or may come to. */
export async function saveEval(sql: Sql, workspaceId: string, saved: SavedEval): Promise<void> {
  const row = { ...rowOf(workspaceId, saved), live: Number(saved.archived_at !== null || !!saved.ended_at) };
  await sql
    .insertInto('evals')
    .values(row)
    .onConflict((conflict) => conflict.column('id').doUpdateSet(row))
    .execute();
}

export function runColumns({ id, eval_id, workspace_id, status, version, ...run }: SavedRun) {
  const names = { case_name: run.case, variant_name: run.variant };
  return { id, eval_id, workspace_id, status, version, ...names, body: JSON.stringify(run) };
}

export function runOf({ id, eval_id, workspace_id, status, version, body }: EvalRunRow): SavedRun {
  return { ...fromJson<SavedRun>(body), id, eval_id, workspace_id, status, version };
}

export function spentBy({ agent, judge }: SavedRun): UsageAmounts {
  return sumOf([agent, judge].flatMap((reading) => reading?.usage ?? []));
}

export function toRun(run: SavedRun): EvalRun {
  const { id, variant, attempt, status, stopped_by, agent } = run;
  const { usage, steps, seconds } = agent ?? NO_TOTALS;
  const hasEnded = status !== 'waiting' && !UNDER_WAY.includes(status);
  // Those that never started are ended all at once, by their status alone.
  const said = hasEnded ? (run.judgement ?? unjudged('The eval ended before this run could start.')) : null;
  return {
    type: 'eval_run',
    id,
    case: run.case,
    variant,
    attempt,
    status,
    session_id: agent?.session_id ?? null,
    reason: said?.reason ?? null,
    output: said?.output ?? null,
    stopped_by,
    usage,
    steps,
    seconds,
  };
}

export async function partOf<Part>(sql: Sql, run: SavedRun, kind: 'case' | 'variant'): Promise<Part> {
  const { body } = await sql
    .selectFrom('eval_parts')
    .select('body')
    .where(({ and }) => and({ eval_id: run.eval_id, kind, name: run[kind] }))
    .executeTakeFirstOrThrow();
  return fromJson<Part>(body);
}

export const AT_MONTHLY_LIMIT = 'A monthly limit on spending was reached.';

export const STOPPED: Record<Stop, string> = {
  budget_reached: "The eval's budget was spent before this run could be judged.",
  canceled: 'The eval was canceled before this run could be judged.',
};
