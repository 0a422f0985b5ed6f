import { type ComponentProps, type ReactNode, useState } from 'react';
import { Field, textOf } from '../ui/form.js';

type Props<Tag extends 'input' | 'textarea' | 'select'> = Omit<ComponentProps<Tag>, 'value'> & {
  label: string;
  hint?: ReactNode;
  /** Its path in the request, if that is not its name. */
  about?: string;
  /** What it holds at first. */
  value?: string | null;
};

export function Input({ label, hint, about, value, ...rest }: Props<'input'>): ReactNode {
  return (
    <Field label={label} hint={hint} about={about}>
      <input autoComplete="off" defaultValue={value ?? undefined} {...rest} />
    </Field>
  );
}

export function TextArea({ label, hint, about, value, ...rest }: Props<'textarea'>): ReactNode {
  return (
    <Field label={label} hint={hint} about={about}>
      <textarea rows={3} defaultValue={value ?? undefined} {...rest} />
    </Field>
  );
}

/** `options` gives the words for each value. */
export function Select({
  label,
  hint,
  about,
  value,
  options,
  ...rest
}: Props<'select'> & { options: Record<string, string> }): ReactNode {
  return (
    <Field label={label} hint={hint} about={about}>
      <select defaultValue={value ?? undefined} {...rest}>
        {Object.entries(options).map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    </Field>
  );
}

export function Check({ label, ...rest }: ComponentProps<'input'> & { label: string }): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" {...rest} /> {label}
    </label>
  );
}

export function NameFields({ value }: { value?: { name: string; description: string | null } }): ReactNode {
  return (
    <>
      <Input label="Name" name="name" value={value?.name} required />
      <Input label="Description" name="description" value={value?.description} />
    </>
  );
}

export function namesOf(form: FormData): { name: string; description: string | null } {
  return { name: textOf(form, 'name'), description: textOf(form, 'description') || null };
}

export function hostsOf(form: FormData): string[] {
  return textOf(form, 'hosts').match(/[^\s,]+/g) ?? [];
}

interface ManyProps {
  label: string;
  name: string;
  chosen?: string[];
}

export function Choices({
  label,
  name,
  chosen = [],
  options,
}: ManyProps & { options: Record<string, string> }): ReactNode {
  if (Object.keys(options).length === 0) return null;
  return (
    <fieldset className="choices">
      <legend>{label}</legend>
      <div>
        {Object.entries(options).map(([value, text]) => (
          <Check key={value} label={text} name={name} value={value} defaultChecked={chosen.includes(value)} />
        ))}
      </div>
    </fieldset>
  );
}

/** A select on which other fields depend. */
export function Switch({
  children,
  ...select
}: Omit<ComponentProps<typeof Select>, 'children'> & { children(chosen: string): ReactNode }): ReactNode {
  const [chosen, setChosen] = useState(select.value ?? Object.keys(select.options)[0] ?? '');
  return (
    <>
      <Select {...select} onChange={({ target }) => setChosen(target.value)} />
      {children(chosen)}
    </>
  );
}
