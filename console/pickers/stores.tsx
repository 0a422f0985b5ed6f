import type { BetaManagedAgentsMemoryStoreResourceParam } from '@anthropic-ai/sdk/resources/beta/sessions/sessions';
import type { ReactNode } from 'react';
import { STORES, useNameOf } from '../resources/kinds.js';
import { AddOne, Picked, Picker, type PickerProps } from './picker.js';

export type StoreParams = BetaManagedAgentsMemoryStoreResourceParam;

export function StorePicker({ value, onChange }: PickerProps<StoreParams>): ReactNode {
  const nameOf = useNameOf(STORES);
  return (
    <Picker label="Memory stores" hint="What the agent writes in them outlasts the session.">
      {value.map((store, index) => {
        const name = nameOf(store.memory_store_id);
        const change = (changes: Partial<StoreParams>): void =>
          onChange(value.with(index, { ...store, ...changes }));
        return (
          <Picked
            key={store.memory_store_id}
            name={name}
            onRemove={() => onChange(value.toSpliced(index, 1))}
          >
            <span className="truncate">{name}</span>
            <label className="check">
              <input
                type="checkbox"
                checked={store.access === 'read_only'}
                onChange={({ target }) => change({ access: target.checked ? 'read_only' : 'read_write' })}
              />
              Read-only
            </label>
            <textarea
              className="whole"
              aria-label="How to use it"
              placeholder="How to use it (optional)"
              rows={1}
              maxLength={4096}
              value={store.instructions ?? ''}
              onChange={({ target }) => change({ instructions: target.value || undefined })}
            />
          </Picked>
        );
      })}
      <AddOne
        kind={STORES}
        taken={value.map((store) => store.memory_store_id)}
        onAdd={(memory_store_id) => onChange([...value, { type: 'memory_store', memory_store_id }])}
      />
    </Picker>
  );
}
