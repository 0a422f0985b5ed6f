import { Ban, Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import type { ApiKey } from '../../src/catalog/keys.js';
import type { Identity } from '../../src/wire/access.js';
import { api } from '../api/client.js';
import { useAccess, useIdentity } from '../api/queries.js';
import { ROLES } from '../format.js';
import { AdminsOnly } from '../people/admins-only.js';
import { Reveal } from '../resources/actions.js';
import { actionsColumn, CREATED, ID } from '../resources/cells.js';
import { Check, Input, Select } from '../resources/fields.js';
import { type Kind, nameOf, paged, pathOf, useAll } from '../resources/kinds.js';
import { ListPage, None } from '../resources/pages.js';
import { Code } from '../ui/code.js';
import { Action } from '../ui/dialog.js';
import { Badge, Time } from '../ui/labels.js';
import { Section } from '../ui/page.js';
import { type Column, PagedTable } from '../ui/table.js';
import { McpSetup } from './mcp-setup.js';

const KEYS: Kind = { noun: 'key', path: '/v1/api_keys', page: '/keys' };
const GRANTS = [
  ['member', 'Member: creates, changes and runs'],
  ['read_only', 'Read-only: reads and streams'],
  ['admin', 'Admin: also manages keys'],
] as const;
const DAY_MS = 86_400_000;
const LIFETIMES = { '': 'Never', 7: 'In 7 days', 30: 'In 30 days', 90: 'In 90 days', 365: 'In a year' };

const NAME: Column<ApiKey> = {
  name: 'Name',
  is: ['grows'],
  cell: ({ name, archived_at, expires_at }) => (
    <>
      <span>{name}</span>
      {archived_at && <Badge>Revoked</Badge>}
      {!archived_at && expires_at && Date.parse(expires_at) <= Date.now() && <Badge>Expired</Badge>}
    </>
  ),
};

const LIFE: Column<ApiKey>[] = [
  {
    name: 'Expires',
    is: ['optional'],
    cell: ({ expires_at }) => (expires_at ? <Time at={expires_at} /> : 'Never'),
  },
  {
    name: 'Last used',
    is: ['optional'],
    cell: ({ last_used_at }) => (last_used_at ? <Time at={last_used_at} /> : 'Never'),
  },
];

function Revoke({ id, name }: ApiKey): ReactNode {
  const isMine = useIdentity()?.key_id === id;
  return (
    <Action
      label="Revoke"
      title={`Revoke ${name}?`}
      icon={Ban}
      kind="quiet"
      isDangerous
      isForReaders
      onSubmit={() => api.delete(pathOf(KEYS, id))}
    >
      <p>
        {isMine
          ? 'You are signed in with this key, and will be signed out.'
          : 'Whatever uses it is cut off at once.'}{' '}
        This cannot be undone.
      </p>
    </Action>
  );
}

const REVOKE = actionsColumn((key: ApiKey) => !key.archived_at && <Revoke {...key} />);

async function create(form: FormData): Promise<ReactNode> {
  const { days, shared, ...fields } = Object.fromEntries(form);
  // To the hour, so that a second try is the same request.
  const expires_at = days ? new Date(new Date().setMinutes(0, 0, 0) + Number(days) * DAY_MS) : undefined;
  const body = { ...fields, expires_at, personal: shared ? false : undefined };
  const { key } = await api.post<{ key: string }>(KEYS.path, { body });
  return <Code text={key} />;
}

function KeyList({ identity }: { identity: Identity }): ReactNode {
  const { role, actor, workspace_id: own, is_server_admin } = identity;
  const grants = Object.fromEntries(
    GRANTS.filter(([granted]) => role === 'admin' || granted === role || granted === 'read_only'),
  );
  const { data = [] } = useAll('/v1/workspaces', is_server_admin);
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
        <Reveal
          label="New key"
          title="New key"
          submit="Create"
          kind="primary"
          icon={Plus}
          isForReaders
          reveal={create}
        >
          <Input label="Name" name="name" required />
          <Select label="Role" name="role" options={grants} />
          <Select label="Expires" name="days" options={LIFETIMES} value="" />
          {hasSeveral && <Select label="Workspace" name="workspace_id" options={workspaces} value={own} />}
          {role === 'admin' && actor.type === 'user' && (
            <Check name="shared" label="Shared: it belongs to nobody, and outlasts your own access" />
          )}
        </Reveal>
      }
      columns={[
        NAME,
        { name: 'Role', cell: ({ role }) => ROLES[role] },
        ...(hasSeveral ? [workspace] : []),
        { name: 'Owner', is: ['optional'], cell: ({ owner }) => owner?.name },
        ...LIFE,
        REVOKE,
      ]}
    >
      The server's own key is not listed. Give each program its own, so that one can be revoked alone.
    </ListPage>
  );
}

export function Keys(): ReactNode {
  const identity = useIdentity();
  const hasKeys = identity && (identity.role === 'admin' || identity.workspaces.length > 0);
  return hasKeys ? <KeyList identity={identity} /> : <AdminsOnly title="Keys" />;
}

export function EnvironmentKeys({ path }: { path: string }): ReactNode {
  if (!useAccess().isAdmin) return null;
  return (
    <Section title="Keys">
      <PagedTable<ApiKey>
        {...paged<ApiKey>(`${path}/keys`)}
        label="Keys"
        columns={[NAME, ...LIFE, ID, CREATED, REVOKE]}
        empty={<None>No keys. “Connect a worker” makes one.</None>}
      />
    </Section>
  );
}
