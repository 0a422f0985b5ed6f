import { useMutation } from '@tanstack/react-query';
import { useNavigate } from '@tanstack/react-router';
import { type ReactNode, useEffect } from 'react';
import { api, hasSignedIn, signInByKey, signInByLink } from '../api/client.js';
import { queries } from '../api/queries.js';
import { Button } from '../ui/button.js';
import { Field, Form, textOf } from '../ui/form.js';
import { Loading, Problem } from '../ui/states.js';
import { ProviderButton, SignInFrame, useProvider } from './provider.js';

export function SignIn({ problem, onDone }: { problem?: unknown; onDone?: () => void }): ReactNode {
  const provider = useProvider();
  const signIn = async (form: FormData): Promise<void> => {
    await signInByKey(textOf(form, 'key').trim());
    // What was read as somebody else must not show.
    await queries.resetQueries();
    onDone?.();
  };
  return (
    <SignInFrame title="Sign in to Cuttle">
      <Problem error={problem} />
      {provider && <ProviderButton {...provider} />}
      {provider === null && (
        <p className="muted">
          Open the link that the server printed when it started, or run <code>cuttle console</code> for a new
          one.
        </p>
      )}
      <Form onSubmit={signIn}>
        <Field label="Or paste an API key" hint="It is traded for a cookie, and not kept in the browser.">
          <input name="key" type="password" autoComplete="off" required />
        </Field>
        <Button kind={provider ? undefined : 'primary'} type="submit">
          Sign in
        </Button>
      </Form>
    </SignInFrame>
  );
}

export function SignInByLink(): ReactNode {
  const navigate = useNavigate();
  const enter = (): void => void navigate({ to: '/', replace: true });
  const { mutate, error } = useMutation({
    // A link that is opened twice still leads in, if the first time was in this browser.
    mutationFn: (token: string) =>
      signInByLink(token).catch((refusal: unknown) =>
        hasSignedIn()
          ? api.get('/v1/identity').catch(() => Promise.reject(refusal))
          : Promise.reject(refusal),
      ),
    onSuccess: () => queries.resetQueries().then(enter),
  });
  useEffect(() => {
    const follow = (): void => mutate(location.hash.slice(1));
    follow();
    // Links differ only after the "#", so the browser loads nothing for a second one in the same tab.
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, [mutate]);
  return error ? <SignIn problem={error} onDone={enter} /> : <Loading />;
}
