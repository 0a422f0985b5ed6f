import { Link } from '@tanstack/react-router';
import { FlaskConical } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Eval } from '../../src/wire/evals.js';
import { CREATED } from '../resources/cells.js';
import { EVALS, LIVE_MS, paged } from '../resources/kinds.js';
import { Page } from '../ui/page.js';
import { Empty } from '../ui/states.js';
import { type Column, PagedTable } from '../ui/table.js';
import { costOf, Status } from './labels.js';
import { NewEval } from './new-eval.js';
import { SavedCases } from './saved-cases.js';

const COLUMNS: Column<Eval>[] = [
  {
    name: 'Name',
    is: ['grows'],
    cell: ({ id, name }) => (
      <Link to="/evals/$id" params={{ id }}>
        {name ?? id}
      </Link>
    ),
  },
  { name: 'Status', cell: ({ status }) => <Status status={status} /> },
  { name: 'Cases', is: ['numeric', 'optional'], cell: ({ cases }) => cases.length },
  { name: 'Variants', is: ['numeric', 'optional'], cell: ({ variants }) => variants.length },
  {
    name: 'Runs ended',
    is: ['numeric', 'optional'],
    cell: ({ progress }) => `${progress.ended} of ${progress.total}`,
  },
  { name: 'Cost', is: ['numeric', 'optional'], cell: ({ usage }) => costOf(usage) },
  CREATED,
];

export function Evals(): ReactNode {
  return (
    <Page title="Evals" description="Find out whether a change to an agent helps." actions={<NewEval />}>
      <PagedTable
        {...paged<Eval>(EVALS.path, { limit: 20 })}
        label="Evals"
        columns={COLUMNS}
        everyMs={LIVE_MS}
        empty={
          <Empty icon={FlaskConical} title="No evals yet">
            An eval gives the same tasks to variants of an agent, judges each run, and compares how often they
            pass.
          </Empty>
        }
      />
      <SavedCases />
    </Page>
  );
}
