// The controls for a deployment's `resources`.

import type { ReactNode } from 'react';
import type { Deployment } from '../../src/wire/deployments.js';
import { isSame, valueAt } from '../json.js';
import { Choice, ChooseOne, Group, Rows, Text } from '../resources/controls.js';
import { STORES } from '../resources/kinds.js';
import { type Notation, type Slot, textIn } from '../resources/slot.js';
import { Notice } from '../ui/states.js';

const FILES = { noun: 'file', path: '/v1/files' };
const ACCESS = { read_write: 'Read and write', read_only: 'Read only' };

const CHECKOUT: Notation = {
  show: (checkout) => textIn(valueAt(checkout, ['name']) ?? valueAt(checkout, ['sha'])),
  read(text) {
    if (/^([0-9a-f]{40}|[0-9a-f]{64})$/i.test(text)) return { type: 'commit', sha: text };
    return text ? { type: 'branch', name: text } : undefined;
  },
};

function repositoryFields(row: Slot): ReactNode {
  return (
    <div className="pair halves">
      <Text
        label="Repository's URL"
        slot={row.at('url')}
        placeholder="https://github.com/owner/name"
        required
      />
      <Text label="Token, if it is private" slot={row.at('authorization_token')} className="masked" />
      <Text
        label="Branch or commit"
        slot={row.at('checkout')}
        notation={CHECKOUT}
        placeholder="Its default branch"
      />
      <Text label="Folder" slot={row.at('mount_path')} className="mono" placeholder="/workspace/name" />
    </div>
  );
}

function fileFields(row: Slot): ReactNode {
  return (
    <div className="pair">
      <ChooseOne label="File" kind={FILES} slot={row.at('file_id')} />
      <Text label="Path among the uploads" slot={row.at('mount_path')} className="mono" />
    </div>
  );
}

function storeFields(row: Slot): ReactNode {
  const access = row.at('access');
  return (
    <>
      <div className="pair">
        <ChooseOne label="Memory store" kind={STORES} slot={row.at('memory_store_id')} />
        <Choice
          label="Access"
          options={ACCESS}
          slot={{ name: access.name, value: access.value ?? 'read_write', set: (to) => access.set(to) }}
        />
      </div>
      <Text label="What to use it for" slot={row.at('instructions')} rows={1} />
    </>
  );
}

const KINDS = [
  { type: 'github_repository', noun: 'repository', fields: repositoryFields },
  { type: 'file', noun: 'file', fields: fileFields },
  { type: 'memory_store', noun: 'memory store', fields: storeFields },
];

export function Resources({ slot }: { slot: Slot }): ReactNode {
  return (
    <Group title="Resources" about={slot.name} hint="Each run's session starts with these.">
      {KINDS.map(({ type, noun, fields }) => (
        <Rows key={type} noun={noun} isBoxed rows={slot.itemsOfType(type)} onAdd={() => slot.add({ type })}>
          {fields}
        </Rows>
      ))}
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
