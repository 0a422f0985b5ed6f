import { useQuery } from '@tanstack/react-query';
import { Eraser, FileDiff } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Memory, MemoryVersion } from '../../src/wire/memory.js';
import { api } from '../api/client.js';
import { Look } from '../resources/actions.js';
import { actionsColumn, CREATED, SessionLink, words } from '../resources/cells.js';
import { paged, rowsOf } from '../resources/kinds.js';
import { None } from '../resources/pages.js';
import { Code, Diff } from '../ui/code.js';
import { Action } from '../ui/dialog.js';
import { Badge } from '../ui/labels.js';
import { Loaded, Notice } from '../ui/states.js';
import { type Column, PagedTable } from '../ui/table.js';

export const TONES = { created: 'good', modified: 'info', deleted: 'bad' } as const;

function authorOf({ created_by: actor }: MemoryVersion): ReactNode {
  if (actor?.type === 'session_actor') return <SessionLink id={actor.session_id} />;
  return actor?.type === 'api_actor' && `Key ${actor.api_key_id}`;
}

const COLUMNS: Column<MemoryVersion>[] = [
  { name: 'Path', is: ['grows'], cell: ({ path }) => path ?? <span className="muted">Redacted</span> },
  { name: 'Change', cell: ({ operation }) => <Badge tone={TONES[operation]}>{words(operation)}</Badge> },
  { name: 'By', is: ['optional'], cell: authorOf },
  { ...CREATED, name: 'When' },
];

/** A version with its text, and the one before it. */
export async function withPrevious(
  path: string,
  { id, memory_id, created_at }: MemoryVersion,
): Promise<MemoryVersion[]> {
  const pair: MemoryVersion[] = [];
  for await (const version of rowsOf<MemoryVersion>(path, {
    memory_id,
    'created_at[lte]': created_at,
    view: 'full',
    limit: 2,
  }))
    if ((version.id === id || pair.length > 0) && pair.push(version) === 2) break;
  return pair;
}

function Changes({ path, version }: { path: string; version: MemoryVersion }): ReactNode {
  // What is redacted must not live on in a cache.
  const query = useQuery({
    queryKey: ['changes', version.id],
    queryFn: () => withPrevious(path, version),
    gcTime: 0,
  });
  return (
    <Loaded query={query}>
      {([after, before]) => {
        const [old, text] = [before?.content ?? '', after?.content ?? ''];
        return (
          <>
            {before?.redacted_at && <Notice>The version before this one is redacted.</Notice>}
            {before?.path && before.path !== version.path && <Notice>Moved from {before.path}</Notice>}
            {old && old !== text ? <Diff before={old} after={text} /> : text && <Code text={text} />}
          </>
        );
      }}
    </Loaded>
  );
}

/** Of a whole store, or of one `memory` in it. */
export function History({ store, memory }: { store: string; memory?: Memory }): ReactNode {
  const path = `${store}/memory_versions`;
  const actions = actionsColumn(
    (version: MemoryVersion) =>
      !version.redacted_at && (
        <>
          {version.id !== memory?.memory_version_id && (
            <Action
              label="Redact"
              title="Redact this version?"
              kind="quiet"
              icon={Eraser}
              isDangerous
              onSubmit={() => api.post(`${path}/${version.id}/redact`)}
            >
              <p>
                Its path and text are erased for good. Other versions keep theirs, and so do the logs of
                sessions that read or wrote it.
              </p>
            </Action>
          )}
          <Look label="Changes" icon={FileDiff} title={`${words(version.operation)} ${version.path}`}>
            <Changes path={path} version={version} />
          </Look>
        </>
      ),
  );
  return (
    <PagedTable
      {...paged<MemoryVersion>(path, { memory_id: memory?.id })}
      label="History"
      columns={[...COLUMNS, actions]}
      empty={<None>Nothing has been written yet.</None>}
    />
  );
}
