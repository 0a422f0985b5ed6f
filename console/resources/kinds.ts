// The API's collections, and how the console reads any of them.

import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import type { Actor } from '../../src/wire/actors.js';
import { ifVisible } from '../../src/wire/names.js';
import { api } from '../api/client.js';

export interface Kind {
  noun: string;
  /** In the API. */
  path: string;
  /** In the console. */
  page: string;
}

export const AGENTS: Kind = { noun: 'agent', path: '/v1/agents', page: '/agents' };
export const DEPLOYMENTS: Kind = { noun: 'deployment', path: '/v1/deployments', page: '/deployments' };
export const DREAMS: Kind = { noun: 'dream', path: '/v1/dreams', page: '/memory/dreams' };
export const ENVIRONMENTS: Kind = { noun: 'environment', path: '/v1/environments', page: '/environments' };
export const EVALS: Kind = { noun: 'eval', path: '/v1/evals', page: '/evals' };
export const SAVED_CASES: Kind = { noun: 'saved case', path: '/v1/eval_cases', page: '/evals' };
export const SKILLS: Kind = { noun: 'skill', path: '/v1/skills', page: '/skills' };
export const STORES: Kind = { noun: 'memory store', path: '/v1/memory_stores', page: '/memory' };
export const VAULTS: Kind = { noun: 'vault', path: '/v1/vaults', page: '/vaults' };
export const WEBHOOKS: Kind = { noun: 'endpoint', path: '/v1/webhook_endpoints', page: '/webhooks' };

export interface Resource {
  id: string;
  name?: string;
  display_name?: string | null;
  url?: string;
  owner?: Actor;
  description?: string | null;
  metadata?: Record<string, string>;
  created_at: string;
  updated_at?: string;
  archived_at?: string | null;
}

export interface Listing<Row> {
  data: Row[];
  next_page?: string | null;
}

/** How often what changes by itself is read again. */
export const LIVE_MS = 3000;

export function nameOf({ name, display_name, url, id }: Resource): string {
  return ifVisible(name ?? display_name) ?? url ?? id;
}

/** An id may come from the address bar, so it is kept to one segment. */
export function pathOf({ path }: Pick<Kind, 'path'>, id: string): string {
  return `${path}/${encodeURIComponent(id)}`;
}

export function useResource<Value>(path: string, everyMs?: number): UseQueryResult<Value> {
  return useQuery({
    queryKey: ['resource', path],
    queryFn: () => api.get<Value>(path),
    refetchInterval: everyMs,
  });
}

/** What a `PagedTable` needs to show a list. */
export function paged<Row>(
  path: string,
  query: object = {},
): { queryKey: unknown[]; load(page?: string): Promise<Listing<Row>> } {
  return {
    queryKey: ['pages', path, query],
    load: (page) => api.get(path, { query: { limit: 50, ...query, page } }),
  };
}

export async function* rowsOf<Row>(path: string, query: object = {}): AsyncGenerator<Row> {
  const { load } = paged<Row>(path, { limit: 100, ...query });
  let page: string | undefined;
  do {
    const { data, next_page } = await load(page);
    yield* data;
    page = next_page ?? undefined;
  } while (page);
}

export function useAll<Row = Resource>(path: string, enabled = true): UseQueryResult<Row[]> {
  return useQuery({
    queryKey: ['all', path],
    enabled,
    async queryFn() {
      const rows: Row[] = [];
      for await (const row of rowsOf<Row>(path)) rows.push(row);
      return rows;
    },
  });
}

/** Names by id. */
export function useNames({ path }: Kind): { names?: Record<string, string>; error: unknown } {
  const { data, error } = useAll(path);
  return { names: data && Object.fromEntries(data.map((row) => [row.id, nameOf(row)])), error };
}

/** One that is not listed, such as an archived one, goes by its id. */
export function useNameOf(kind: Kind): (id: string) => string {
  const { names } = useNames(kind);
  return (id) => names?.[id] ?? id;
}
