import { useNavigate } from '@tanstack/react-router';
import { FlaskConical } from 'lucide-react';
import type { ReactNode } from 'react';
import type { SavedCase } from '../../src/wire/evals.js';
import { api } from '../api/client.js';
import { recordOf } from '../json.js';
import { Delete } from '../resources/actions.js';
import { actionsColumn, CREATED, SessionLink } from '../resources/cells.js';
import { Text } from '../resources/controls.js';
import { paged, pathOf, SAVED_CASES } from '../resources/kinds.js';
import { None } from '../resources/pages.js';
import { Action } from '../ui/dialog.js';
import { Section } from '../ui/page.js';
import { type Column, PagedTable } from '../ui/table.js';
import { Judging } from './judging.js';
import { useRequest } from './use-request.js';

const COLUMNS: Column<SavedCase>[] = [
  { name: 'Name', is: ['grows'], cell: ({ name }) => name },
  { name: 'From', is: ['optional'], cell: ({ from }) => <SessionLink id={from.session} /> },
  {
    name: 'Judged by',
    is: ['optional'],
    cell: ({ check, rubric }) => (check && 'A check') || (rubric && 'A rubric') || 'Not set',
  },
  CREATED,
  actionsColumn(({ id, name }) => (
    <Delete path={pathOf(SAVED_CASES, id)} name={name}>
      New evals can no longer use it.
    </Delete>
  )),
];

export function SavedCases(): ReactNode {
  return (
    <Section title="Saved cases">
      <PagedTable
        {...paged<SavedCase>(SAVED_CASES.path)}
        label="Saved cases"
        columns={COLUMNS}
        empty={
          <None>There is no saved case yet. Open any event of a session, and press Save as a case.</None>
        }
      />
    </Section>
  );
}

export function SaveAsCase({ from }: Pick<SavedCase, 'from'>): ReactNode {
  const navigate = useNavigate();
  const request = useRequest({});
  const save = async (): Promise<void> => {
    await api.post(SAVED_CASES.path, { body: { ...recordOf(request.value), from } });
    await navigate({ to: '/evals' });
  };
  return (
    <Action
      label="Save as a case"
      title="Save as a case"
      submit="Save"
      icon={FlaskConical}
      isWide
      onSubmit={save}
    >
      <p className="muted">
        An eval can then try variants from this point, with the conversation and the files as they were.
      </p>
      <Text label="Name" slot={request.at('name')} required />
      <Text
        label="Prompt"
        slot={request.at('prompt')}
        rows={2}
        hint="Needed if the agent had ended its turn. Without one, it takes its next step."
      />
      <Judging slot={request} />
    </Action>
  );
}
