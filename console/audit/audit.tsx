import { useMutation } from '@tanstack/react-query';
import { Link, useNavigate, useSearch } from '@tanstack/react-router';
import { Download, ScrollText } from 'lucide-react';
import type { ReactNode } from 'react';
import type { AuditRecord } from '../../src/wire/audit.js';
import { download } from '../api/client.js';
import { useAccess } from '../api/queries.js';
import { words } from '../resources/cells.js';
import { nameOf, paged, useAll } from '../resources/kinds.js';
import { TextFilter } from '../sessions/text-filter.js';
import { Button } from '../ui/button.js';
import { Json } from '../ui/code.js';
import { Badge, Time } from '../ui/labels.js';
import { Page } from '../ui/page.js';
import { Empty, Problem } from '../ui/states.js';
import { type Column, PagedTable } from '../ui/table.js';
import './audit.css';
import { Who } from './authorship.js';
import { type AuditSearch, auditSearch } from './search.js';

const PATH = '/v1/audit_records';
const TYPED = {
  actor_id: 'Actor id',
  action: 'Action',
  resource_id: 'Resource id',
  session_id: 'Session id',
} as const;
const FORMATS = { csv: 'Export CSV', jsonl: 'Export JSON lines' };

/** A link that narrows the list. */
function Only({ children, ...filter }: AuditSearch & { children: ReactNode }): ReactNode {
  return (
    <Link to="/audit" search={(now: AuditSearch) => ({ ...now, ...filter })}>
      {children}
    </Link>
  );
}

const COLUMNS: Column<AuditRecord>[] = [
  { name: 'When', cell: ({ created_at }) => <Time at={created_at} /> },
  {
    name: 'Actor',
    cell: ({ actor }) => (
      <div className="truncate brief">
        <Only actor_id={actor.id}>
          <Who actor={actor} />
        </Only>
      </div>
    ),
  },
  {
    name: 'Action',
    is: ['grows'],
    cell: (record) => (
      <details>
        <summary>
          {record.action.endsWith('_refused') ? (
            <Badge tone="bad">{words(record.action)}</Badge>
          ) : (
            words(record.action)
          )}
        </summary>
        <Json value={record} />
      </details>
    ),
  },
  {
    name: 'Resource',
    is: ['optional'],
    cell: ({ resource }) =>
      resource?.id && (
        <Only resource_id={resource.id}>
          <code>{resource.id}</code>
        </Only>
      ),
  },
  {
    name: 'Address',
    is: ['optional'],
    cell: ({ ip, origin }) => <span className="muted">{ip ?? origin}</span>,
  },
];

/** Of a day in the browser's time zone, or of one so many after it. */
function startOf(day: string | undefined, later = 0): string | undefined {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + later);
  return time.toJSON() ?? undefined;
}

function Records(): ReactNode {
  const search: AuditSearch = useSearch({ from: '/shell/audit' });
  const { from, to, ...filters } = search;
  const navigate = useNavigate({ from: '/audit' });
  const show = (changes: AuditSearch): void =>
    void navigate({ search: (now: AuditSearch) => auditSearch({ ...now, ...changes }), replace: true });
  const { data: workspaces = [] } = useAll('/v1/workspaces');
  const query = {
    ...filters,
    action: filters.action?.toLowerCase().replaceAll(' ', '_'),
    'created_at[gte]': startOf(from),
    'created_at[lt]': startOf(to, 1),
  };
  const save = useMutation({
    mutationFn: (format: string) => download(`${PATH}/export`, `audit.${format}`, { ...query, format }),
  });
  const actions = Object.entries(FORMATS).map(([format, label]) => (
    <Button key={format} icon={Download} disabled={save.isPending} onClick={() => save.mutate(format)}>
      {label}
    </Button>
  ));
  const typed = (name: keyof typeof TYPED): ReactNode => (
    <TextFilter
      aria-label={TYPED[name]}
      placeholder={TYPED[name]}
      value={search[name] ?? ''}
      onChange={(text) => show({ [name]: text })}
    />
  );
  return (
    <Page
      title="Audit log"
      description="Who did what, newest first. It holds no content and no secret."
      actions={actions}
    >
      <div className="stack audit">
        <div className="filters">
          {typed('actor_id')}
          {typed('action')}
          {typed('resource_id')}
          {typed('session_id')}
          <label className="muted">
            From{' '}
            <input type="date" value={from ?? ''} onChange={({ target }) => show({ from: target.value })} />
          </label>
          <label className="muted">
            To <input type="date" value={to ?? ''} onChange={({ target }) => show({ to: target.value })} />
          </label>
          {workspaces.length > 1 && (
            <select
              aria-label="Workspace"
              value={filters.workspace_id ?? ''}
              onChange={({ target }) => show({ workspace_id: target.value })}
            >
              <option value="">This workspace</option>
              {workspaces.map((workspace) => (
                <option key={workspace.id} value={workspace.id}>
                  {nameOf(workspace)}
                </option>
              ))}
            </select>
          )}
        </div>
        <Problem error={save.error} />
        <PagedTable
          {...paged<AuditRecord>(PATH, query)}
          label="Audit log"
          columns={COLUMNS}
          empty={
            <Empty icon={ScrollText} title="No record matches">
              A filter takes a whole id, or a whole action such as “agent created”.
            </Empty>
          }
        />
      </div>
    </Page>
  );
}

export function AuditLog(): ReactNode {
  if (useAccess().isAdmin) return <Records />;
  return (
    <Page title="Audit log">
      <Empty icon={ScrollText} title="Only an admin reads the audit log">
        Sign in as an admin, or ask someone who is one.
      </Empty>
    </Page>
  );
}
