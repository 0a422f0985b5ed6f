// From what a person calls a resource to the resource, and its path in the API.

import Anthropic from '@anthropic-ai/sdk';
import { isMapping } from '../../config/yaml-file.js';
import { isId } from '../../wire/ids.js';
import { findUsable, listOf, type Named, noneNamed } from '../client/lists.js';
import type { ResourceKind } from './kinds.js';

export interface Resource extends Record<string, unknown>, Pick<Named, 'id' | 'private' | 'owner'> {}

/** `given` begins with the parent's name or id, if the kind has a parent. */
export async function listPath(client: Anthropic, kind: ResourceKind, given: string[]): Promise<string> {
  const above = kind.parent ? (await locate(client, kind.parent, given.slice(0, 1))).path : '/v1';
  return `${above}/${kind.route}`;
}

export async function listAll(
  client: Anthropic,
  kind: ResourceKind,
  path: string,
  withArchived = false,
): Promise<Resource[]> {
  if (kind.isUnpaged) return (await client.get<{ data: Resource[] }>(path)).data;
  return listOf(client, path, kind.archive ? { include_archived: withArchived } : {});
}

/** `given` ends with its name or id. Only an id finds one that is archived. */
export async function locate(
  client: Anthropic,
  kind: ResourceKind,
  given: string[],
): Promise<{ resource: Resource; path: string }> {
  const [list, wanted = ''] = [await listPath(client, kind, given), given.at(-1)];
  const resource = (await byId(client, kind, list, wanted)) ?? (await byName(client, kind, list, wanted));
  return { resource, path: `${list}/${resource.id}` };
}

async function byId(
  client: Anthropic,
  kind: ResourceKind,
  list: string,
  id: string,
): Promise<Resource | undefined> {
  if (kind.isOnlyListed || !isId(id)) return undefined;
  return client.get<Resource>(`${list}/${id}`).catch((error: unknown) => {
    if (error instanceof Anthropic.NotFoundError) return undefined;
    throw error;
  });
}

async function byName(
  client: Anthropic,
  kind: ResourceKind,
  list: string,
  wanted: string,
): Promise<Resource> {
  const all = await listAll(client, kind, list, true);
  const candidates = all.map((resource) => ({
    id: resource.id,
    name: !resource.archived_at && namesOf(kind, resource).includes(wanted) ? wanted : undefined,
    private: resource.private,
    owner: resource.owner,
    resource,
  }));
  const found = await findUsable(client, candidates, kind.noun, wanted);
  if (!found) throw noneNamed(kind.noun, wanted);
  return found.resource;
}

export function namesOf({ names }: ResourceKind, resource: Resource): string[] {
  return names.map((field) => textAt(resource, field)).filter(Boolean);
}

export function textAt(resource: Resource, field: string): string {
  const value = field
    .split('.')
    .reduce<unknown>((at, key) => (isMapping(at) ? at[key] : undefined), resource);
  return String(value ?? '');
}
