import { type ReactNode, useId } from 'react';
import { readyModels, whyNotReady } from '../../src/wire/model-sources.js';
import { useModelSources } from '../api/queries.js';
import { Field } from '../ui/form.js';

export const SCRIPTED_MODEL = 'scripted';

/** Offers the models that are ready, and takes any. It says what the server lacks for one that is not. */
export function ModelField({ value, onChange }: { value: string; onChange(model: string): void }): ReactNode {
  const sources = useModelSources();
  const list = useId();
  const model = value.trim();
  const problem = model && whyNotReady(sources, model);
  return (
    <>
      <Field label="Model" hint={problem && <span className="warn">{problem}</span>}>
        <input
          name="model"
          list={list}
          autoComplete="off"
          required
          value={value}
          onChange={({ target }) => onChange(target.value)}
        />
      </Field>
      <datalist id={list}>
        {[...readyModels(sources), SCRIPTED_MODEL].map((id) => (
          <option key={id} value={id} />
        ))}
      </datalist>
    </>
  );
}
