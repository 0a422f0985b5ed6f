import { keepPreviousData, type QueryKey, useInfiniteQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Button } from './button.js';
import { useKeptPlace } from './place.js';
import { Loaded, Problem } from './states.js';

export interface Column<Row> {
  name: string;
  cell(row: Row): ReactNode;
  /** `grows` takes the spare width and is cut short, `optional` is left out of a narrow table, and `actions` has no visible name. */
  is?: ('grows' | 'optional' | 'numeric' | 'actions')[];
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  empty: ReactNode;
}

export function Table<Row extends { id: string }>({
  label,
  columns,
  rows,
  empty,
  isWide,
}: TableProps<Row> & {
  rows: Row[];
  /** For one that may scroll sideways and holds no control, so that the keyboard can reach it. */
  isWide?: boolean;
}): ReactNode {
  if (rows.length === 0) return empty;
  return (
    <div className="table" tabIndex={isWide ? 0 : undefined}>
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ name, is }, index) => (
              <th key={index} className={is?.join(' ')}>
                <span className={is?.includes('actions') ? 'visually-hidden' : undefined}>{name}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={row.id}>
              {columns.map(({ is, cell }, index) => (
                <td key={index} className={is?.join(' ')}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

interface PagedProps<Row> extends TableProps<Row> {
  queryKey: QueryKey;
  load(page: string | undefined): Promise<{ data: Row[]; next_page?: string | null }>;
  /** How often to read it again, while the tab is in view. */
  everyMs?: number;
  /** For a list that is its whole page: Back and a reload return to where it was scrolled. */
  keepsPlace?: boolean;
}

/** One of the API's lists, a page at a time. */
export function PagedTable<Row extends { id: string }>({
  queryKey,
  load,
  everyMs,
  keepsPlace = false,
  ...table
}: PagedProps<Row>): ReactNode {
  const query = useInfiniteQuery({
    queryKey,
    initialPageParam: '',
    // The SDK's pages hold their client, so only the data is kept.
    queryFn: ({ pageParam }) =>
      load(pageParam || undefined).then(({ data, next_page }) => ({ data, next_page })),
    getNextPageParam: (last) => last.next_page,
    placeholderData: keepPreviousData,
    refetchInterval: everyMs,
  });
  useKeptPlace(query, keepsPlace);
  return (
    <Loaded query={query}>
      {({ pages }) => (
        <div className="stack">
          <Problem error={query.error} />
          <Table {...table} rows={pages.flatMap(({ data }) => data)} />
          {query.hasNextPage && (
            <Button kind="quiet" disabled={query.isFetchingNextPage} onClick={() => query.fetchNextPage()}>
              Show more
            </Button>
          )}
        </div>
      )}
    </Loaded>
  );
}
