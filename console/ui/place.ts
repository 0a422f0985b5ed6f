import type { InfiniteData, UseInfiniteQueryResult } from '@tanstack/react-query';
import { useLocation } from '@tanstack/react-router';
import { useLayoutEffect, useState } from 'react';

interface Place {
  pages: number;
  top: number;
}

/**
 * Keeps, for each entry of the browser's history, how many pages of a list were shown and how far it was scrolled.
 * The router's own restoring comes too early for that, since the rows have to be read first.
 */
export function useKeptPlace(list: UseInfiniteQueryResult<InfiniteData<unknown>>, isWanted: boolean): void {
  const key = useLocation({ select: ({ state }) => `place ${state.__TSR_key}` });
  const [sought, setSought] = useState<Place | undefined>(() => placeAt(key));
  const { hasNextPage, isFetching, isError, fetchNextPage } = list;
  const pages = list.data?.pages.length ?? 0;

  useLayoutEffect(() => {
    const main = document.querySelector('main');
    if (!isWanted || !main || pages === 0) return;
    if (!sought) {
      const keep = (): void => sessionStorage.setItem(key, `${pages} ${main.scrollTop}`);
      keep();
      main.addEventListener('scroll', keep);
      return () => main.removeEventListener('scroll', keep);
    }
    if (pages >= sought.pages || !hasNextPage || isError) {
      main.scrollTop = sought.top;
      setSought(undefined);
    } else if (!isFetching) void fetchNextPage();
    return;
  }, [isWanted, key, sought, pages, hasNextPage, isFetching, isError, fetchNextPage]);
}

function placeAt(key: string): Place {
  const [pages = 1, top = 0] = sessionStorage.getItem(key)?.split(' ').map(Number) ?? [];
  return { pages, top };
}
