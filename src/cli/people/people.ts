import type Anthropic from '@anthropic-ai/sdk';
import type { ApiKey } from '../../catalog/keys.js';
import type { Person } from '../../wire/people.js';
import { connect } from '../client/connection.js';
import { ago } from '../client/format.js';
import { findNamed, listOf, noneNamed } from '../client/lists.js';
import { printTable } from '../client/table.js';
import { err, out, printJson } from '../client/terminal.js';
import { confirm, type RemovalFlags } from '../resources/removal.js';
import { safeLine } from '../safe-text.js';

export async function listPeople({ removed, json }: { removed?: boolean; json?: boolean }): Promise<void> {
  const { client } = await connect();
  const people = await listOf<Person>(client, '/v1/people', { include_archived: removed });
  if (json) return printJson(people);
  if (people.length === 0) return err.line('Nobody is listed. People appear here when they first sign in.');
  printTable<Person>(
    [
      { title: 'id', text: ({ id }) => id },
      { title: 'name', text: ({ name }) => name, shrinks: true },
      { title: 'email', text: ({ email }) => email ?? '', shrinks: true },
      {
        title: 'workspaces',
        text: ({ workspaces, archived_at }) =>
          archived_at ? 'removed' : workspaces.map(({ name, role }) => `${name} (${role})`).join(', '),
        shrinks: true,
      },
      {
        title: 'signed in',
        text: ({ signed_in_at }) => (out.isTerminal ? ago(signed_in_at) : signed_in_at),
        style: () => 'dim',
      },
    ],
    people,
  );
}

export async function removePerson(given: string, { yes, json }: RemovalFlags): Promise<void> {
  const { client } = await connect();
  const { id, name } = await personFor(client, given);
  if (!yes) await confirm(`This will remove ${name} (${id}), and revoke their keys for good.`);
  const shared = (await listOf<ApiKey>(client, '/v1/api_keys')).filter(({ shared_by }) => shared_by === id);
  const answer = await client.delete(`/v1/people/${id}`);
  if (json) printJson(answer);
  else err.line(safeLine(`Removed ${name}. Their sign-ins, keys and streams have ended.`));
  for (const key of shared)
    err.line(
      safeLine(`They may know the shared key ${key.name}. To end it, run \`cuttle keys revoke ${key.id}\`.`),
    );
}

export async function restorePerson(given: string, { json }: { json?: boolean }): Promise<void> {
  const { client } = await connect();
  const { id, name } = await personFor(client, given);
  const answer = await client.post(`/v1/people/${id}/restore`);
  if (json) printJson(answer);
  else err.line(safeLine(`${name} can sign in again.`));
}

/** People choose their own names, so a verified email comes first. */
export async function personFor(client: Anthropic, wanted: string): Promise<Person> {
  const people = await listOf<Person>(client, '/v1/people', { include_archived: true });
  const byEmail = people.map((person) => ({ id: person.id, name: person.email ?? undefined, person }));
  const found = findNamed(byEmail, 'account', wanted)?.person ?? findNamed(people, 'account', wanted);
  if (!found) throw noneNamed('person', wanted);
  return found;
}
