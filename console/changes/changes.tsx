import './changes.css';
import { useInfiniteQuery, useMutation } from '@tanstack/react-query';
import { Download, FileDiff } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { SessionChanges } from '../../src/wire/changes.js';
import { api, download } from '../api/client.js';
import { Button } from '../ui/button.js';
import { visible } from '../ui/code.js';
import { Empty, Loaded, Notice, Problem } from '../ui/states.js';
import { ChangedFileRow } from './changed-file.js';
import { EventChoice, type Span } from './event-choice.js';

/** With no more files than this, their diffs are open from the start. */
const FEW_FILES = 10;

interface ChangesProps {
  sessionId: string;
  span: Span;
  /** The position of the event that is being inspected. */
  selected: number | undefined;
  /** The list is read again when this changes. */
  revision: number;
  onSpan(span: Span): void;
}

export function Changes({ sessionId, span, selected, revision, onSpan }: ChangesProps): ReactNode {
  const route = `/v1/sessions/${sessionId}`;
  const [scope, setScope] = useState({ hand: 'main', path: '', include_ignored: false });
  const asked = { ...span, ...scope, path: scope.path || undefined };
  const query = useInfiniteQuery({
    queryKey: ['changes', sessionId, asked, revision],
    initialPageParam: '',
    queryFn: ({ pageParam, signal }) =>
      api.get<SessionChanges>(`${route}/changes`, {
        query: { ...asked, count_lines: true, page: pageParam || undefined },
        signal,
      }),
    getNextPageParam: (last) => last.next_page,
  });
  const first = query.data?.pages[0];
  const hands = [...new Set(['main', ...(first?.hands ?? []), scope.hand])];
  // The session may move on, and each patch must still be of the list that is shown.
  const pinned = Object.entries({ ...asked, to: span.to ?? first?.to.event_id });
  const patchUrl = `${route}/diff?${new URLSearchParams(pinned.flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])))}`;
  const save = useMutation({ mutationFn: () => download(patchUrl, `${sessionId}.patch`) });

  return (
    <div className="changes">
      <div className="choices">
        <EventChoice
          sessionId={sessionId}
          span={span}
          selected={selected}
          revision={revision}
          onSpan={onSpan}
        />
        {hands.length > 1 && (
          <label>
            Hand
            <select value={scope.hand} onChange={({ target }) => setScope({ ...scope, hand: target.value })}>
              {hands.map((name) => (
                <option key={name}>{name}</option>
              ))}
            </select>
          </label>
        )}
        <label>
          Folder
          <input
            placeholder={first?.path ?? '/workspace'}
            onBlur={({ target }) => setScope({ ...scope, path: target.value.trim() })}
            onKeyDown={({ key, currentTarget }) => {
              if (key === 'Enter') setScope({ ...scope, path: currentTarget.value.trim() });
            }}
          />
        </label>
        <label className="toggle">
          <input
            type="checkbox"
            checked={scope.include_ignored}
            onChange={({ target }) => setScope({ ...scope, include_ignored: target.checked })}
          />
          Include what git ignores
        </label>
      </div>
      <Loaded query={query}>
        {({ pages }) => (
          <>
            {first && (
              <Summary changes={first}>
                <Button icon={Download} disabled={save.isPending} onClick={() => save.mutate()}>
                  Download the patch
                </Button>
              </Summary>
            )}
            <Problem error={save.error} />
            <ul aria-label="Changed files">
              {pages.flatMap(({ data, total }) =>
                data.map((file) => (
                  <ChangedFileRow
                    key={file.path}
                    file={file}
                    patchUrl={patchUrl}
                    startsOpen={total <= FEW_FILES}
                  />
                )),
              )}
            </ul>
            <Problem error={query.error} />
            {query.hasNextPage && (
              <Button kind="quiet" disabled={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
                Show more
              </Button>
            )}
          </>
        )}
      </Loaded>
    </div>
  );
}

/** `children` are what can be done with the changes, if there are any. */
function Summary({ changes, children }: { changes: SessionChanges; children: ReactNode }): ReactNode {
  const { total, path, ignored, warning } = changes;
  return (
    <>
      {total === 0 ? (
        <Empty icon={FileDiff} title={`No file changed in ${path}`} />
      ) : (
        <div className="total">
          <strong>
            {total.toLocaleString('en')} {total === 1 ? 'file' : 'files'} changed in {path}
          </strong>
          {children}
        </div>
      )}
      {warning && <Notice tone="warn">{warning}</Notice>}
      {ignored.length > 0 && (
        <small className="muted">Left out, because git ignores them: {visible(ignored.join(', '))}</small>
      )}
    </>
  );
}
