// The buttons that many pages have. A read-only key is shown none that changes anything.

import { useMutation } from '@tanstack/react-query';
import { useNavigate } from '@tanstack/react-router';
import { Download as Arrow, Archive as Box, type LucideIcon, Trash2 } from 'lucide-react';
import { type ComponentProps, type ReactNode, useState } from 'react';
import { api, download } from '../api/client.js';
import { useAccess } from '../api/queries.js';
import { Button, type ButtonProps } from '../ui/button.js';
import { Action, Dialog } from '../ui/dialog.js';
import { Notice, Problem } from '../ui/states.js';
import { AlsoForAdmins } from './privacy.js';

interface RemovalProps {
  path: string;
  name: string;
  kind?: ButtonProps['kind'];
  /** What will come of it. */
  children: ReactNode;
}

export function Archive({ path, name, kind, children }: RemovalProps): ReactNode {
  const onSubmit = () => api.post(`${path}/archive`);
  return (
    <Removal label="Archive" name={name} icon={Box} kind={kind} onSubmit={onSubmit}>
      {children}
    </Removal>
  );
}

/** `leaveTo` is for a page that shows what is deleted. */
export function Delete({
  path,
  name,
  leaveTo,
  label = 'Delete',
  icon = Trash2,
  children,
}: Omit<RemovalProps, 'kind'> & { leaveTo?: string; label?: string; icon?: LucideIcon }): ReactNode {
  const navigate = useNavigate();
  const onSubmit = async (): Promise<void> => {
    await api.delete(path);
    if (leaveTo) await navigate({ to: leaveTo, replace: true });
  };
  const kind = leaveTo ? 'danger' : 'quiet';
  return (
    <Removal label={label} name={name} icon={icon} kind={kind} onSubmit={onSubmit}>
      {children}
    </Removal>
  );
}

function Removal({
  name,
  children,
  ...action
}: Omit<ComponentProps<typeof Action>, 'title'> & { name: string }): ReactNode {
  return (
    <AlsoForAdmins>
      <Action {...action} title={`${action.label} ${name}?`} isDangerous>
        <p>{children} This cannot be undone.</p>
      </Action>
    </AlsoForAdmins>
  );
}

type ClickProps = Pick<ButtonProps, 'kind' | 'icon'> & { label: string; act(): Promise<unknown> };

export function Click({ label, act, ...look }: ClickProps): ReactNode {
  const { mutate, reset, error, isPending } = useMutation({ mutationFn: act });
  return (
    <>
      <Button {...look} aria-busy={isPending} onClick={() => isPending || mutate()}>
        {label}
      </Button>
      {error && (
        <Dialog title={`${label} failed`} onClose={reset}>
          <Problem error={error} />
        </Dialog>
      )}
    </>
  );
}

/** A change that is harmless enough to be made at one click. */
export function Post({
  path,
  body,
  ...look
}: Omit<ClickProps, 'act'> & { path: string; body?: object }): ReactNode {
  return useAccess().canChange && <Click {...look} act={() => api.post(path, { body })} />;
}

export function Download({ path, name }: { path: string; name: string }): ReactNode {
  return <Click label="Download" kind="quiet" icon={Arrow} act={() => download(`${path}/content`, name)} />;
}

type LookProps = Omit<ClickProps, 'act'> & { title: string; children: ReactNode };

/** A button that opens something to read. Its children are rendered only then. */
export function Look({ label, icon, title, children }: LookProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button kind="quiet" icon={icon} onClick={() => setOpen(true)}>
        {label}
      </Button>
      {isOpen && (
        <Dialog title={title} isWide onClose={() => setOpen(false)}>
          <div className="stack">{children}</div>
        </Dialog>
      )}
    </>
  );
}

type RevealProps = Omit<ComponentProps<typeof Action>, 'onSubmit'> & {
  /** Makes the secret, and gives what to show of it. */
  reveal(form: FormData): Promise<ReactNode>;
};

/** An action whose answer is a secret. That is held only here, until its dialog closes. */
export function Reveal({ reveal, ...action }: RevealProps): ReactNode {
  const [shown, setShown] = useState<ReactNode>();
  const forget = (): void => setShown(undefined);
  return (
    <>
      <Action {...action} onSubmit={(form) => reveal(form).then(setShown)} />
      {shown && (
        <Dialog title="Copy it now" isWide onClose={forget}>
          <div className="stack secret">
            <Notice tone="warn">This is the only time that it is shown.</Notice>
            {shown}
            <div className="row actions">
              <Button kind="primary" onClick={forget}>
                Done
              </Button>
            </div>
          </div>
        </Dialog>
      )}
    </>
  );
}
