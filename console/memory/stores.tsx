import { Link } from '@tanstack/react-router';
import { Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { Memory, MemoryStore } from '../../src/wire/memory.js';
import { api } from '../api/client.js';
import { bytes } from '../format.js';
import { Archive, Delete } from '../resources/actions.js';
import { CREATED, ID, nameColumn, UPDATED } from '../resources/cells.js';
import { Create, Edit, type Editor } from '../resources/editing.js';
import { NameFields, namesOf } from '../resources/fields.js';
import { paged, STORES } from '../resources/kinds.js';
import { DetailPage, ListPage, None } from '../resources/pages.js';
import { Action } from '../ui/dialog.js';
import { type Column, PagedTable } from '../ui/table.js';
import { Tabs } from '../ui/tabs.js';
import { DreamTable } from './dreams.js';
import { History } from './history.js';
import { memoryEditor } from './memory.js';
import { NewDream } from './new-dream.js';

const storeEditor: Editor<MemoryStore> = { Fields: NameFields, paramsOf: namesOf };

export function Stores(): ReactNode {
  return (
    <ListPage<MemoryStore>
      kind={STORES}
      description="Notes that outlast a session. Agents read and write them as files, and each change is kept."
      create={
        <>
          <Link className="button" to="/memory/dreams">
            Dreams
          </Link>
          <Create kind={STORES} editor={storeEditor} />
        </>
      }
      columns={[nameColumn(STORES), ID, CREATED]}
    >
      Give a store to a session as a resource, and the next one that has it starts with what the first one
      learned.
    </ListPage>
  );
}

const COLUMNS: Column<Memory>[] = [
  {
    name: 'Path',
    is: ['grows'],
    cell: ({ id, memory_store_id, path }) => (
      <Link to="/memory/$id/$memory" params={{ id: memory_store_id, memory: id }}>
        {path}
      </Link>
    ),
  },
  { name: 'Size', is: ['numeric'], cell: ({ content_size_bytes }) => bytes(content_size_bytes) },
  UPDATED,
];

function Contents({ id, path }: { id: string; path: string }): ReactNode {
  const [tab, setTab] = useState('Memories');
  return (
    <div className="stack">
      <Tabs label="Contents" tabs={['Memories', 'History', 'Dreams']} selected={tab} onSelect={setTab} />
      {tab === 'History' && <History store={path} />}
      {tab === 'Dreams' && <DreamTable storeId={id} />}
      {tab === 'Memories' && (
        <PagedTable
          {...paged<Memory>(`${path}/memories`)}
          label="Memories"
          columns={COLUMNS}
          empty={<None>Nothing is remembered yet.</None>}
        />
      )}
    </div>
  );
}

export function StorePage(): ReactNode {
  return (
    <DetailPage<MemoryStore>
      kind={STORES}
      actions={(store, path) => (
        <>
          {!store.archived_at && (
            <>
              <NewDream store={store} />
              <Edit title="Edit the store" path={path} value={store} editor={storeEditor} />
              <Archive path={path} name={store.name}>
                It can still be read, but not changed, nor given to a new session.
              </Archive>
            </>
          )}
          <Delete path={path} name={store.name} leaveTo={STORES.page}>
            All its memories and their history are erased.
          </Delete>
          {!store.archived_at && (
            <Action
              label="New memory"
              title="New memory"
              submit="Create"
              kind="primary"
              icon={Plus}
              isWide
              onSubmit={(form) => api.post(`${path}/memories`, { body: memoryEditor.paramsOf(form) })}
            >
              <memoryEditor.Fields />
            </Action>
          )}
        </>
      )}
    >
      {({ id }, path) => <Contents id={id} path={path} />}
    </DetailPage>
  );
}
