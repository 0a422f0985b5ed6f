// Connecting an MCP server. The browser leaves for the page that asks for consent, and comes back to `Connected`.

import { useMutation } from '@tanstack/react-query';
import { useRouter } from '@tanstack/react-router';
import { Plug } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import type { ConnectionTarget, VaultConnection } from '../../src/wire/vault-connections.js';
import type { Credential, Vault } from '../../src/wire/vaults.js';
import { api } from '../api/client.js';
import { Input } from '../resources/fields.js';
import { pathOf, useResource, VAULTS } from '../resources/kinds.js';
import type { ButtonProps } from '../ui/button.js';
import { Action } from '../ui/dialog.js';
import { textOf } from '../ui/form.js';
import { Page } from '../ui/page.js';
import { Loading, Notice, Problem } from '../ui/states.js';

const RETURN_TO = 'cuttle.connecting-from';
const FIELDS = ['mcp_server_url', 'scope', 'client_id', 'client_secret'];

interface ConnectProps extends Partial<ConnectionTarget>, Pick<ButtonProps, 'kind'> {
  label?: string;
}

/** With no vault, the token goes to a private one, and the browser ends on that vault's page. */
export function Connect({ label = 'Connect a server', kind, ...target }: ConnectProps): ReactNode {
  const { mcp_server_url, vault_id, scope } = target;
  const [consentPage, setConsentPage] = useState<string>();
  // The dialog has closed by now, so it does not ask whether to discard what was entered.
  useEffect(() => {
    if (consentPage) location.assign(consentPage);
  }, [consentPage]);
  const begin = async (form: FormData): Promise<void> => {
    const given = Object.fromEntries(FIELDS.map((name) => [name, textOf(form, name).trim() || null]));
    const begun = await api.post<VaultConnection>('/v1/vault_connections', { body: { ...given, vault_id } });
    sessionStorage.setItem(RETURN_TO, vault_id ? location.pathname + location.search : '');
    setConsentPage(begun.authorization_url);
  };
  return (
    <Action
      key={consentPage}
      label={label}
      kind={kind}
      icon={Plug}
      title="Connect an MCP server"
      submit="Continue"
      onSubmit={begin}
    >
      <Input
        label="Server URL"
        name="mcp_server_url"
        type="url"
        value={mcp_server_url}
        hint="Its provider asks for your consent, and then sends you back here."
        required
      />
      {vault_id ? (
        <Destination id={vault_id} />
      ) : (
        <Notice>The token goes to a vault that is private to you.</Notice>
      )}
      <details>
        <summary>More options</summary>
        <div className="stack">
          <Input label="Scope" name="scope" value={scope} hint="By default, what the server asks for." />
          <Input
            label="Client id"
            name="client_id"
            hint={`For a client that you registered yourself, with the redirect URI ${location.origin}/vaults/connected`}
          />
          <Input label="Client secret" name="client_secret" type="password" />
        </div>
      </details>
    </Action>
  );
}

function Destination({ id }: { id: string }): ReactNode {
  const vault = useResource<Vault>(pathOf(VAULTS, id)).data;
  if (!vault) return null;
  return vault.private ? (
    <Notice>The token goes to the private vault {vault.display_name}.</Notice>
  ) : (
    <Notice tone="warn">
      The vault {vault.display_name} is shared, so anyone in the workspace can use your account.
    </Notice>
  );
}

export function Connected(): ReactNode {
  const { history } = useRouter();
  const { mutate, error } = useMutation({
    mutationFn: (callback_url: string) =>
      api.post<Credential>('/v1/vault_connections/finish', { body: { callback_url } }),
    onSuccess: ({ vault_id }) => history.replace(sessionStorage.getItem(RETURN_TO) || `/vaults/${vault_id}`),
  });
  useEffect(() => mutate(location.href), [mutate]);
  return (
    <Page title="Connect an MCP server" back={{ to: VAULTS.page, name: 'Vaults' }}>
      {error ? <Problem error={error} /> : <Loading />}
    </Page>
  );
}
