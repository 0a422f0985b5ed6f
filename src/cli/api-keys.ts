import { DAY_MS } from '../base/units.js';
import type { ApiKey } from '../catalog/keys.js';
import { connect } from './client/connection.js';
import { ago } from './client/format.js';
import { idempotent, idOf, listOf } from './client/lists.js';
import { printTable } from './client/table.js';
import { err, out, printJson } from './client/terminal.js';
import { safeLine } from './safe-text.js';

interface Flags {
  workspace?: string;
  json?: boolean;
}

const timeOf = (time: string): string => (out.isTerminal ? ago(time) : time);

function statusOf({ archived_at, expires_at }: ApiKey): string {
  if (archived_at) return 'revoked';
  return expires_at && Date.parse(expires_at) <= Date.now() ? 'expired' : 'active';
}

export async function listKeys({ workspace, revoked, json }: Flags & { revoked?: boolean }): Promise<void> {
  const { client } = await connect();
  const keys = await listOf<ApiKey>(client, '/v1/api_keys', {
    workspace_id: workspace && (await idOf(client, 'workspace', workspace)),
    include_archived: revoked,
  });
  if (json) return printJson(keys);
  if (keys.length === 0)
    return err.line("There is no key besides the server's own. Make one with `cuttle keys create <name>`.");
  printTable<ApiKey>(
    [
      { title: 'id', text: ({ id }) => id },
      { title: 'name', text: ({ name }) => name, shrinks: true },
      { title: 'role', text: ({ role }) => role },
      { title: 'status', text: statusOf },
      { title: 'workspace', text: ({ workspace_id }) => workspace_id, style: () => 'dim' },
      { title: 'created', text: ({ created_at }) => timeOf(created_at), style: () => 'dim' },
      { title: 'owner', text: ({ owner }) => owner?.name ?? '', shrinks: true },
      {
        title: 'expires',
        text: ({ expires_at }) => (out.isTerminal ? expires_at?.slice(0, 10) : expires_at) ?? 'never',
      },
      { title: 'last used', text: ({ last_used_at }) => (last_used_at ? timeOf(last_used_at) : 'never') },
    ],
    keys,
  );
}

export async function createKey(
  name: string,
  {
    workspace,
    role,
    rateLimit,
    expiresIn,
    shared,
    json,
  }: Flags & { role?: string; rateLimit?: number; expiresIn?: number; shared?: boolean },
): Promise<void> {
  const { client } = await connect();
  const workspace_id = workspace && (await idOf(client, 'workspace', workspace));
  const made = await client.post<ApiKey & { key: string }>('/v1/api_keys', {
    body: {
      name,
      role,
      workspace_id,
      requests_per_minute: rateLimit,
      expires_at: expiresIn && new Date(Date.now() + Math.min(expiresIn, 36_500) * DAY_MS),
      personal: shared ? false : undefined,
    },
    ...idempotent(),
  });
  if (json) return printJson(made);
  err.line(safeLine(`Made the ${made.role} key ${made.id}. Its secret is shown only this once.`));
  out.line(safeLine(made.key));
}

export async function revokeKey(given: string, { json }: Flags): Promise<void> {
  const { client } = await connect();
  const id = await idOf(client, 'api_key', given);
  const answer = await client.delete(`/v1/api_keys/${id}`);
  if (json) printJson(answer);
  else err.line(safeLine(`Revoked ${id}. It no longer works, and its streams have ended.`));
}
