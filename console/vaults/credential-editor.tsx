import { type ComponentProps, Fragment, type ReactNode } from 'react';
import type { Credential, OAuthAuth, VariableAuth } from '../../src/wire/vaults.js';
import type { Editor } from '../resources/editing.js';
import { Check, hostsOf, Input, Select, Switch, TextArea } from '../resources/fields.js';
import { textOf } from '../ui/form.js';

export const TYPES = {
  environment_variable: 'Environment variable',
  static_bearer: 'MCP token',
  mcp_oauth: 'MCP OAuth',
};
const NETWORKS = { limited: 'Only the hosts that I list', unrestricted: 'Any host' };
const CLIENT_AUTHS = { client_secret_basic: 'In a header', client_secret_post: 'In the body' };

/** Not a password field, which would drop line breaks, and which a browser would offer to save. */
function Secret({ isSet, ...field }: ComponentProps<typeof TextArea> & { isSet: boolean }): ReactNode {
  const hint = isSet ? 'Leave it empty to keep the one that is stored.' : undefined;
  return (
    <TextArea
      className="masked"
      rows={1}
      autoComplete="off"
      spellCheck={false}
      required={!isSet}
      hint={hint}
      {...field}
    />
  );
}

function VariableFields({ auth }: { auth?: VariableAuth }): ReactNode {
  const hosts = auth?.networking.type === 'limited' ? auth.networking.allowed_hosts : [];
  return (
    <>
      {!auth && (
        <Input
          label="Variable"
          name="key"
          about="auth.secret_name"
          placeholder="BILLING_TOKEN"
          className="mono"
          required
        />
      )}
      <Secret label="Value" name="secret" about="auth.secret_value" isSet={!!auth} />
      <Switch label="May be sent to" name="network" options={NETWORKS} value={auth?.networking.type}>
        {(network) =>
          network === 'limited' && (
            <TextArea
              label="Hosts"
              name="hosts"
              about="auth.networking.allowed_hosts"
              rows={2}
              value={hosts.join('\n')}
              required={!auth}
              hint="One on each line, such as api.example.com."
            />
          )
        }
      </Switch>
      <div className="row">
        <Check label="In headers" name="header" defaultChecked={auth?.injection_location.header ?? true} />
        <Check label="In bodies" name="body" defaultChecked={auth?.injection_location.body} />
      </div>
    </>
  );
}

function RefreshFields({ auth }: { auth?: OAuthAuth }): ReactNode {
  if (auth)
    return (
      auth.refresh && (
        <>
          <Secret label="Refresh token" name="refresh_token" isSet />
          {auth.refresh.token_endpoint_auth.type !== 'none' && (
            <Secret label="Client secret" name="client_secret" isSet />
          )}
        </>
      )
    );
  return (
    <details className="more">
      <summary>Refresh it when it expires</summary>
      <div className="stack">
        <Input label="Token endpoint" name="token_endpoint" />
        <Secret label="Refresh token" name="refresh_token" isSet={false} required={false} />
        <Input label="Client id" name="client_id" />
        <div className="pair">
          <Secret label="Client secret, if any" name="client_secret" isSet={false} required={false} />
          <Select label="Which is sent" name="client_auth" options={CLIENT_AUTHS} />
        </div>
      </div>
    </details>
  );
}

function AuthFields({ type, auth }: { type: string; auth?: Credential['auth'] }): ReactNode {
  if (type === 'environment_variable')
    return <VariableFields auth={auth?.type === 'environment_variable' ? auth : undefined} />;
  return (
    <Fragment key={type}>
      {!auth && (
        <Input label="URL of the MCP server" name="key" about="auth.mcp_server_url" type="url" required />
      )}
      <Secret
        label={type === 'mcp_oauth' ? 'Access token' : 'Token'}
        name="secret"
        about={type === 'mcp_oauth' ? 'auth.access_token' : 'auth.token'}
        isSet={!!auth}
      />
      {type === 'mcp_oauth' && <RefreshFields auth={auth?.type === 'mcp_oauth' ? auth : undefined} />}
    </Fragment>
  );
}

/** An empty field is left out. A line break at the end cannot be seen, and comes with most pastes. */
function given(form: FormData, name: string): string | undefined {
  return textOf(form, name).replace(/\n$/, '') || undefined;
}

function refreshOf(form: FormData, auth?: Credential['auth']): object | undefined {
  const [refresh_token, client_secret, client_id, token_endpoint] = [
    'refresh_token',
    'client_secret',
    'client_id',
    'token_endpoint',
  ].map((name) => given(form, name));
  if (!(refresh_token ?? client_secret ?? client_id ?? token_endpoint)) return undefined;
  const stored = auth?.type === 'mcp_oauth' ? auth.refresh?.token_endpoint_auth.type : undefined;
  const withSecret = client_secret && { type: stored ?? textOf(form, 'client_auth'), client_secret };
  const token_endpoint_auth = withSecret ?? (auth ? undefined : { type: 'none' });
  return { refresh_token, client_id, token_endpoint, token_endpoint_auth };
}

function authOf(form: FormData, auth?: Credential['auth']): object {
  const [type, key, secret] = [
    auth?.type ?? textOf(form, 'type'),
    given(form, 'key')?.trim(),
    given(form, 'secret'),
  ];
  if (type === 'static_bearer') return { type, mcp_server_url: key, token: secret };
  if (type === 'mcp_oauth')
    return { type, mcp_server_url: key, access_token: secret, refresh: refreshOf(form, auth) };
  const isLimited = textOf(form, 'network') === 'limited';
  return {
    type,
    secret_name: key,
    secret_value: secret,
    networking: isLimited ? { type: 'limited', allowed_hosts: hostsOf(form) } : { type: 'unrestricted' },
    injection_location: { header: form.has('header'), body: form.has('body') },
  };
}

export const credentialEditor: Editor<Credential> = {
  Fields: ({ value }) => (
    <>
      {value ? (
        <AuthFields type={value.auth.type} auth={value.auth} />
      ) : (
        <Switch label="Kind" name="type" options={TYPES}>
          {(type) => <AuthFields type={type} />}
        </Switch>
      )}
      <Input label="Label" name="label" about="display_name" value={value?.display_name} />
    </>
  ),
  paramsOf: (form, credential) => ({
    display_name: given(form, 'label'),
    auth: authOf(form, credential?.auth),
  }),
};
