import { keepPreviousData, useInfiniteQuery } from '@tanstack/react-query';
import { File, FileSymlink, Folder, FolderOpen, FolderX } from 'lucide-react';
import { Fragment, type ReactNode, useEffect, useState } from 'react';
import type { EventFolder, SavedFile } from '../../src/wire/inspection.js';
import { api } from '../api/client.js';
import { bytes } from '../format.js';
import { Button } from '../ui/button.js';
import { Empty, Loaded, Problem } from '../ui/states.js';
import { FileView } from './file-view.js';

type Step = Pick<SavedFile, 'type' | 'name' | 'path'>;

/** A hand, and the way from its root to what is open. */
interface Place {
  hand: string;
  trail: Step[];
  /** What the names in the open folder must hold. */
  filter?: string;
}

export const START: Place = {
  hand: 'main',
  trail: [{ type: 'folder', name: 'workspace', path: '/workspace' }],
};

const ROOT: Step = { type: 'folder', name: 'Sandbox', path: '/' };

/** A folder with fewer entries is read at a glance. */
const FILTER_FROM = 20;
const TYPING_MS = 250;

const TITLES = {
  no_checkpoint: 'No files yet',
  files_expired: 'These files have expired',
  files_on_worker: 'These files are on your own machine',
  files_not_saved: 'These files were not saved',
};

interface FilesProps {
  route: string;
  place: Place;
  onMove(place: Place): void;
}

export function Files({ route, place: { hand, trail, filter = '' }, onMove }: FilesProps): ReactNode {
  const steps = [ROOT, ...trail];
  const open = trail.at(-1) ?? ROOT;
  const top = useFolder(route, START.hand, ROOT.path).data?.pages[0];
  const hands = [...new Set([...(top?.hands ?? []), hand])];
  const moveTo = (next: Step[]): void => {
    // What was pressed is about to go, and the keyboard should keep its place.
    document.activeElement?.closest<HTMLElement>('[role="tabpanel"]')?.focus();
    onMove({ hand, trail: next });
  };

  return (
    <>
      <div className="bar">
        <nav className="trail" aria-label="Path">
          {steps.map(({ name, path }, index) =>
            index === trail.length ? (
              <strong key={path}>{name}</strong>
            ) : (
              <Fragment key={path}>
                <button type="button" onClick={() => moveTo(trail.slice(0, index))}>
                  {name}
                </button>
                <span className="muted">/</span>
              </Fragment>
            ),
          )}
        </nav>
        {hands.length > 1 && (
          <select
            aria-label="Hand"
            value={hand}
            onChange={({ target }) => onMove({ ...START, hand: target.value })}
          >
            {hands.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
      </div>
      {open.type === 'file' ? (
        <FileView
          url={`${route}/content?${new URLSearchParams({ hand, path: open.path })}`}
          name={open.name}
        />
      ) : (
        <Listing
          key={`${route} ${hand} ${open.path}`}
          route={route}
          hand={hand}
          path={open.path}
          filter={filter}
          onFilter={(typed) => onMove({ hand, trail, filter: typed })}
          onOpen={(entry) => moveTo([...trail, entry])}
        />
      )}
    </>
  );
}

function useFolder(route: string, hand: string, path: string, name_contains = '') {
  return useInfiniteQuery({
    queryKey: ['folder', route, hand, path, name_contains],
    initialPageParam: '',
    queryFn: ({ pageParam, signal }) =>
      api.get<EventFolder>(route, {
        query: { hand, path, name_contains, page: pageParam || undefined },
        signal,
      }),
    getNextPageParam: (last) => last.next_page,
    staleTime: 60_000,
    placeholderData: keepPreviousData,
  });
}

/** The text, once the typing has paused. */
function useSettled(typed: string): string {
  const [settled, setSettled] = useState(typed);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return settled;
}

interface ListingProps {
  route: string;
  hand: string;
  path: string;
  filter: string;
  onFilter(typed: string): void;
  onOpen(entry: Step): void;
}

function Listing({ route, hand, path, filter, onFilter, onOpen }: ListingProps): ReactNode {
  const part = useSettled(filter);
  const query = useFolder(route, hand, path, part);
  const total = query.data?.pages[0]?.total ?? 0;
  const isFiltered = filter !== '' || part !== '' || query.isPlaceholderData;
  return (
    <>
      {(isFiltered || total >= FILTER_FROM) && (
        <div className="bar">
          <input
            type="search"
            aria-label="Filter by name"
            placeholder="Filter by name"
            maxLength={255}
            value={filter}
            onChange={({ target }) => onFilter(target.value)}
          />
          <small className="muted" role="status">
            {query.isPlaceholderData ? '…' : `${total.toLocaleString()} ${total === 1 ? 'entry' : 'entries'}`}
          </small>
        </div>
      )}
      <Loaded query={query}>
        {({ pages }) => {
          const [entries, unavailable] = [pages.flatMap(({ data }) => data), pages[0]?.unavailable];
          if (unavailable)
            return (
              <Empty icon={FolderX} title={TITLES[unavailable.code]}>
                {unavailable.message}
              </Empty>
            );
          if (entries.length === 0)
            return (
              <Empty
                icon={FolderOpen}
                title={isFiltered ? 'No name in this folder matches' : 'Nothing was saved in this folder'}
              />
            );
          return (
            <>
              <ul className="leaves" aria-label="Folder">
                {entries.map((entry) => (
                  <li key={entry.path}>
                    <Entry entry={entry} onOpen={() => onOpen(entry)} />
                  </li>
                ))}
              </ul>
              <Problem error={query.error} />
              {query.hasNextPage && (
                <Button
                  kind="quiet"
                  disabled={query.isFetchingNextPage}
                  onClick={() => query.fetchNextPage()}
                >
                  Show more
                </Button>
              )}
            </>
          );
        }}
      </Loaded>
    </>
  );
}

function Entry({ entry, onOpen }: { entry: SavedFile; onOpen(): void }): ReactNode {
  if (entry.type === 'symlink') {
    return (
      <div className="saved" title={`A link to ${entry.target}`}>
        <FileSymlink />
        <span className="truncate">
          <bdi>{entry.name}</bdi> <span className="muted">→ {entry.target}</span>
        </span>
      </div>
    );
  }
  return (
    <button type="button" className={`saved ${entry.type}`} title={entry.name} onClick={onOpen}>
      {entry.type === 'file' ? <File /> : <Folder />}
      <span className="truncate">{entry.name}</span>
      {entry.type === 'file' && <small className="muted">{bytes(entry.size_bytes)}</small>}
    </button>
  );
}
