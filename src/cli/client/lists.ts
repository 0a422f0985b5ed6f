// The API's lists, and what is in them by name.

import type Anthropic from '@anthropic-ai/sdk';
import type { Identity } from '../../wire/access.js';
import type { Actor } from '../../wire/actors.js';
import { quote } from '../../wire/errors.js';
import type { ListedHarness } from '../../wire/harnesses.js';
import type { ListedSource } from '../../wire/model-sources.js';
import { isOpenTo } from '../../wire/owners.js';
import type { Page } from '../../wire/paging.js';
import { EXIT, Failure } from '../exit.js';

const PAGE = 100;

/** Reads as many pages as it takes. */
export async function listOf<Item>(
  client: Anthropic,
  path: string,
  query: object = {},
  most = Number.POSITIVE_INFINITY,
  onIndexing?: () => void,
): Promise<Item[]> {
  const items: Item[] = [];
  let page: string | undefined;
  do {
    const limit = Math.min(PAGE, most - items.length);
    const { data, next_page, is_indexing } = await client.get<Page<Item>>(path, {
      query: { ...query, limit, page },
    });
    if (is_indexing) onIndexing?.();
    items.push(...data);
    page = next_page ?? undefined;
  } while (page && items.length < most);
  return items;
}

export interface Named {
  id: string;
  name?: string;
  display_name?: string;
  private?: true;
  owner?: Actor;
}

/** The item with this id, or else the only one with this name. */
export function findNamed<Item extends Named>(items: Item[], kind: string, wanted: string): Item | undefined {
  const exact = items.find(({ id }) => id === wanted);
  const named = items.filter((item) => (item.name ?? item.display_name) === wanted);
  if (exact || named.length <= 1) return exact ?? named[0];
  const ids = named.slice(0, 5).map(({ id }) => id);
  throw new Failure(
    `${named.length} ${kind}s are named ${quote(wanted)}. Give the id of one: ${ids.join(', ')}${named.length > 5 ? ', …' : ''}`,
    EXIT.usage,
  );
}

/** Leaves out other people's private vaults. Each person may have one of the same name. */
export async function usable<Item extends Named>(client: Anthropic, items: Item[]): Promise<Item[]> {
  if (!items.some(({ private: isPrivate }) => isPrivate)) return items;
  const { actor } = await client.get<Identity>('/v1/identity');
  return items.filter((item) => !item.private || isOpenTo(actor, item.owner));
}

/** As `findNamed`, but a name means another's private vault only if no other has it. */
export async function findUsable<Item extends Named>(
  client: Anthropic,
  items: Item[],
  kind: string,
  wanted: string,
): Promise<Item | undefined> {
  return findNamed(await usable(client, items), kind, wanted) ?? findNamed(items, kind, wanted);
}

export function noneNamed(kind: string, wanted: string): Failure {
  return new Failure(`No ${kind} has the name or id ${quote(wanted)}.`, EXIT.notFound);
}

export async function idOf(client: Anthropic, kind: string, wanted: string): Promise<string> {
  const noun = kind.replace('api_', 'API ').replace('_', ' ');
  const found = await findUsable(client, await listOf<Named>(client, `/v1/${kind}s`), noun, wanted);
  if (!found) throw noneNamed(noun, wanted);
  return found.id;
}

/** For a request that makes something, so that a retry cannot make it twice. */
export function idempotent(): { headers: Record<string, string> } {
  return { headers: { 'Idempotency-Key': crypto.randomUUID() } };
}

/** Refuses a `--harness` that the server lacks, and names those that it has. */
export async function checkHarness(client: Anthropic, wanted: string | undefined): Promise<void> {
  if (wanted === undefined) return;
  const { data } = await client.get<{ data: ListedHarness[] }>('/v1/harnesses');
  if (data.some(({ name }) => name === wanted)) return;
  const names = data.map(({ name, unavailable }) => (unavailable ? `${name} (unavailable)` : name));
  throw new Failure(
    `--harness: No harness is named ${quote(wanted)}. This server has: ${names.join(', ')}.`,
    EXIT.usage,
  );
}

export async function modelSourcesOf(client: Anthropic): Promise<ListedSource[]> {
  return (await client.get<{ data: ListedSource[] }>('/v1/model_sources')).data;
}
