import { useQuery } from '@tanstack/react-query';
import { Ban, KeyRound, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import type { ApiKey } from '../../src/catalog/keys.js';
import { api } from '../api/client.js';
import { identityQuery, useAccess } from '../api/queries.js';
import { ROLES } from '../format.js';
import { Delete, Reveal } from '../resources/actions.js';
import { actionsColumn, CREATED, ID } from '../resources/cells.js';
import { Input, Select } from '../resources/fields.js';
import { type Kind, nameOf, paged, pathOf, useAll } from '../resources/kinds.js';
import { ListPage, None } from '../resources/pages.js';
import { Code } from '../ui/code.js';
import { Badge } from '../ui/labels.js';
import { Page, Section } from '../ui/page.js';
import { Empty } from '../ui/states.js';
import { type Column, PagedTable } from '../ui/table.js';
import { McpSetup } from './mcp-setup.js';

const KEYS: Kind = { noun: 'key', path: '/v1/api_keys', page: '/keys' };
const GRANTS = {
  member: 'Member: creates, changes and runs',
  read_only: 'Read-only: reads and streams',
  admin: 'Admin: also manages keys',
};

const NAME: Column<ApiKey> = {
  name: 'Name',
  is: ['grows'],
  cell: ({ name, archived_at }) => (
    <>
      <span>{name}</span>
      {archived_at && <Badge>Revoked</Badge>}
    </>
  ),
};

function Revoke({ id, name }: ApiKey): ReactNode {
  const isMine = useQuery({ ...identityQuery, staleTime: 60_000 }).data?.key_id === id;
  return (
    <Delete label="Revoke" icon={Ban} path={pathOf(KEYS, id)} name={name}>
      {isMine
        ? 'You are signed in with this key, and will be signed out.'
        : 'Whatever uses it is cut off at once.'}
    </Delete>
  );
}

const REVOKE = actionsColumn((key: ApiKey) => !key.archived_at && <Revoke {...key} />);

async function create(form: FormData): Promise<ReactNode> {
  const { key } = await api.post<{ key: string }>(KEYS.path, { body: Object.fromEntries(form) });
  return <Code text={key} />;
}

function KeyList(): ReactNode {
  const own = useQuery({ ...identityQuery, staleTime: 60_000 }).data?.workspace_id;
  const { data = [] } = useAll('/v1/workspaces');
  const workspaces = Object.fromEntries(data.map((workspace) => [workspace.id, nameOf(workspace)]));
  const workspace: Column<ApiKey> = {
    name: 'Workspace',
    is: ['optional'],
    cell: ({ workspace_id }) => workspaces[workspace_id] ?? workspace_id,
  };
  const hasSeveral = data.length > 1;
  return (
    <ListPage<ApiKey>
      kind={KEYS}
      description="What programs and people sign in with. Each is shown once, when it is made."
      archived="Show revoked"
      footer={<McpSetup />}
      create={
        <Reveal label="New key" title="New key" submit="Create" kind="primary" icon={Plus} reveal={create}>
          <Input label="Name" name="name" required />
          <Select label="Role" name="role" options={GRANTS} />
          {hasSeveral && <Select label="Workspace" name="workspace_id" options={workspaces} value={own} />}
        </Reveal>
      }
      columns={[
        NAME,
        { name: 'Role', cell: ({ role }) => ROLES[role] },
        ...(hasSeveral ? [workspace] : []),
        ID,
        CREATED,
        REVOKE,
      ]}
    >
      The server's own key is not listed. Give each program its own, so that one can be revoked alone.
    </ListPage>
  );
}

export function Keys(): ReactNode {
  if (useAccess().isAdmin) return <KeyList />;
  return (
    <Page title="Keys">
      <Empty icon={KeyRound} title="Only an admin manages keys">
        Sign in with an admin key, or ask someone who has one.
      </Empty>
    </Page>
  );
}

export function EnvironmentKeys({ path }: { path: string }): ReactNode {
  if (!useAccess().isAdmin) return null;
  return (
    <Section title="Keys">
      <PagedTable<ApiKey>
        {...paged<ApiKey>(`${path}/keys`)}
        label="Keys"
        columns={[NAME, ID, CREATED, REVOKE]}
        empty={<None>No keys. “Connect a worker” makes one.</None>}
      />
    </Section>
  );
}
