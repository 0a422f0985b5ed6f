import { keepPreviousData, useMutation, useQuery } from '@tanstack/react-query';
import { ChartColumn, Download } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { Grouping, UsageAmounts, UsageGroup, UsageReport } from '../../src/wire/usage.js';
import { api, download } from '../api/client.js';
import { identityQuery, useAccess } from '../api/queries.js';
import { count } from '../format.js';
import { nameOf, useAll } from '../resources/kinds.js';
import { Button } from '../ui/button.js';
import { Page, Section } from '../ui/page.js';
import { Empty, Loaded, Notice, Problem } from '../ui/states.js';
import { type Column, Table } from '../ui/table.js';
import { Tabs } from '../ui/tabs.js';
import { Bar, costOf, DayChart, MEASURES, type Measure } from './charts.js';
import { Limits } from './limits.js';
import './usage.css';

const GROUPS = {
  Agent: 'agent',
  Model: 'model',
  Actor: 'actor',
  Deployment: 'deployment',
  Day: 'day',
} as const;
const TABS = ['Agent', 'Model', 'Actor', 'Deployment', 'Day'] as const;
const MONTHS_OFFERED = 24;

type Scope = { workspace_id: string; to: string };

/** The last day of each month, with the month's name. The current one is first. */
function recentMonths(): [lastDay: string, name: string][] {
  const today = new Date();
  return Array.from({ length: MONTHS_OFFERED }, (_, back) => {
    const end = new Date(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 1 - back, 0));
    const name = end.toLocaleDateString([], { month: 'long', year: 'numeric', timeZone: 'UTC' });
    return [end.toISOString().slice(0, 10), name];
  });
}

function useReport(scope: Scope, group_by: Grouping) {
  return useQuery({
    queryKey: ['usage', scope, group_by],
    queryFn: () => api.get<UsageReport>('/v1/usage', { query: { ...scope, group_by } }),
    placeholderData: keepPreviousData,
  });
}

export function Usage(): ReactNode {
  const own = useQuery({ ...identityQuery, staleTime: 60_000 }).data?.workspace_id ?? '';
  const months = recentMonths();
  const [scope, setScope] = useState<Scope>({ workspace_id: own, to: months[0]?.[0] ?? '' });
  const [measure, setMeasure] = useState<Measure>('Cost');
  const days = useReport(scope, 'day');
  const choices = (
    <>
      {useAccess().isAdmin && (
        <WorkspaceChoice
          id={scope.workspace_id}
          onChoose={(id) => setScope({ ...scope, workspace_id: id })}
        />
      )}
      <select
        aria-label="Month"
        value={scope.to}
        onChange={({ target }) => setScope({ ...scope, to: target.value })}
      >
        {months.map(([lastDay, name]) => (
          <option key={lastDay} value={lastDay}>
            {name}
          </option>
        ))}
      </select>
    </>
  );
  return (
    <Page
      title="Usage"
      description="Tokens and their cost at list prices. Days are in UTC."
      actions={choices}
    >
      <Loaded query={days}>
        {(report) =>
          report.data.length === 0 ? (
            <Empty icon={ChartColumn} title="Nothing was used in this month" />
          ) : (
            <>
              <Totals total={report.total} />
              <Tabs label="Measure" tabs={['Cost', 'Tokens']} selected={measure} onSelect={setMeasure} />
              <DayChart report={report} measure={measure} />
              <Breakdown scope={scope} measure={measure} />
            </>
          )
        }
      </Loaded>
      <Limits workspaceId={scope.workspace_id} />
    </Page>
  );
}

function WorkspaceChoice({ id, onChoose }: { id: string; onChoose(id: string): void }): ReactNode {
  const { data = [] } = useAll('/v1/workspaces');
  if (data.length < 2) return null;
  return (
    <select aria-label="Workspace" value={id} onChange={({ target }) => onChoose(target.value)}>
      {data.map((workspace) => (
        <option key={workspace.id} value={workspace.id}>
          {nameOf(workspace)}
        </option>
      ))}
    </select>
  );
}

const FIGURES: [name: string, text: (amounts: UsageAmounts) => string][] = [
  ['Cost', costOf],
  ['Input', (amounts) => count(amounts.input_tokens)],
  ['Output', (amounts) => count(amounts.output_tokens)],
  ['Cache read', (amounts) => count(amounts.cache_read_input_tokens)],
  ['Cache write', (amounts) => count(amounts.cache_creation_input_tokens)],
];

function Totals({ total }: { total: UsageAmounts }): ReactNode {
  return (
    <>
      <dl className="usage-totals">
        {FIGURES.map(([name, text]) => (
          <div key={name}>
            <dt className="muted">{name}</dt>
            <dd>{text(total)}</dd>
          </div>
        ))}
      </dl>
      {!total.list_cost && (
        <Notice>
          The cost of {count(total.unpriced_tokens)} tokens is unknown, since their models had no price.
        </Notice>
      )}
    </>
  );
}

function Breakdown({ scope, measure }: { scope: Scope; measure: Measure }): ReactNode {
  const [tab, setTab] = useState<keyof typeof GROUPS>('Agent');
  const group_by = GROUPS[tab];
  const report = useReport(scope, group_by);
  const saving = useMutation({
    mutationFn: () =>
      download(
        `/v1/usage/csv?${new URLSearchParams({ ...scope, group_by })}`,
        `usage-${scope.to.slice(0, 7)}-by-${group_by}.csv`,
      ),
  });
  const { amountOf } = MEASURES[measure];
  const columnsFor = ({ total }: UsageReport): Column<UsageGroup>[] => [
    { name: tab, is: ['grows'], cell: ({ name }) => <span>{name ?? 'None'}</span> },
    { name: 'Share', is: ['optional'], cell: (row) => <Bar share={amountOf(row) / amountOf(total)} /> },
    ...FIGURES.map(
      ([name, cell]): Column<UsageGroup> => ({
        name,
        cell,
        is: name === 'Cost' ? ['numeric'] : ['numeric', 'optional'],
      }),
    ),
  ];
  return (
    <Section
      title="Breakdown"
      actions={
        <Button icon={Download} onClick={() => saving.mutate()}>
          Download CSV
        </Button>
      }
    >
      <Problem error={saving.error} />
      <Tabs label="Group by" tabs={TABS} selected={tab} onSelect={setTab} />
      <Loaded query={report}>
        {(loaded) => (
          <Table<UsageGroup & { id: string }>
            label="Usage"
            columns={columnsFor(loaded)}
            rows={loaded.data.map((row) => ({ ...row, id: row.id ?? '' }))}
            empty={null}
          />
        )}
      </Loaded>
    </Section>
  );
}
