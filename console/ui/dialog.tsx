import { useBlocker } from '@tanstack/react-router';
import { X } from 'lucide-react';
import {
  createContext,
  type ReactNode,
  type SyntheticEvent,
  useEffect,
  useId,
  useRef,
  useState,
} from 'react';
import { useAccess } from '../api/queries.js';
import { Button, type ButtonProps, IconButton } from './button.js';
import { CONTROLS, Form } from './form.js';

interface DialogProps {
  title: string;
  isWide?: boolean;
  onClose(): void;
  children: ReactNode;
}

/** Tells the dialog of an edit that no `change` event tells of, such as a row that is removed. */
export const MarkEdited = createContext((): void => {});

/**
 * Open for as long as it is rendered. Focus then goes back to where it was.
 * Once a form in it is edited, it asks before Escape, its close button, a link, Back or a reload loses that.
 * It does not ask for the fields inside `data-kept`, which outlast it.
 */
export function Dialog({ title, isWide, onClose, children }: DialogProps): ReactNode {
  const [dialog, id, isEdited] = [useRef<HTMLDialogElement>(null), useId(), useRef(false)];
  useEffect(() => {
    const opener = document.activeElement;
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>(CONTROLS)?.focus();
    return () => (opener instanceof HTMLElement ? opener.focus() : undefined);
  }, [dialog]);
  const markEdited = (): void => {
    isEdited.current = true;
  };
  const mayLeave = (): boolean => !isEdited.current || confirm('Discard what you have entered?');
  useBlocker({
    shouldBlockFn({ action, current, next }) {
      // A form goes on to what it has made, and one that is part of the address closes by changing that.
      const isSending = dialog.current?.querySelector('form[aria-busy=true]');
      const isClosing = (action === 'PUSH' || action === 'REPLACE') && current.pathname === next.pathname;
      return !isSending && !isClosing && !mayLeave();
    },
    enableBeforeUnload: () => isEdited.current,
  });
  const dismiss = (event: SyntheticEvent): void => {
    event.preventDefault();
    event.stopPropagation();
    if (mayLeave()) onClose();
  };
  return (
    <dialog
      ref={dialog}
      className={isWide ? 'wide' : undefined}
      aria-labelledby={id}
      onChange={({ target }) =>
        target instanceof Element && target.matches('dialog form :not([data-kept] *)') && markEdited()
      }
      // A page may refuse `cancel` only once in a row, so the key itself is taken first.
      onKeyDown={(event) => event.key === 'Escape' && !event.nativeEvent.isComposing && dismiss(event)}
      onCancel={(event) => event.target === event.currentTarget && dismiss(event)}
      onClose={onClose}
    >
      <header>
        <h2 id={id}>{title}</h2>
        <IconButton icon={X} label="Close" onClick={dismiss} />
      </header>
      <MarkEdited value={markEdited}>{children}</MarkEdited>
    </dialog>
  );
}

export interface FormDialogProps extends DialogProps {
  /** The words on the button that sends it. */
  submit: string;
  isDangerous?: boolean;
  onSubmit(form: FormData): Promise<unknown>;
}

export function FormDialog({
  submit,
  isDangerous,
  onSubmit,
  children,
  ...dialog
}: FormDialogProps): ReactNode {
  const actions = (
    <>
      <Button onClick={dialog.onClose}>Cancel</Button>
      <Button kind={isDangerous ? 'danger' : 'primary'} type="submit">
        {submit}
      </Button>
    </>
  );
  return (
    <Dialog {...dialog}>
      <Form onSubmit={(form) => onSubmit(form).then(dialog.onClose)} actions={actions}>
        {children}
      </Form>
    </Dialog>
  );
}

type ActionProps = Omit<FormDialogProps, 'onClose' | 'submit'> &
  Pick<ButtonProps, 'kind' | 'icon'> & { label: string; submit?: string; isForReaders?: boolean };

/** A button that opens a form, or asks whether the user is sure. A read-only key is shown only those for readers. */
export function Action({ label, kind, icon, submit = label, isForReaders, ...form }: ActionProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  if (!useAccess().canChange && !isForReaders) return null;
  return (
    <>
      <Button kind={kind} icon={icon} onClick={() => setOpen(true)}>
        {label}
      </Button>
      {isOpen && <FormDialog {...form} submit={submit} onClose={() => setOpen(false)} />}
    </>
  );
}
