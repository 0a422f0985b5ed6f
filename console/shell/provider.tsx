// Signing in with the server's provider: the way there, and the page that it sends people back to.

import { useMutation, useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect, useState } from 'react';
import type { NewKey } from '../../src/catalog/keys.js';
import type { SignInAttempt, SignInOptions } from '../../src/wire/people.js';
import { api, signInByKey } from '../api/client.js';
import { Button, CopyButton } from '../ui/button.js';
import { Form } from '../ui/form.js';
import { Loading, Notice, Problem } from '../ui/states.js';
import logo from './logo.svg';

/** These stay in the tab, so an answer of the provider's signs in only the browser that asked for it. */
const [SECRET, RETURN_TO] = ['cuttle.attempt', 'cuttle.return'];

type Provider = NonNullable<SignInOptions['provider']>;

export function useProvider(): SignInOptions['provider'] | undefined {
  return useQuery({
    queryKey: ['sign_in_options'],
    queryFn: () => api.get<SignInOptions>('/v1/sign_in/options'),
  }).data?.provider;
}

export function SignInFrame({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <main className="sign-in">
      <title>Sign in · Cuttle</title>
      <img src={logo} alt="" width={40} height={40} />
      <h1>{title}</h1>
      {children}
    </main>
  );
}

async function leaveForProvider(): Promise<void> {
  const { url, secret } = await api.post<SignInAttempt>('/v1/sign_in/start', { body: { client: 'console' } });
  sessionStorage.setItem(SECRET, secret);
  if (!location.pathname.startsWith('/sign-in'))
    sessionStorage.setItem(RETURN_TO, location.origin + location.pathname + location.search);
  location.assign(url);
}

export function ProviderButton({ name, public_url }: Provider): ReactNode {
  if (public_url !== location.origin)
    return (
      <p>
        To sign in with {name}, go to <a href={public_url}>{public_url}</a>.
      </p>
    );
  return (
    <Form onSubmit={leaveForProvider}>
      <Button kind="primary" type="submit">
        Sign in with {name}
      </Button>
    </Form>
  );
}

async function finish(response: string): Promise<void> {
  const secret = sessionStorage.getItem(SECRET);
  sessionStorage.removeItem(SECRET);
  if (!secret) throw new Error('This sign-in has been used, or was not begun in this tab. Sign in again.');
  const { key } = await api.post<NewKey>('/v1/sign_in/finish', { body: { secret, response } });
  await signInByKey(key);
  const returnTo = sessionStorage.getItem(RETURN_TO);
  sessionStorage.removeItem(RETURN_TO);
  location.replace(returnTo ?? '/');
}

function BrowserCallback({ response }: { response: string }): ReactNode {
  const provider = useProvider();
  const { mutate, error } = useMutation({ mutationFn: finish, gcTime: 0 });
  useEffect(() => mutate(response), [mutate, response]);
  if (!error) return <Loading />;
  return (
    <SignInFrame title="You are not signed in">
      <Problem error={error} />
      {provider && <ProviderButton {...provider} />}
    </SignInFrame>
  );
}

function TerminalCallback({ response }: { response: string }): ReactNode {
  if (!new URLSearchParams(response).has('code'))
    return (
      <SignInFrame title="You are not signed in">
        <p>
          The provider did not let you in. Run <code>cuttle login</code> to try again.
        </p>
      </SignInFrame>
    );
  // It names this server, so that the command line gives it to no other.
  const code = `${location.origin}?${response}`;
  return (
    <SignInFrame title="Paste this into your terminal">
      <div className="row">
        <input aria-label="Code" readOnly value={code} onFocus={({ target }) => target.select()} />
        <CopyButton text={code} label="Copy the code" />
      </div>
      <p className="muted">It works once, and may expire within a minute.</p>
      <Notice tone="warn">
        Use it only if you ran <code>cuttle login {location.origin}</code> yourself. Whoever sent you a link
        to this page could sign in as you with it.
      </Notice>
    </SignInFrame>
  );
}

export function ProviderCallback(): ReactNode {
  const [response] = useState(() => location.search.slice(1));
  const isForTerminal = new URLSearchParams(response).get('state')?.startsWith('cli.');
  return isForTerminal ? <TerminalCallback response={response} /> : <BrowserCallback response={response} />;
}
