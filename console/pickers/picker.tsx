// What the pickers share. Each takes and gives a list in the API's own shape, and has no field that a form would submit.

import { isOpenTo } from '../../src/wire/owners.js';
import { useAccess } from '../api/queries.js';
import './pickers.css';
import { Link } from '@tanstack/react-router';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import { type Kind, nameOf, useAll } from '../resources/kinds.js';
import { IconButton } from '../ui/button.js';
import { Problem } from '../ui/states.js';

export interface PickerProps<Item> {
  value: Item[];
  onChange(value: Item[]): void;
}

export function Picker({
  label,
  hint,
  children,
}: {
  label: string;
  hint: string;
  children: ReactNode;
}): ReactNode {
  return (
    <fieldset className="picker">
      <legend>{label}</legend>
      {children}
      <small>{hint}</small>
    </fieldset>
  );
}

export function Picked({
  name,
  onRemove,
  children,
}: {
  name: string;
  onRemove(): void;
  children: ReactNode;
}): ReactNode {
  return (
    <fieldset className="picked" aria-label={name}>
      <div className="row">{children}</div>
      <IconButton icon={X} label={`Remove ${name}`} onClick={onRemove} />
    </fieldset>
  );
}

/** Offers the resources of a kind that are not yet `taken`, and not private to someone else. */
export function AddOne({
  kind,
  taken,
  onAdd,
}: {
  kind: Kind;
  taken: string[];
  onAdd(id: string): void;
}): ReactNode {
  const { actor } = useAccess();
  const { data: all, error } = useAll(kind.path);
  const data = all?.filter(({ owner }) => isOpenTo(actor, owner));
  if (!data) return <Problem error={error} />;
  if (data.length === 0)
    return (
      <p className="muted">
        There is none yet. <Link to={kind.page}>Create a {kind.noun}</Link>
      </p>
    );
  const label = `Add a ${kind.noun}`;
  return (
    <select aria-label={label} value="" onChange={({ target }) => onAdd(target.value)}>
      <option value="">{label}</option>
      {data.map((each) => (
        <option key={each.id} value={each.id} disabled={taken.includes(each.id)}>
          {nameOf(each)}
        </option>
      ))}
    </select>
  );
}
