import type { ReactNode } from 'react';
import { useNameOf, VAULTS } from '../resources/kinds.js';
import { AddOne, Picked, Picker, type PickerProps } from './picker.js';

/** Its value is `vault_ids`. */
export function VaultPicker({ value, onChange }: PickerProps<string>): ReactNode {
  const nameOf = useNameOf(VAULTS);
  return (
    <Picker label="Vaults" hint="The agent can use their credentials, and never sees them.">
      {value.map((id, index) => (
        <Picked key={id} name={nameOf(id)} onRemove={() => onChange(value.toSpliced(index, 1))}>
          <span className="truncate">{nameOf(id)}</span>
        </Picked>
      ))}
      <AddOne kind={VAULTS} taken={value} onAdd={(id) => onChange([...value, id])} />
    </Picker>
  );
}
