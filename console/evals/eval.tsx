import './evals.css';
import { useParams } from '@tanstack/react-router';
import { Download, Square } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Eval } from '../../src/wire/evals.js';
import { api, download } from '../api/client.js';
import { cost } from '../format.js';
import { Click, Delete } from '../resources/actions.js';
import { EVALS, pathOf } from '../resources/kinds.js';
import { LoadedPage } from '../resources/pages.js';
import { Action } from '../ui/dialog.js';
import { Id, Time } from '../ui/labels.js';
import { Facts, Page, Section } from '../ui/page.js';
import { Notice, Problem } from '../ui/states.js';
import { Grid } from './grid.js';
import { costOf, Status } from './labels.js';
import { useLiveEval } from './live-eval.js';
import { Report } from './report.js';

const BACK = { to: EVALS.page, name: 'Evals' };

function factsOf({ id, progress, usage, budget, created_at, ended_at }: Eval): Record<string, ReactNode> {
  return {
    Id: <Id id={id} />,
    Runs: (
      <span className="row">
        {!ended_at && <progress aria-label="Runs ended" value={progress.ended} max={progress.total} />}
        {progress.ended} of {progress.total} ended{progress.running > 0 && `, ${progress.running} under way`}
      </span>
    ),
    'Cost, with judges': costOf(usage),
    Budget: budget && cost(Number(budget.max_list_cost.amount)),
    Created: <Time at={created_at} />,
    Ended: ended_at && <Time at={ended_at} />,
  };
}

function actionsOf({ status }: Eval, path: string): ReactNode {
  return (
    <>
      {status === 'running' && (
        <Action
          label="Stop"
          title="Stop this eval?"
          icon={Square}
          isDangerous
          onSubmit={() => api.post(`${path}/cancel`)}
        >
          <p>The results so far stay, and the other runs are left unjudged. It cannot go on later.</p>
        </Action>
      )}
      <Delete path={path} name="this eval" leaveTo={EVALS.page}>
        Its report and the sessions of its runs are deleted.
      </Delete>
    </>
  );
}

export function EvalPage(): ReactNode {
  const { id = '' } = useParams({ strict: false });
  const path = pathOf(EVALS, id);
  const query = useLiveEval(path);
  const downloads = (
    <>
      <Click label="JSON" icon={Download} act={() => download(path, `${id}.json`)} />
      <Click label="JUnit" icon={Download} act={() => download(`${path}/junit`, `${id}.xml`)} />
    </>
  );
  return (
    <LoadedPage query={query} title="Eval" back={BACK}>
      {(shown) => (
        <Page
          key={shown.id}
          title={shown.name ?? 'Untitled eval'}
          back={BACK}
          badges={
            <span role="status">
              <Status status={shown.status} />
            </span>
          }
          actions={actionsOf(shown, path)}
        >
          <Problem error={query.error} />
          {shown.status === 'budget_reached' && (
            <Notice tone="warn">Its budget ran out. The runs that had not finished are unjudged.</Notice>
          )}
          <Facts facts={factsOf(shown)} />
          <Section title={shown.status === 'running' ? 'Report so far' : 'Report'} actions={downloads}>
            <Report report={shown} />
          </Section>
          <Grid of={shown} />
        </Page>
      )}
    </LoadedPage>
  );
}
