// The controls of a form that has a YAML view. Each shows one slot, and writes to it.

import { Plus, X } from 'lucide-react';
import { type ComponentProps, type ReactNode, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import { listOf, recordOf } from '../json.js';
import { Button, IconButton } from '../ui/button.js';
import { CONTROLS, Field, FieldProblem, useProblem } from '../ui/form.js';
import { Problem } from '../ui/states.js';
import { Check } from './fields.js';
import { type Kind, useNames } from './kinds.js';
import { type Notation, type Slot, textIn, useTyped } from './slot.js';

type Place = Pick<Slot, 'name' | 'value' | 'set'>;

const OPTIONAL_TEXT: Notation = { show: textIn, read: (text) => text || undefined };
export const TEXT: Notation = { show: textIn, read: (text) => text };
export const NUMBER: Notation = { show: textIn, read: (text) => (text ? Number(text) : undefined) };

export function listNotation(item: RegExp, separator: string): Notation {
  return {
    show: (value) => listOf(value).map(textIn).join(separator),
    read: (text) => [...(text.match(item) ?? [])],
  };
}

/** For a name that tells its row from the others. */
export function uniqueAmong(others: string[], reserved?: string): Notation {
  const read = (text: string): string => {
    if (text === reserved) throw new Error('This has a field of its own, above.');
    if (others.includes(text)) throw new Error(text ? 'Another one has this name.' : 'Fill this in.');
    return text;
  };
  return { show: textIn, read };
}

interface TextProps
  extends Pick<ComponentProps<'input'>, 'type' | 'required' | 'placeholder' | 'list' | 'min' | 'step'> {
  label: string;
  slot: Place;
  hint?: ReactNode;
  notation?: Notation;
  /** One that does not stop the form from being sent. */
  problem?: string;
  /** Makes it a box of several lines, which grows with its text. */
  rows?: number;
  className?: string;
}

export function Text({
  label,
  slot,
  hint,
  notation = OPTIONAL_TEXT,
  problem: known,
  rows,
  ...rest
}: TextProps): ReactNode {
  const { text, problem, type } = useTyped(slot, notation);
  const control = {
    ...rest,
    value: text,
    autoComplete: 'off',
    spellCheck: rest.className ? false : undefined,
    onChange: ({ target }: { target: { value: string } }) => type(target.value),
    ref: (box: HTMLInputElement | HTMLTextAreaElement | null) => box?.setCustomValidity(problem ?? ''),
  };
  return (
    <Field label={label} hint={hint} about={slot.name || undefined} problem={problem ?? known}>
      {rows ? (
        <textarea {...control} rows={rows} style={{ minHeight: `calc(${rows}lh + 13px)` }} />
      ) : (
        <input {...control} />
      )}
    </Field>
  );
}

interface ChoiceProps {
  label: string;
  slot: Place;
  /** The words for each value. One that is not here is shown as it is. */
  options: Record<string, string>;
  hint?: ReactNode;
  required?: boolean;
}

export function Choice({ label, slot, options, hint, required }: ChoiceProps): ReactNode {
  const chosen = textIn(slot.value);
  const all = Object.hasOwn(options, chosen) ? options : { [chosen]: chosen || 'Choose one', ...options };
  return (
    <Field label={label} hint={hint} about={slot.name || undefined}>
      <select
        value={chosen}
        required={required}
        onChange={({ target }) => slot.set(target.value || undefined)}
      >
        {Object.entries(all).map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </Field>
  );
}

export function Tick({ label, slot }: { label: string; slot: Omit<Place, 'name'> }): ReactNode {
  return (
    <Check label={label} checked={slot.value === true} onChange={({ target }) => slot.set(target.checked)} />
  );
}

export function ChooseOne({ kind, ...choice }: Omit<ChoiceProps, 'options'> & { kind: Kind }): ReactNode {
  const { names, error } = useNames(kind);
  const isEmpty = names && Object.keys(names).length === 0;
  const hint = isEmpty && `There is no ${kind.noun} to choose. Create one first.`;
  return (
    <div className="stack">
      <Choice {...choice} options={names ?? {}} hint={hint} required />
      <Problem error={error} />
    </div>
  );
}

interface ManyProps {
  label: string;
  slot: Place;
  names?: Record<string, string>;
  error: unknown;
  /** For a list whose items are more than ids. */
  idOf?(item: unknown): string;
  itemOf?(id: string): unknown;
}

/** One that is chosen is there even if it is archived. One that is ticked again is as it was, with its version. */
export function ChooseMany({
  label,
  slot,
  names,
  error,
  idOf = textIn,
  itemOf = String,
}: ManyProps): ReactNode {
  const items = listOf(slot.value);
  const [first] = useState(items);
  const options = Object.entries({
    ...Object.fromEntries(first.map((item) => [idOf(item), idOf(item)])),
    ...names,
  });
  const problem = useProblem(slot.name);
  const tick = (id: string, isTicked: boolean): void =>
    slot.set(
      isTicked
        ? [...items, first.find((item) => idOf(item) === id) ?? itemOf(id)]
        : items.filter((item) => idOf(item) !== id),
    );
  if (options.length === 0) return <Problem error={error} />;
  return (
    <fieldset className="choices" data-about={slot.name || undefined}>
      <legend>{label}</legend>
      <div>
        {options.map(([id, name]) => (
          <Tick
            key={id}
            label={name}
            slot={{ value: items.some((item) => idOf(item) === id), set: (to) => tick(id, to === true) }}
          />
        ))}
      </div>
      <FieldProblem text={problem} />
      <Problem error={error} />
    </fieldset>
  );
}

interface GroupProps {
  title: string;
  hint?: string;
  /** The path whose problems it shows, unless a field within it does. */
  about?: string;
  children: ReactNode;
}

export function Group({ title, hint, about, children }: GroupProps): ReactNode {
  return (
    <fieldset className="form-group" data-about={about}>
      <legend>{title}</legend>
      {hint && <p className="muted">{hint}</p>}
      <div className="stack">
        <FieldProblem text={useProblem(about)} />
        {children}
      </div>
    </fieldset>
  );
}

interface RowsProps {
  noun: string;
  rows: Slot[];
  /** Missing while no row can be added. */
  onAdd?(): void;
  onRemove?(row: Slot, index: number): void;
  /** For rows of several lines. */
  isBoxed?: boolean;
  children(row: Slot, index: number): ReactNode;
}

/** Focus goes into a row that is added, and to the button that adds when one is removed. */
export function Rows({
  noun,
  rows,
  onAdd,
  onRemove = (row) => row.remove(),
  isBoxed,
  children,
}: RowsProps): ReactNode {
  const list = useRef<HTMLDivElement>(null);
  // Rows have no ids, so all are drawn afresh when one goes.
  const [removals, setRemovals] = useState(0);
  const add = (): void => {
    flushSync(() => onAdd?.());
    list.current
      ?.querySelector(':scope > fieldset:last-of-type')
      ?.querySelector<HTMLElement>(CONTROLS)
      ?.focus();
  };
  const remove = (row: Slot, index: number): void => {
    onRemove(row, index);
    setRemovals(removals + 1);
    list.current?.querySelector<HTMLElement>(':scope > button')?.focus();
  };
  return (
    <div className={isBoxed ? 'form-rows boxed' : 'form-rows'} ref={list}>
      {rows.map((row, index) => (
        <fieldset key={`${removals} ${index}`} aria-label={`${noun} ${index + 1}`}>
          <div className="stack">{children(row, index)}</div>
          <IconButton icon={X} label={`Remove ${noun} ${index + 1}`} onClick={() => remove(row, index)} />
        </fieldset>
      ))}
      <Button icon={Plus} aria-disabled={!onAdd} onClick={add}>
        Add {noun}
      </Button>
    </div>
  );
}

interface EntriesProps {
  noun: string;
  slot: Slot;
  /** The value of a new one. */
  blank: unknown;
  /** A key that another control shows. */
  except?: string;
  /** With no `to` when it is removed. */
  onRename?(from: string, to?: string): void;
  children(entry: Slot, name: string): ReactNode;
}

/** The rows of an object whose keys the user chooses. */
export function Entries({ noun, slot, blank, except, onRename, children }: EntriesProps): ReactNode {
  const entries = Object.entries(recordOf(slot.value));
  // An object puts keys that are numbers first, which would move a row while its name is typed.
  const [names, setNames] = useState(entries.map(([name]) => name).filter((name) => name !== except));
  const rename = (from: string, to: string): void => {
    setNames(names.map((name) => (name === from ? to : name)));
    slot.set(Object.fromEntries(entries.map(([name, value]) => [name === from ? to : name, value])));
    onRename?.(from, to);
  };
  const add = (): void => {
    setNames([...names, '']);
    slot.at('').set(blank);
  };
  const remove = (row: Slot, index: number): void => {
    setNames(names.toSpliced(index, 1));
    row.remove();
    onRename?.(names[index] ?? '');
  };
  const rows = names.map((name) => slot.at(name));
  return (
    <Rows noun={noun} rows={rows} onAdd={names.includes('') ? undefined : add} onRemove={remove}>
      {(row, index) => {
        const name = names[index] ?? '';
        return (
          <div className="cells">
            <Text
              label="Name"
              className="mono"
              required
              slot={{ name: row.name, value: name, set: (to) => rename(name, textIn(to)) }}
              notation={uniqueAmong(names.toSpliced(index, 1), except)}
            />
            {children(row, name)}
          </div>
        );
      }}
    </Rows>
  );
}

/** Names with texts, such as variables. A problem with one is shown at its name. */
export function Pairs({
  noun,
  slot,
  except,
  ...group
}: {
  title: string;
  hint?: string;
  noun: string;
  slot: Slot;
  except?: string;
}): ReactNode {
  return (
    <Group {...group} about={slot.name}>
      <Entries noun={noun} slot={slot} blank="" except={except}>
        {(entry) => (
          <Text
            label="Value"
            className="mono"
            rows={1}
            notation={TEXT}
            slot={{ name: '', value: entry.value, set: (value) => entry.set(value) }}
          />
        )}
      </Entries>
    </Group>
  );
}

export function Names({ request }: { request: Slot }): ReactNode {
  return (
    <div className="pair">
      <Text label="Name" slot={request.at('name')} required />
      <Text label="Description" slot={request.at('description')} />
    </div>
  );
}

export function Metadata({ request }: { request: Slot }): ReactNode {
  return <Pairs title="Metadata" noun="key" slot={request.at('metadata')} />;
}
