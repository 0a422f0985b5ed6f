import { useMutation } from '@tanstack/react-query';
import {
  cloneElement,
  createContext,
  type ReactElement,
  type ReactNode,
  type SyntheticEvent,
  use,
  useId,
  useRef,
  useState,
} from 'react';
import { flushSync } from 'react-dom';
import { type FieldProblems, fieldProblemsOf } from './field-problems.js';
import { Problem } from './states.js';

export const CONTROLS = 'input:not([type=hidden]), textarea, select';

const NO_PROBLEMS: FieldProblems = { byField: new Map(), hasMore: true };
const Problems = createContext(NO_PROBLEMS.byField);

interface FormProps {
  onSubmit(form: FormData): Promise<unknown>;
  children: ReactNode;
  /** Buttons, which come after any refusal. */
  actions?: ReactNode;
}

/** Sends once at a time. After a refusal it keeps what was typed, and says why at each field that is at fault. */
export function Form({ onSubmit, children, actions }: FormProps): ReactNode {
  const form = useRef<HTMLFormElement>(null);
  const [problems, setProblems] = useState(NO_PROBLEMS);
  const place = (refusal: unknown): void => {
    const fields = [...(form.current?.querySelectorAll<HTMLElement>('[data-about]') ?? [])];
    const found = fieldProblemsOf(refusal, fields.map(aboutOf));
    flushSync(() => setProblems(found));
    const first = fields.find((field) => found.byField.has(aboutOf(field)));
    first?.scrollIntoView({ block: 'nearest' });
    first?.querySelector<HTMLElement>(CONTROLS)?.focus();
  };
  // A form may hold a secret, so nothing of it is cached.
  const { mutate, error, isPending } = useMutation({ mutationFn: onSubmit, onError: place, gcTime: 0 });
  const forgetEdited = ({ target }: SyntheticEvent): void => {
    if (problems.byField.size === 0 || !(target instanceof Element)) return;
    const field = target.closest<HTMLElement>('[data-about]');
    if (!field) return;
    const edited = `${aboutOf(field)}.`;
    const others = [...problems.byField].filter(
      ([about]) => !edited.startsWith(`${about}.`) && !about.startsWith(edited),
    );
    setProblems({ ...problems, byField: new Map(others) });
  };
  // A button may remove a row, after which a problem's path would name another.
  const forgetAll = ({ target }: SyntheticEvent): void => {
    if (problems.byField.size > 0 && target instanceof Element && target.closest('button[type=button]'))
      setProblems({ ...problems, byField: new Map() });
  };
  return (
    <form
      ref={form}
      className="stack"
      aria-busy={isPending}
      onChange={forgetEdited}
      onClickCapture={forgetAll}
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        if (isPending) return;
        setProblems(NO_PROBLEMS);
        mutate(new FormData(event.currentTarget, event.nativeEvent.submitter));
      }}
    >
      <Problems value={problems.byField}>{children}</Problems>
      <Problem error={problems.hasMore && error} />
      {actions && <div className="row actions">{actions}</div>}
    </form>
  );
}

function aboutOf({ dataset }: HTMLElement): string {
  return dataset.about ?? '';
}

/** What the server has said against the field with this path. */
export function useProblem(about = ''): string | undefined {
  return use(Problems).get(about);
}

export function FieldProblem({ id, text }: { id?: string; text?: string }): ReactNode {
  return (
    text && (
      <small id={id} className="field-problem" role="alert">
        {text}
      </small>
    )
  );
}

interface FieldProps {
  label: string;
  hint?: ReactNode;
  /** Its path in the request, such as `config.cpus`. By default, the name of its control. */
  about?: string;
  /** What is wrong with it, if that is known before it is sent. */
  problem?: string;
  children: ReactElement<{
    id?: string;
    name?: string;
    'aria-describedby'?: string;
    'aria-invalid'?: boolean;
  }>;
}

export function Field({
  label,
  hint,
  children,
  about = children.props.name,
  problem,
}: FieldProps): ReactNode {
  const id = useId();
  const refusal = useProblem(about);
  const fault = problem ?? refusal;
  const notes = [fault && `${id}-problem`, hint && `${id}-hint`].filter(Boolean).join(' ');
  return (
    <div className="field" data-about={about}>
      <label htmlFor={id}>{label}</label>
      {cloneElement(children, { id, 'aria-describedby': notes || undefined, 'aria-invalid': Boolean(fault) })}
      <FieldProblem id={`${id}-problem`} text={fault} />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function textOf(form: FormData, name: string): string {
  const value = form.get(name);
  return typeof value === 'string' ? value : '';
}
