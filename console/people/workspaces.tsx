import { Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Workspace } from '../../src/catalog/workspaces.js';
import { api } from '../api/client.js';
import { useAccess, useIdentity } from '../api/queries.js';
import { Archive } from '../resources/actions.js';
import { actionsColumn, CREATED, ID } from '../resources/cells.js';
import { Input } from '../resources/fields.js';
import { type Kind, pathOf } from '../resources/kinds.js';
import { ListPage } from '../resources/pages.js';
import { Action } from '../ui/dialog.js';
import { Badge } from '../ui/labels.js';
import type { Column } from '../ui/table.js';
import { WorkspaceLimit } from '../usage/limits.js';
import { AdminsOnly } from './admins-only.js';

const WORKSPACES: Kind = { noun: 'workspace', path: '/v1/workspaces', page: '/workspaces' };

const create = (form: FormData): Promise<unknown> =>
  api.post(WORKSPACES.path, { body: Object.fromEntries(form) });

const LIMIT: Column<Workspace> = { name: 'Monthly limit', cell: (row) => <WorkspaceLimit {...row} /> };

export function Workspaces(): ReactNode {
  const { isAdmin, isServerAdmin } = useAccess();
  const own = useIdentity()?.workspace_id;
  if (!isAdmin) return <AdminsOnly title="Workspaces" />;
  const name: Column<Workspace> = {
    name: 'Name',
    is: ['grows'],
    cell: (row) => (
      <>
        <span>{row.name}</span>
        {row.id === own && <Badge tone="info">You are here</Badge>}
        {row.archived_at && <Badge>Archived</Badge>}
      </>
    ),
  };
  const archive = actionsColumn(
    (row: Workspace) =>
      !row.archived_at &&
      !(isServerAdmin && row.id === own) && (
        <Archive kind="quiet" path={pathOf(WORKSPACES, row.id)} name={row.name}>
          Its keys, sign-ins, sessions and schedules all stop. Its data is kept.
        </Archive>
      ),
  );
  return (
    <ListPage<Workspace>
      kind={WORKSPACES}
      description="Each has its own agents, sessions, vaults and keys, and sees nothing of another's."
      create={
        isServerAdmin && (
          <Action
            label="New workspace"
            title="New workspace"
            submit="Create"
            kind="primary"
            icon={Plus}
            onSubmit={create}
          >
            <Input
              label="Name"
              name="name"
              hint="Groups are mapped to it by this name, in the config file."
              required
            />
          </Action>
        )
      }
      columns={[name, LIMIT, ID, CREATED, archive]}
    >
      Make one for each team.
    </ListPage>
  );
}
