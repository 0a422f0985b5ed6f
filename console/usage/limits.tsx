import { useQuery } from '@tanstack/react-query';
import { Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import type { ApiKey } from '../../src/catalog/keys.js';
import type { Workspace } from '../../src/catalog/workspaces.js';
import type { Person } from '../../src/wire/people.js';
import { holderOf, type ListedSpendLimit } from '../../src/wire/spend-limits.js';
import { api } from '../api/client.js';
import { budgetOf, cost } from '../format.js';
import { actionsColumn } from '../resources/cells.js';
import { Select } from '../resources/fields.js';
import { useAll } from '../resources/kinds.js';
import { None } from '../resources/pages.js';
import { Action } from '../ui/dialog.js';
import { Field, textOf } from '../ui/form.js';
import { Badge } from '../ui/labels.js';
import { Section } from '../ui/page.js';
import { Loaded } from '../ui/states.js';
import { type Column, Table } from '../ui/table.js';
import { Bar } from './charts.js';

const PATH = '/v1/spend_limits';

function save(workspaceId: string, id: string, form: FormData): Promise<unknown> {
  const max_list_cost = budgetOf(textOf(form, 'dollars'))?.max_list_cost ?? null;
  const holder = id.startsWith('apikey_')
    ? { api_key_id: id }
    : { workspace_id: workspaceId, user_id: id === workspaceId ? undefined : id };
  return api.post(PATH, { body: { ...holder, max_list_cost } });
}

function useLimits(workspaceId: string) {
  return useQuery({
    queryKey: ['spend_limits', workspaceId],
    queryFn: () =>
      api.get<{ data: ListedSpendLimit[]; can_set: boolean }>(PATH, { query: { workspace_id: workspaceId } }),
  });
}

function Dollars({ cents }: { cents?: string }): ReactNode {
  const hint = cents === undefined ? undefined : 'Leave it empty to remove the limit.';
  return (
    <Field label="Dollars a month" about="max_list_cost.amount" hint={hint}>
      <input
        name="dollars"
        type="number"
        min={0}
        step={0.01}
        required={cents === undefined}
        defaultValue={cents && Number(cents) / 100}
      />
    </Field>
  );
}

function HolderChoice({ workspaceId }: { workspaceId: string }): ReactNode {
  const { data: people = [] } = useAll<Person>('/v1/people');
  const { data: keys = [] } = useAll<ApiKey>('/v1/api_keys');
  const options = Object.fromEntries([
    ...people
      .filter(({ workspaces }) => workspaces.some(({ id }) => id === workspaceId))
      .map(({ id, name, email }) => [id, `The person ${email ?? name}`]),
    ...keys
      .filter(
        ({ workspace_id, role, sign_in }) => workspace_id === workspaceId && role !== 'worker' && !sign_in,
      )
      .map(({ id, name }) => [id, `The key ${name}`]),
  ]);
  return <Select label="For" name="holder" options={{ [workspaceId]: 'The whole workspace', ...options }} />;
}

const COLUMNS: Column<ListedSpendLimit>[] = [
  {
    name: 'For',
    is: ['grows'],
    cell: (limit) => (
      <>
        <span>{holderOf(limit).replace('t', 'T')}</span>
        {limit.is_reached && <Badge tone="warn">Reached</Badge>}
      </>
    ),
  },
  {
    name: 'Used',
    is: ['optional'],
    cell: ({ spent, max_list_cost }) => <Bar share={Number(spent.amount) / Number(max_list_cost.amount)} />,
  },
  { name: 'This month', is: ['numeric'], cell: ({ spent }) => cost(Number(spent.amount)) },
  { name: 'Limit', is: ['numeric'], cell: ({ max_list_cost }) => cost(Number(max_list_cost.amount)) },
];

/** A workspace's own limit, for a row of a table. */
export function WorkspaceLimit({ id, name, archived_at }: Workspace): ReactNode {
  const { data } = useLimits(id);
  if (!data) return null;
  const limit = data.data.find(({ scope }) => scope === 'workspace');
  return (
    <span className="row">
      {limit ? `${cost(Number(limit.spent.amount))} of ${cost(Number(limit.max_list_cost.amount))}` : 'None'}
      {limit?.is_reached && <Badge tone="warn">Reached</Badge>}
      {data.can_set && !archived_at && (
        <Action
          label={limit ? 'Change' : 'Set'}
          kind="quiet"
          title={`The monthly limit for ${name}`}
          submit="Save"
          onSubmit={(form) => save(id, id, form)}
        >
          <Dollars cents={limit?.max_list_cost.amount} />
        </Action>
      )}
    </span>
  );
}

export function Limits({ workspaceId }: { workspaceId: string }): ReactNode {
  const limits = useLimits(workspaceId);
  const maySet = limits.data?.can_set;
  const change = actionsColumn((limit: ListedSpendLimit) => (
    <Action
      label="Change"
      kind="quiet"
      title={`The limit for ${holderOf(limit)}`}
      submit="Save"
      onSubmit={(form) => save(workspaceId, limit.id, form)}
    >
      <Dollars cents={limit.max_list_cost.amount} />
    </Action>
  ));
  const add = (
    <Action
      label="Set a limit"
      icon={Plus}
      title="Set a monthly limit"
      submit="Save"
      onSubmit={(form) => save(workspaceId, textOf(form, 'holder'), form)}
    >
      <HolderChoice workspaceId={workspaceId} />
      <Dollars />
    </Action>
  );
  return (
    <Section title="Monthly limits" actions={maySet && add}>
      <Loaded query={limits}>
        {({ data }) => (
          <Table
            label="Monthly limits"
            columns={maySet ? [...COLUMNS, change] : COLUMNS}
            rows={data}
            empty={
              <None>No limits. An admin of the server can set one for the workspace, a person or a key.</None>
            }
          />
        )}
      </Loaded>
    </Section>
  );
}
