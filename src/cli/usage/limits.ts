import type Anthropic from '@anthropic-ai/sdk';
import type { ApiKey } from '../../catalog/keys.js';
import type { Identity } from '../../wire/access.js';
import { holderOf, type ListedSpendLimit } from '../../wire/spend-limits.js';
import { budgetOf } from '../agent/budget.js';
import { connect } from '../client/connection.js';
import { dollars } from '../client/format.js';
import { findNamed, idOf, listOf, noneNamed } from '../client/lists.js';
import { printTable } from '../client/table.js';
import { err, printJson } from '../client/terminal.js';
import { personFor } from '../people/people.js';
import { safeLine } from '../safe-text.js';

interface Flags {
  workspace?: string;
  key?: string;
  person?: string;
  json?: boolean;
}

export async function listLimits({ workspace, json }: Flags): Promise<void> {
  const { client } = await connect();
  const query = { workspace_id: workspace && (await idOf(client, 'workspace', workspace)) };
  const { data } = await client.get<{ data: ListedSpendLimit[] }>('/v1/spend_limits', { query });
  if (json) return printJson(data);
  if (data.length === 0)
    return err.line('There is no monthly limit. Set one with `cuttle limits set <dollars>`.');
  printTable<ListedSpendLimit>(
    [
      { title: 'id', text: ({ id }) => id },
      { title: 'name', text: ({ name }) => name, shrinks: true },
      { title: 'spent', text: ({ spent }) => dollars(spent) },
      { title: 'limit', text: ({ max_list_cost }) => dollars(max_list_cost) },
      { title: 'status', text: ({ is_reached }) => (is_reached ? 'reached' : 'open') },
    ],
    data,
  );
}

export async function setLimit(amount: string, { workspace, key, person, json }: Flags): Promise<void> {
  const max_list_cost = amount === 'none' ? null : budgetOf(amount, '<dollars>').max_list_cost;
  const { client } = await connect();
  const workspaceId = async (): Promise<string> =>
    workspace === undefined
      ? (await client.get<Identity>('/v1/identity')).workspace_id
      : idOf(client, 'workspace', workspace);
  const holder =
    key === undefined
      ? { workspace_id: await workspaceId(), user_id: person && (await personFor(client, person)).id }
      : { api_key_id: await keyIdOf(client, key) };
  const limit = await client.post<ListedSpendLimit>('/v1/spend_limits', {
    body: { ...holder, max_list_cost },
  });
  if (json) return printJson(limit);
  if (!max_list_cost) return err.line('The limit is removed.');
  err.line(
    safeLine(
      `The monthly limit for ${holderOf(limit)} is ${dollars(max_list_cost)}, of which ${dollars(limit.spent)} is spent.`,
    ),
  );
}

/** A revoked key's limit still holds for its sessions and for the keys that it made. A name means a working key first. */
async function keyIdOf(client: Anthropic, wanted: string): Promise<string> {
  const keys = await listOf<ApiKey>(client, '/v1/api_keys', { include_archived: true });
  const working = keys.filter(({ archived_at }) => archived_at === null);
  const found = findNamed(working, 'API key', wanted) ?? findNamed(keys, 'API key', wanted);
  if (!found) throw noneNamed('API key', wanted);
  return found.id;
}
