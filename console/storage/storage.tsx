import { Link } from '@tanstack/react-router';
import { type ReactNode, useState } from 'react';
import type {
  RetentionDryRun,
  SessionTotals,
  SizedSession,
  StorageParts,
  StorageReport,
} from '../../src/wire/storage.js';
import { api } from '../api/client.js';
import { bytes } from '../format.js';
import { Input } from '../resources/fields.js';
import { useResource } from '../resources/kinds.js';
import { Button } from '../ui/button.js';
import { Form, textOf } from '../ui/form.js';
import { Badge, Time } from '../ui/labels.js';
import { Page, Section } from '../ui/page.js';
import { Loaded, Notice } from '../ui/states.js';
import { type Column, PagedTable, Table } from '../ui/table.js';

interface Part {
  id: keyof StorageParts;
  name: string;
}

const PARTS: Part[] = [
  { id: 'logs', name: 'Session logs' },
  { id: 'checkpoints', name: 'Checkpoints and outputs' },
  { id: 'files', name: 'Uploaded files' },
  { id: 'skills', name: 'Skills' },
  { id: 'memory', name: 'Memory' },
  { id: 'sandboxes', name: 'Sandboxes' },
];

const SESSION_COLUMNS: Column<SizedSession>[] = [
  {
    name: 'Session',
    is: ['grows'],
    cell: ({ id, title, attention }) => (
      <>
        <Link to="/sessions/$id" params={{ id }}>
          {title || id}
        </Link>{' '}
        {(attention === 'approval' || attention === 'tool_result') && (
          <Badge tone="warn">Waits for an answer</Badge>
        )}
      </>
    ),
  },
  { name: 'Last active', is: ['optional'], cell: ({ active_at }) => <Time at={active_at} /> },
  { name: 'Size', is: ['numeric'], cell: (session) => bytes(session.bytes) },
];

function sizeColumn(name: string, parts: StorageParts): Column<Part> {
  return {
    name,
    is: ['numeric'],
    cell: ({ id }) => (parts[id] === null ? 'Not measured' : bytes(parts[id])),
  };
}

function counted(number: number, noun: string): string {
  return `${number.toLocaleString(undefined, { maximumSignificantDigits: 12 })} ${noun}${number === 1 ? '' : 's'}`;
}

function described(totals: SessionTotals): string {
  return `${counted(totals.sessions, 'session')} (about ${bytes(totals.bytes)})`;
}

function Sizes({
  report: { workspace, server, measured_at, largest_sessions, is_indexing },
}: {
  report: StorageReport;
}): ReactNode {
  const columns: Column<Part>[] = [
    { name: 'What', is: ['grows'], cell: ({ name }) => name },
    sizeColumn('Workspace', workspace),
    ...(server ? [sizeColumn('Server', server)] : []),
  ];
  return (
    <>
      {is_indexing && <Notice>Some sessions are still being indexed, and are left out.</Notice>}
      <Table label="Sizes" columns={columns} rows={PARTS} empty={null} />
      <p className="muted">
        {server && `The database, which holds the logs and memory, takes ${bytes(server.database)}. `}
        Measured <Time at={measured_at} />, and at most once in five minutes.
      </p>
      <Section title="Largest sessions">
        <Table
          label="Largest sessions"
          columns={SESSION_COLUMNS}
          rows={largest_sessions}
          empty={<p className="muted">There are no sessions.</p>}
        />
      </Section>
    </>
  );
}

function dryRun(query: { days?: string | number; page?: string }): Promise<RetentionDryRun> {
  return api.get('/v1/retention', { query });
}

function WouldErase({ run: { days, workspace, server } }: { run: RetentionDryRun }): ReactNode {
  if (days === null) return null;
  return (
    <>
      <p role="status">
        A limit of {counted(days, 'day')} would erase {described(workspace)} in this workspace
        {server && `, and ${described(server)} on the whole server`}.
      </p>
      <PagedTable
        queryKey={['retention', days]}
        load={(page) => dryRun({ days, page })}
        label="Sessions that would be erased"
        columns={SESSION_COLUMNS}
        empty={null}
      />
    </>
  );
}

function Retention({ configured }: { configured: RetentionDryRun }): ReactNode {
  const [tried, setTried] = useState<RetentionDryRun>();
  const days = configured.configured_days;
  return (
    <Section title="Retention">
      <p>
        {days === null
          ? 'Retention is off, so sessions stay until someone deletes them.'
          : `A session is erased after ${counted(days, 'day')} without activity.`}{' '}
        The operator sets this with <code>retention.session_days</code> in the server’s config file.
      </p>
      <Form
        onSubmit={async (form) => setTried(await dryRun({ days: textOf(form, 'days') }))}
        actions={<Button type="submit">Dry run</Button>}
      >
        <Input
          label="Days without activity"
          name="days"
          inputMode="decimal"
          required
          value={days?.toString()}
          hint="A dry run lists what this limit would erase, and erases nothing."
        />
      </Form>
      <WouldErase run={tried ?? configured} />
    </Section>
  );
}

export function Storage(): ReactNode {
  const report = useResource<StorageReport>('/v1/storage');
  const configured = useResource<RetentionDryRun>('/v1/retention?limit=1');
  return (
    <Page title="Storage" description="What takes up the disk, and which sessions retention would erase.">
      <Loaded query={report}>
        {(loaded) => (
          <>
            <Sizes report={loaded} />
            <Loaded query={configured}>{(run) => <Retention configured={run} />}</Loaded>
          </>
        )}
      </Loaded>
    </Page>
  );
}
