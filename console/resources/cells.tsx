import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { CreatedBy } from '../audit/authorship.js';
import { Badge, Id, Time } from '../ui/labels.js';
import type { Column } from '../ui/table.js';
import { type Kind, nameOf, pathOf, type Resource, useResource } from './kinds.js';

export function nameColumn({ page }: Kind, name = 'Name'): Column<Resource> {
  return {
    name,
    is: ['grows'],
    cell: (row) => (
      <>
        <Link to={`${page}/${row.id}`}>{nameOf(row)}</Link>
        {row.archived_at && <Badge>Archived</Badge>}
        {row.description && <span className="aside optional">{row.description}</span>}
      </>
    ),
  };
}

export const ID: Column<{ id: string }> = { name: 'Id', is: ['optional'], cell: ({ id }) => <Id id={id} /> };

export const CREATED: Column<{ id: string; created_at: string }> = {
  name: 'Created',
  is: ['optional'],
  cell: (row) => (
    <div className="truncate brief">
      <Time at={row.created_at} />
      <CreatedBy id={row.id} />
    </div>
  ),
};

export const UPDATED: Column<{ updated_at: string }> = {
  name: 'Updated',
  is: ['optional'],
  cell: (row) => <Time at={row.updated_at} />,
};

export function actionsColumn<Row>(actions: (row: Row) => ReactNode): Column<Row> {
  return {
    name: 'Actions',
    is: ['actions'],
    cell: (row) => <div className="row-actions">{actions(row)}</div>,
  };
}

/** A link to another resource, by its name. One that is gone shows as its id. */
export function Named({ kind, id }: { kind: Kind; id: string }): ReactNode {
  const { data, error } = useResource<Resource>(pathOf(kind, id));
  if (error) return <code>{id}</code>;
  return data ? <Link to={`${kind.page}/${id}`}>{nameOf(data)}</Link> : '…';
}

export function SessionLink({ id }: { id: string }): ReactNode {
  return (
    <Link to="/sessions/$id" params={{ id }}>
      <code>{id}</code>
    </Link>
  );
}

/** For `Facts`, which leaves out a list that is empty. */
export function listed(items: ReactNode[]): ReactNode {
  return items.length > 0 && items.map((item, index) => <div key={index}>{item}</div>);
}

/** "always_ask" as "Always ask". */
export function words(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll('_', ' ');
}
