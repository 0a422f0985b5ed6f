import { useNavigate, useParams, useSearch } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { EvalRun } from '../../src/wire/evals.js';
import { EVALS } from '../resources/kinds.js';
import { None } from '../resources/pages.js';
import { Field } from '../ui/form.js';
import { Page } from '../ui/page.js';
import { Loaded } from '../ui/states.js';
import { RunResult, useRuns } from './runs.js';
import type { CompareSearch } from './search.js';
import { SideBySide } from './side-by-side.js';

const ROUTE = '/shell/evals/$id/compare';

/** The run that has most to tell beside this one: at best another variant's, with another result. */
function counterpartOf(run: EvalRun, runs: EvalRun[]): EvalRun | undefined {
  const contrast = ({ status, variant }: EvalRun): number =>
    2 * Number(variant !== run.variant) + Number(status !== run.status);
  return runs.filter(({ id }) => id !== run.id).toSorted((one, other) => contrast(other) - contrast(one))[0];
}

export function ComparePage(): ReactNode {
  const { id } = useParams({ from: ROUTE });
  const search: CompareSearch = useSearch({ from: ROUTE });
  const navigate = useNavigate();
  const show = (all: EvalRun[]): ReactNode => {
    const runs = all.filter(({ session_id }) => session_id);
    const left = runs.find((run) => run.id === search.left) ?? runs[0];
    const right = runs.find((run) => run.id === search.right) ?? (left && counterpartOf(left, runs));
    if (!left?.session_id || !right?.session_id)
      return <None>Fewer than two runs of this case have started.</None>;
    const choose = (side: string, run: string): Promise<void> =>
      navigate({
        to: '/evals/$id/compare',
        params: { id },
        search: { ...search, left: left.id, right: right.id, [side]: run },
        replace: true,
      });
    return (
      <>
        <div className="sides">
          {Object.entries({ left, right }).map(([side, run]) => (
            <div key={side} className="stack">
              <Field label={side === 'left' ? 'First run' : 'Second run'}>
                <select value={run.id} onChange={({ target }) => choose(side, target.value)}>
                  {runs.map((each) => (
                    <option key={each.id} value={each.id}>
                      {each.variant}, attempt {each.attempt} ({each.status})
                    </option>
                  ))}
                </select>
              </Field>
              <RunResult run={run} />
            </div>
          ))}
        </div>
        <SideBySide key={`${left.id} ${right.id}`} left={left} right={right} />
      </>
    );
  };
  return (
    <Page title={`Two runs of ${search.case}`} back={{ to: `${EVALS.page}/${id}`, name: 'Eval' }}>
      <Loaded query={useRuns(id, search.case)}>{show}</Loaded>
    </Page>
  );
}
