import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { ListedHarness } from '../../src/wire/harnesses.js';
import { api } from '../api/client.js';
import { Choice } from '../resources/controls.js';
import { type Slot, textIn } from '../resources/slot.js';

interface HarnessProps {
  slot: Pick<Slot, 'name' | 'value' | 'set'>;
  /** The words for choosing none, if that does not mean the server's default. */
  unset?: string;
}

/** Offers the server's harnesses, and says what it lacks for one that is unavailable. */
export function HarnessChoice({ slot, unset }: HarnessProps): ReactNode {
  const { data: harnesses = [] } = useQuery({
    queryKey: ['harnesses'],
    queryFn: async () => (await api.get<{ data: ListedHarness[] }>('/v1/harnesses')).data,
  });
  const usual = harnesses.find(({ is_default }) => is_default);
  const options = Object.fromEntries([
    ['', unset ?? (usual ? `The default (${usual.name})` : 'The default')],
    ...harnesses.map(({ name, unavailable }) => [name, unavailable ? `${name} (unavailable)` : name]),
  ]);
  const problem = harnesses.find(({ name }) => name === textIn(slot.value))?.unavailable;
  const hint = problem && <span className="warn">{problem}</span>;
  return <Choice label="Harness" slot={slot} options={options} hint={hint} />;
}
