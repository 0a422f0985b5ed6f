import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { Eval, EvalRun } from '../../src/wire/evals.js';
import { duration } from '../format.js';
import { EVALS, LIVE_MS, pathOf, rowsOf } from '../resources/kinds.js';
import { Code } from '../ui/code.js';
import { Loaded } from '../ui/states.js';
import { costOf, Status, tokensOf } from './labels.js';

export type Cell = Pick<EvalRun, 'case' | 'variant'>;

const STOPS = {
  timeout: 'It was stopped at its time limit.',
  own_error: 'Its model or harness could not go on, and its work was judged as it stood.',
  max_steps: 'It was stopped at its limit of steps.',
};

export function hasEnded({ status }: EvalRun): boolean {
  return ['passed', 'failed', 'unjudged'].includes(status);
}

/** The runs of one case, by every variant. */
export function useRuns(evalId: string, caseName: string): UseQueryResult<EvalRun[]> {
  return useQuery({
    queryKey: ['eval runs', evalId, caseName],
    async queryFn() {
      const runs: EvalRun[] = [];
      for await (const run of rowsOf<EvalRun>(`${pathOf(EVALS, evalId)}/runs`, {
        case: caseName,
        limit: 1000,
      }))
        runs.push(run);
      return runs;
    },
    refetchInterval: ({ state }) => state.data?.every(hasEnded) === false && LIVE_MS,
  });
}

/** `children` are further links. */
export function RunResult({ run, children }: { run: EvalRun; children?: ReactNode }): ReactNode {
  const { status, usage, steps, seconds, stopped_by, reason, output, session_id } = run;
  const used = [
    costOf(usage),
    `${tokensOf(usage)} tokens`,
    steps === 1 ? '1 step' : `${steps} steps`,
    duration(seconds * 1000),
  ];
  return (
    <div className="card stack">
      <div className="row">
        <strong>Attempt {run.attempt}</strong>
        <Status status={status} />
        {session_id && hasEnded(run) && <span className="muted">{used.join(' · ')}</span>}
      </div>
      {stopped_by && <p>{STOPS[stopped_by]}</p>}
      {reason && <p className="prewrap">{reason}</p>}
      {output && <Code text={output} foldAt={8} />}
      {session_id && (
        <div className="row run-links">
          <Link to="/sessions/$id" params={{ id: session_id }}>
            Open its session
          </Link>
          {children}
        </div>
      )}
    </div>
  );
}

export function CellRuns({ of: { id, variants, repeat }, cell }: { of: Eval; cell: Cell }): ReactNode {
  return (
    <Loaded query={useRuns(id, cell.case)}>
      {(runs) => (
        <div className="stack">
          {runs
            .filter(({ variant }) => variant === cell.variant)
            .map((run) => (
              <RunResult key={run.id} run={run}>
                {variants.length * repeat > 1 && (
                  <Link to="/evals/$id/compare" params={{ id }} search={{ case: run.case, left: run.id }}>
                    Compare with another run
                  </Link>
                )}
              </RunResult>
            ))}
        </div>
      )}
    </Loaded>
  );
}
