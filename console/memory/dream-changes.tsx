// What a dream changed, from the versions that its session wrote. So it stays the same when either store changes later.

import { useQuery } from '@tanstack/react-query';
import { FileDiff } from 'lucide-react';
import type { ReactNode } from 'react';
import type { MemoryVersion } from '../../src/wire/memory.js';
import { api } from '../api/client.js';
import { Look } from '../resources/actions.js';
import { actionsColumn, words } from '../resources/cells.js';
import { LIVE_MS, pathOf, rowsOf, STORES } from '../resources/kinds.js';
import { None } from '../resources/pages.js';
import { Code, Diff } from '../ui/code.js';
import { Badge } from '../ui/labels.js';
import { Loaded, Notice } from '../ui/states.js';
import { Table } from '../ui/table.js';
import { TONES, withPrevious } from './history.js';

/** The first and last versions that were written at a path, which is its `id`. */
interface Change {
  id: string;
  first: MemoryVersion;
  last: MemoryVersion;
}

async function changesBy(versions: string, session_id: string): Promise<Change[]> {
  const byPath = new Map<string, Change>();
  for await (const version of rowsOf<MemoryVersion>(versions, { session_id })) {
    const { path } = version;
    if (path) byPath.set(path, { id: path, first: version, last: byPath.get(path)?.last ?? version });
  }
  return [...byPath.values()]
    .filter(({ first, last }) => first.operation !== 'created' || last.operation !== 'deleted')
    .sort((a, b) => a.id.localeCompare(b.id));
}

function operationOf({ first, last }: Change): MemoryVersion['operation'] {
  if (last.operation === 'deleted') return 'deleted';
  return first.operation === 'created' ? 'created' : 'modified';
}

function Difference({ versions, change: { first, last } }: { versions: string; change: Change }): ReactNode {
  // What is redacted must not live on in a cache.
  const query = useQuery({
    queryKey: ['difference', first.id, last.id],
    queryFn: () =>
      Promise.all([withPrevious(versions, first), api.get<MemoryVersion>(`${versions}/${last.id}`)]),
    gcTime: 0,
  });
  return (
    <Loaded query={query}>
      {([[, before], after]) => (
        <>
          {before?.redacted_at && <Notice>The version before the dream is redacted.</Notice>}
          {before?.content && after.content && before.content !== after.content ? (
            <Diff before={before.content} after={after.content} />
          ) : (
            <Code text={after.content ?? before?.content ?? ''} />
          )}
        </>
      )}
    </Loaded>
  );
}

interface Props {
  storeId: string;
  sessionId: string;
  isFinal: boolean;
}

export function DreamChanges({ storeId, sessionId, isFinal }: Props): ReactNode {
  const versions = `${pathOf(STORES, storeId)}/memory_versions`;
  const query = useQuery({
    queryKey: ['dream changes', sessionId, isFinal],
    queryFn: () => changesBy(versions, sessionId),
    refetchInterval: !isFinal && LIVE_MS,
  });
  return (
    <Loaded query={query}>
      {(changes) => (
        <Table<Change>
          label="Changes"
          rows={changes}
          empty={<None>{isFinal ? 'It changed nothing.' : 'It has changed nothing yet.'}</None>}
          columns={[
            { name: 'Path', is: ['grows'], cell: ({ id }) => id },
            {
              name: 'Change',
              cell: (change) => <Badge tone={TONES[operationOf(change)]}>{words(operationOf(change))}</Badge>,
            },
            actionsColumn((change) => (
              <Look label="Changes" icon={FileDiff} title={`${words(operationOf(change))} ${change.id}`}>
                <Difference versions={versions} change={change} />
              </Look>
            )),
          ]}
        />
      )}
    </Loaded>
  );
}
