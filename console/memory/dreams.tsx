import { Link } from '@tanstack/react-router';
import { type ReactNode, useState } from 'react';
import { inputsOf } from '../../src/wire/dream-facts.js';
import type { Dream } from '../../src/wire/dreams.js';
import { CREATED, Named, words } from '../resources/cells.js';
import { Check } from '../resources/fields.js';
import { DREAMS, LIVE_MS, paged, STORES } from '../resources/kinds.js';
import { None } from '../resources/pages.js';
import { Badge, type Tone } from '../ui/labels.js';
import { Page } from '../ui/page.js';
import { type Column, PagedTable } from '../ui/table.js';

const TONES: Partial<Record<Dream['status'], Tone>> = { running: 'info', completed: 'good', failed: 'bad' };

export function DreamStatus({ dream: { status, archived_at } }: { dream: Dream }): ReactNode {
  return (
    <span className="row" role="status">
      <Badge tone={TONES[status]}>{words(status)}</Badge>
      {archived_at && <Badge>Archived</Badge>}
    </span>
  );
}

const COLUMNS: Column<Dream>[] = [
  {
    name: 'Dream',
    is: ['grows'],
    cell: ({ id }) => (
      <Link to="/memory/dreams/$id" params={{ id }}>
        <code>{id}</code>
      </Link>
    ),
  },
  { name: 'Status', cell: (dream) => <DreamStatus dream={dream} /> },
  {
    name: 'Store',
    is: ['grows', 'optional'],
    cell: (dream) => <Named kind={STORES} id={inputsOf(dream).storeId} />,
  },
  { name: 'Sessions', is: ['numeric', 'optional'], cell: (dream) => inputsOf(dream).sessionIds.length },
  CREATED,
];

/** All dreams, or those that read one store. */
export function DreamTable({
  storeId,
  withArchived,
}: {
  storeId?: string;
  withArchived?: boolean;
}): ReactNode {
  return (
    <PagedTable
      {...paged<Dream>(DREAMS.path, { memory_store_id: storeId, include_archived: withArchived })}
      label="Dreams"
      columns={COLUMNS}
      everyMs={LIVE_MS}
      empty={<None>There is no dream yet. To start one, press Dream on a store's page.</None>}
    />
  );
}

export function Dreams(): ReactNode {
  const [withArchived, setWithArchived] = useState(false);
  return (
    <Page
      title="Dreams"
      back={{ to: STORES.page, name: 'Memory' }}
      description="A dream tidies a memory store, with what past sessions show."
      actions={
        <Check label="Show archived" checked={withArchived} onChange={() => setWithArchived(!withArchived)} />
      }
    >
      <DreamTable withArchived={withArchived} />
    </Page>
  );
}
