import {
  MutationCache,
  QueryCache,
  QueryClient,
  queryOptions,
  useSuspenseQuery,
} from '@tanstack/react-query';
import { createContext, use } from 'react';
import type { Identity } from '../../src/wire/access.js';
import type { Actor } from '../../src/wire/actors.js';
import type { ListedSource } from '../../src/wire/model-sources.js';
import { beginAction, endAction } from './attempts.js';
import { api, hasSignedIn, statusOf } from './client.js';

/** Null for a browser that is signed out. */
export const identityQuery = queryOptions({
  queryKey: ['identity'],
  async queryFn(): Promise<Identity | null> {
    if (!hasSignedIn()) return null;
    return api
      .get<Identity>('/v1/identity')
      .catch((error: unknown) => (statusOf(error) === 401 ? null : Promise.reject(error)));
  },
});

export function noticeSignOut(error: unknown): void {
  if (statusOf(error) === 401) queries.setQueryData(identityQuery.queryKey, null);
}

/** Any change may show on any page, so each that succeeds has what is on screen read again, bar what is `static`. */
export const queries: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeSignOut }),
  mutationCache: new MutationCache({
    onMutate: beginAction,
    onSettled: (_, error) => endAction(error === null),
    onError: noticeSignOut,
    onSuccess: () => void queries.invalidateQueries(),
  }),
  defaultOptions: {
    // The server may well be on this machine, so being offline says nothing.
    queries: { networkMode: 'always', retry: (count, error) => count < 2 && (statusOf(error) ?? 500) >= 500 },
    mutations: { networkMode: 'always' },
  },
});

export function useIdentity(): Identity | null {
  return useSuspenseQuery({ ...identityQuery, staleTime: 60_000 }).data;
}

/** Set around what is private to someone else, which is shown as it is to a read-only key. */
export const Locked = createContext(false);

export function useAccess(): {
  canChange: boolean;
  isAdmin: boolean;
  isServerAdmin: boolean;
  actor: Actor | undefined;
} {
  const isLocked = use(Locked);
  const data = useIdentity();
  return {
    canChange: data?.role !== 'read_only' && !isLocked,
    actor: data?.actor,
    isAdmin: data?.role === 'admin',
    isServerAdmin: data?.is_server_admin ?? false,
  };
}

export const modelSourcesQuery = queryOptions({
  queryKey: ['model_sources'],
  queryFn: async () => (await api.get<{ data: ListedSource[] }>('/v1/model_sources')).data,
});

export function useModelSources(): ListedSource[] {
  return useSuspenseQuery(modelSourcesQuery).data;
}
