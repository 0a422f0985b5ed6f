import { Plus } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Credential, Vault } from '../../src/wire/vaults.js';
import { api } from '../api/client.js';
import { Archive, Delete } from '../resources/actions.js';
import { actionsColumn, CREATED, ID, nameColumn, UPDATED } from '../resources/cells.js';
import { Create, Edit, type Editor } from '../resources/editing.js';
import { Check, Input } from '../resources/fields.js';
import { paged, VAULTS } from '../resources/kinds.js';
import { DetailPage, ListPage, None } from '../resources/pages.js';
import { PrivateBadge } from '../resources/privacy.js';
import { Action } from '../ui/dialog.js';
import { textOf } from '../ui/form.js';
import { Badge } from '../ui/labels.js';
import { Section } from '../ui/page.js';
import { type Column, PagedTable } from '../ui/table.js';
import { Connect } from './connect.js';
import { credentialEditor, TYPES } from './credential-editor.js';

const vaultEditor: Editor<Vault> = {
  Fields: ({ value }) => (
    <>
      <Input label="Name" name="name" about="display_name" value={value?.display_name} required />
      <Check label="Private to me" name="private" defaultChecked={value?.private} />
      <small className="muted">
        Nobody else can use a private vault, or steer a session that holds it. They can still read that
        session.
        {value &&
          !value.private &&
          ' Sessions and deployments that hold this vault lose its credentials if you make it private.'}
      </small>
    </>
  ),
  paramsOf: (form) => ({ display_name: textOf(form, 'name'), private: form.has('private') }),
};

export function Vaults(): ReactNode {
  return (
    <ListPage<Vault>
      kind={VAULTS}
      description="Secrets that agents can use but never see. Once saved, nobody can read one back."
      create={
        <>
          <Connect />
          <Create kind={VAULTS} editor={vaultEditor} />
        </>
      }
      columns={[
        nameColumn(VAULTS),
        { name: 'Access', cell: ({ owner }) => (owner ? <PrivateBadge owner={owner} /> : 'Shared') },
        ID,
        CREATED,
      ]}
    >
      Put API keys and MCP tokens in a vault, and give it to a session. Its sandbox holds only placeholders.
    </ListPage>
  );
}

function keyOf({ auth }: Credential): string {
  return auth.type === 'environment_variable' ? auth.secret_name : auth.mcp_server_url;
}

function hostsOf({ auth }: Credential): string {
  if (auth.type !== 'environment_variable') return 'That server';
  if (auth.networking.type === 'unrestricted') return 'Any host';
  const [first = 'No host', ...others] = auth.networking.allowed_hosts;
  return others.length > 0 ? `${first} and ${others.length} more` : first;
}

const COLUMNS: Column<Credential>[] = [
  {
    name: 'Credential',
    is: ['grows'],
    cell: (credential) => (
      <>
        <code>{keyOf(credential)}</code>
        {credential.archived_at && <Badge>Archived</Badge>}
        <span className="aside">{credential.display_name}</span>
      </>
    ),
  },
  { name: 'Kind', is: ['optional'], cell: ({ auth }) => TYPES[auth.type] },
  { name: 'Sent to', is: ['optional'], cell: hostsOf },
  UPDATED,
];

function Credentials({ vault, path }: { vault: Vault; path: string }): ReactNode {
  const add = (form: FormData) => api.post(path, { body: credentialEditor.paramsOf(form) });
  const actions = actionsColumn((credential: Credential) => {
    const [own, name] = [`${path}/${credential.id}`, keyOf(credential)];
    return (
      <>
        {!credential.archived_at && (
          <Edit kind="quiet" title={`Edit ${name}`} path={own} value={credential} editor={credentialEditor} />
        )}
        <Delete path={own} name={name}>
          Its secret is destroyed, and running sessions lose it at their next request.
        </Delete>
      </>
    );
  });
  return (
    <Section
      title="Credentials"
      actions={
        !vault.archived_at && (
          <Action
            label="Add a credential"
            title="Add a credential"
            submit="Add"
            kind="primary"
            icon={Plus}
            onSubmit={add}
          >
            <credentialEditor.Fields />
          </Action>
        )
      }
    >
      <PagedTable
        {...paged<Credential>(path, { include_archived: true })}
        label="Credentials"
        columns={[...COLUMNS, actions]}
        empty={
          <None>
            This vault is empty. It can hold variables for programs in the sandbox, and tokens for MCP
            servers.
          </None>
        }
      />
    </Section>
  );
}

export function VaultPage(): ReactNode {
  return (
    <DetailPage<Vault>
      kind={VAULTS}
      ownerOf={({ owner }) => owner}
      actions={(vault, path) => (
        <>
          {!vault.archived_at && (
            <>
              <Connect vault_id={vault.id} />
              <Edit title="Edit the vault" path={path} value={vault} editor={vaultEditor} />
              <Archive path={path} name={vault.display_name}>
                Its secrets are destroyed, and the record of them is kept.
              </Archive>
            </>
          )}
          <Delete path={path} name={vault.display_name} leaveTo={VAULTS.page}>
            Its secrets are destroyed, and running sessions lose them at their next request.
          </Delete>
        </>
      )}
    >
      {(vault, path) => <Credentials vault={vault} path={`${path}/credentials`} />}
    </DetailPage>
  );
}
