import { Undo2, UserX } from 'lucide-react';
import type { ReactNode } from 'react';
import type { ApiKey } from '../../src/catalog/keys.js';
import type { Person } from '../../src/wire/people.js';
import { api } from '../api/client.js';
import { useAccess } from '../api/queries.js';
import { ROLES } from '../format.js';
import { Post } from '../resources/actions.js';
import { actionsColumn, listed } from '../resources/cells.js';
import { type Kind, pathOf, useAll } from '../resources/kinds.js';
import { ListPage } from '../resources/pages.js';
import { Action } from '../ui/dialog.js';
import { Badge, Time } from '../ui/labels.js';
import { Notice } from '../ui/states.js';
import type { Column } from '../ui/table.js';
import { AdminsOnly } from './admins-only.js';

const PEOPLE: Kind = { noun: 'sign-in', path: '/v1/people', page: '/people' };

const COLUMNS: Column<Person>[] = [
  {
    name: 'Name',
    is: ['grows'],
    cell: ({ name, archived_at }) => (
      <>
        <span>{name}</span>
        {archived_at && <Badge>Removed</Badge>}
      </>
    ),
  },
  { name: 'Email', is: ['optional'], cell: ({ email, id }) => email ?? <code>{id}</code> },
  {
    name: 'Workspaces',
    is: ['optional'],
    cell: ({ workspaces }) => listed(workspaces.map(({ name, role }) => `${name}: ${ROLES[role]}`)),
  },
  { name: 'Last sign-in', is: ['optional'], cell: ({ signed_in_at }) => <Time at={signed_in_at} /> },
];

function SharedKeys({ personId }: { personId: string }): ReactNode {
  const { data = [] } = useAll<ApiKey>('/v1/api_keys');
  const names = data.filter(({ shared_by }) => shared_by === personId).map(({ name }) => name);
  if (names.length === 0) return null;
  return (
    <Notice tone="warn">
      They may know these shared keys, which work until you revoke them on the Keys page: {names.join(', ')}.
    </Notice>
  );
}

const REMOVE = actionsColumn(({ id, name, archived_at }: Person) =>
  archived_at ? (
    <Post label="Let back in" kind="quiet" icon={Undo2} path={`${pathOf(PEOPLE, id)}/restore`} />
  ) : (
    <Action
      label="Remove"
      title={`Remove ${name}?`}
      kind="quiet"
      icon={UserX}
      isDangerous
      onSubmit={() => api.delete(pathOf(PEOPLE, id))}
    >
      <p>
        Their sign-ins, keys, streams and terminals end at once. They cannot sign in until you let them back
        in, and their keys stay revoked.
      </p>
      <SharedKeys personId={id} />
    </Action>
  ),
);

export function People(): ReactNode {
  const { isAdmin, isServerAdmin } = useAccess();
  if (!isAdmin) return <AdminsOnly title="People" />;
  return (
    <ListPage<Person>
      kind={PEOPLE}
      description="Those who have signed in with your provider. Their groups there decide their roles here."
      archived={isServerAdmin && 'Show removed'}
      create={null}
      columns={isServerAdmin ? [...COLUMNS, REMOVE] : COLUMNS}
    >
      People appear here when they first sign in. The provider and its groups are set under{' '}
      <code>sign_in</code>, in the server's config file.
    </ListPage>
  );
}
