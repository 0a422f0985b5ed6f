// The controls for a deployment's `resources` and `vault_ids`.

import type { ReactNode } from 'react';
import type { Deployment } from '../../src/wire/deployments.js';
import { isSame, recordOf } from '../json.js';
import { FilePicker } from '../pickers/files.js';
import { RepositoryPicker } from '../pickers/repositories.js';
import { StorePicker } from '../pickers/stores.js';
import { VaultPicker } from '../pickers/vaults.js';
import { Group } from '../resources/controls.js';
import type { Slot } from '../resources/slot.js';
import { FieldProblem, useProblem } from '../ui/form.js';
import { Notice } from '../ui/states.js';

const PARTS = {
  url: 'address',
  checkout: 'branch or commit',
  mount_path: 'path',
  authorization_token: 'token',
};

function PartProblem({ slot, name }: { slot: Slot; name: string }): ReactNode {
  const problem = useProblem(slot.name);
  return (
    <div data-about={slot.name} hidden={!problem}>
      <FieldProblem text={problem && `${name}: ${problem}`} />
    </div>
  );
}

/** A picker knows nothing of the request's paths, so what is wrong with its rows is shown under it. */
function RowProblems({ noun, rows }: { noun: string; rows: Slot[] }): ReactNode {
  return rows.flatMap((row, index) =>
    Object.entries(PARTS).map(([key, part]) => (
      <PartProblem key={row.at(key).name} slot={row.at(key)} name={`The ${part} of ${noun} ${index + 1}`} />
    )),
  );
}

export function Resources({ slot, vaults }: { slot: Slot; vaults: Slot }): ReactNode {
  const picked = <Type extends string, Key extends object>(type: Type, keyOf: (row: Slot) => Key) => ({
    value: slot.itemsOfType(type).map((row) => ({ ...recordOf(row.value), type, ...keyOf(row) })),
    /** The rows take the places that their kind had, so the others keep theirs. */
    onChange(rows: object[]) {
      const left = [...rows];
      const placed = slot.items.flatMap((row) =>
        row.at('type').value === type ? left.splice(0, 1) : [row.value],
      );
      slot.set([...placed, ...left]);
    },
  });
  return (
    <Group title="Resources" about={slot.name} hint="Each run's session starts with these.">
      <RepositoryPicker {...picked('github_repository', (row) => ({ url: row.at('url').text }))} />
      <RowProblems noun="repository" rows={slot.itemsOfType('github_repository')} />
      <FilePicker {...picked('file', (row) => ({ file_id: row.at('file_id').text }))} />
      <RowProblems noun="file" rows={slot.itemsOfType('file')} />
      <StorePicker
        {...picked('memory_store', (row) => ({ memory_store_id: row.at('memory_store_id').text }))}
      />
      <VaultPicker value={vaults.items.map(({ text }) => text)} onChange={(ids) => vaults.set(ids)} />
    </Group>
  );
}

/** The API replaces all of a deployment's tokens along with its resources, and never says which it has. */
export function TokenWarning({ slot, saved }: { slot: Slot; saved: Deployment['resources'] }): ReactNode {
  const urls = saved.flatMap((resource) => (resource.type === 'github_repository' ? resource.url : []));
  const bare = slot.items.filter(
    (row) => urls.includes(row.at('url').text) && !row.at('authorization_token').text,
  );
  if (bare.length === 0 || isSame(slot.value, saved)) return null;
  return (
    <Notice tone="warn">
      Changing the resources erases their stored tokens. If{' '}
      {bare.map((row) => row.at('url').text).join(' or ')} is private, enter its token again.
    </Notice>
  );
}
