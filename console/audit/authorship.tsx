import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { Actor } from '../../src/wire/actors.js';
import type { Authorship } from '../../src/wire/audit.js';
import { api } from '../api/client.js';

const IDS_AT_ONCE = 100;

let batch: { ids: string[]; found: Promise<{ data: Authorship[] }> } | undefined;

/** The rows of a list ask at the same moment, and share a request. */
async function authorshipOf(id: string): Promise<Authorship | null> {
  if (!batch || batch.ids.length === IDS_AT_ONCE) {
    const ids: string[] = [];
    const found = new Promise((resolve) => setTimeout(resolve)).then(() => {
      batch = undefined;
      return api.get<{ data: Authorship[] }>('/v1/authorship', { query: { resource_ids: ids } });
    });
    batch = { ids, found };
  }
  batch.ids.push(id);
  return (await batch.found).data.find(({ resource_id }) => resource_id === id) ?? null;
}

/** Anthropic's skills have names in place of ids, and no author. */
export function useAuthorship(id: string): Authorship | null | undefined {
  return useQuery({
    queryKey: ['authorship', id],
    queryFn: () => authorshipOf(id),
    enabled: id.includes('_'),
  }).data;
}

/** Two can have the same name, so the id shows on hover. */
export function Who({ actor }: { actor: Actor }): ReactNode {
  return <bdi title={actor.id}>{actor.name}</bdi>;
}

/** For after a verb or a time. It is empty if nobody is known. */
export function By({ actor }: { actor: Actor | null | undefined }): ReactNode {
  return (
    actor && (
      <>
        {' '}
        by <Who actor={actor} />
      </>
    )
  );
}

export function CreatedBy({ id }: { id: string }): ReactNode {
  return <By actor={useAuthorship(id)?.created_by} />;
}
