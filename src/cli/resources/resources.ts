// `list`, `show` and `remove`, for any kind of resource.

import { stringify } from 'yaml';
import { quote } from '../../wire/errors.js';
import { connect } from '../client/connection.js';
import { ago } from '../client/format.js';
import { type Column, printTable } from '../client/table.js';
import { err, out, printJson, withProgress } from '../client/terminal.js';
import { safe } from '../safe-text.js';
import type { Removal, ResourceKind } from './kinds.js';
import { listAll, listPath, locate, namesOf, type Resource, textAt } from './lookup.js';
import { type RemovalFlags, removeAt } from './removal.js';

export async function list(
  kind: ResourceKind,
  given: string[],
  { archived, json }: { archived?: boolean; json?: boolean },
): Promise<void> {
  const { client } = await connect({ start: 'again' });
  const path = await listPath(client, kind, given);
  const found = await withProgress(`Listing ${kind.plural}`, () => listAll(client, kind, path, archived));
  if (json) return printJson(found);
  if (found.length === 0) return err.line(`There is no ${kind.noun}.`);
  printTable<Resource>(
    [
      { title: 'id', text: ({ id }) => id },
      { title: 'name', text: (resource) => namesOf(kind, resource)[0] ?? '', shrinks: true },
      ...Object.entries(kind.columns).map(
        ([title, field]): Column<Resource> => ({
          title,
          text: (resource) => textAt(resource, field),
          shrinks: !field.endsWith('id'),
        }),
      ),
      ...(found[0]?.created_at ? [timeColumn('created')] : []),
      ...(archived ? [timeColumn('archived')] : []),
    ],
    found,
  );
}

function timeColumn(title: string): Column<Resource> {
  const text = (resource: Resource): string => {
    const time = textAt(resource, `${title}_at`);
    return time && out.isTerminal ? ago(time) : time;
  };
  return { title, text, style: () => 'dim' };
}

export async function show(kind: ResourceKind, given: string[], { json }: { json?: boolean }): Promise<void> {
  const { client } = await connect({ start: 'again' });
  const { resource, path } = await locate(client, kind, given);
  // A list may leave out what is large, such as a memory's content.
  const whole = kind.isOnlyListed ? resource : await client.get(path);
  if (json) printJson(whole);
  else out.write(safe(stringify(whole, { lineWidth: 0 })));
}

export async function remove(
  kind: ResourceKind,
  removal: Removal,
  given: string[],
  flags: RemovalFlags,
): Promise<void> {
  const { client } = await connect({ start: 'again' });
  const { resource, path } = await locate(client, kind, given);
  const subject = `the ${kind.noun} ${quote(namesOf(kind, resource)[0] ?? '')} (${resource.id})`;
  await removeAt(client, { path, subject, removal, effect: kind[removal] ?? '' }, flags);
}
