import { type ReactNode, useState } from 'react';
import type { Resource } from '../resources/kinds.js';
import { Field } from '../ui/form.js';

/** No other is ever taken for the one that is `wanted`, which may be archived, or newer than the choices. */
export function Chooser({
  label,
  choices,
  wanted,
}: {
  label: string;
  choices: Resource[];
  wanted?: string;
}): ReactNode {
  const usual = choices.findLast(({ name }) => name === 'default') ?? choices[0];
  const [picked, pick] = useState(wanted);
  const chosen = picked ?? usual?.id;
  const isListed = choices.some(({ id }) => id === chosen);
  return (
    <Field label={label}>
      <select
        name={label.toLowerCase()}
        required
        value={isListed ? chosen : ''}
        onChange={({ target }) => pick(target.value)}
      >
        {!isListed && <option value="">Choose one</option>}
        {choices.map(({ id, name }) => (
          <option key={id} value={id}>
            {name}
          </option>
        ))}
      </select>
    </Field>
  );
}
