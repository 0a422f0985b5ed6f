import { pipeline } from 'node:stream/promises';
import type Anthropic from '@anthropic-ai/sdk';
import type { AuditRecord } from '../wire/audit.js';
import { connect } from './client/connection.js';
import { ago, count } from './client/format.js';
import { idOf, listOf } from './client/lists.js';
import { type Column, printTable } from './client/table.js';
import { err, out, printJson } from './client/terminal.js';
import { EXIT, Failure } from './exit.js';
import { safe } from './safe-text.js';
import { openSession } from './sessions/lookup.js';

interface Flags {
  actor?: string;
  action?: string;
  resource?: string;
  session?: string;
  since?: string;
  until?: string;
  workspace?: string;
  limit: number;
  export?: 'csv' | 'jsonl';
  json?: boolean;
}

const UNIT_MS: Record<string, number> = { m: 60_000, h: 3_600_000, d: 86_400_000 };

const COLUMNS: Column<AuditRecord>[] = [
  {
    title: 'when',
    text: ({ created_at }) => (out.isTerminal ? ago(created_at) : created_at),
    style: () => 'dim',
  },
  { title: 'actor', text: ({ actor }) => actor.name, shrinks: true },
  { title: 'actor id', text: ({ actor }) => actor.id, style: () => 'dim' },
  { title: 'action', text: ({ action }) => action },
  { title: 'resource', text: ({ resource }) => resource?.id ?? '' },
  { title: 'address', text: ({ ip, origin }) => ip ?? origin ?? '', style: () => 'dim', shrinks: true },
];

export async function audit(flags: Flags): Promise<void> {
  const { limit, json } = flags;
  const { client } = await connect({ start: 'again' });
  const query = {
    actor_id: flags.actor,
    action: flags.action,
    resource_id: flags.resource,
    session_id: flags.session === 'last' ? (await openSession('last')).session.id : flags.session,
    'created_at[gte]': flags.since && timeOf('--since', flags.since),
    'created_at[lt]': flags.until && timeOf('--until', flags.until),
    workspace_id: flags.workspace && (await idOf(client, 'workspace', flags.workspace)),
  };
  if (flags.export) return printExport(client, { ...query, format: flags.export });

  const found = await listOf<AuditRecord>(client, '/v1/audit_records', query, limit + 1);
  const records = found.slice(0, limit);
  if (json) printJson(records);
  else if (records.length > 0) printTable(COLUMNS, records);
  else err.line('No record matches.');
  if (found.length > limit)
    err.line(
      err.paint('dim', `Showing the newest ${count(limit, 'record')}. --limit shows more, and --export all.`),
    );
}

/** A file or a pipe gets it as it is, and a terminal gets it made safe. */
async function printExport(client: Anthropic, query: object): Promise<void> {
  const { body } = await client.get('/v1/audit_records/export', { query }).asResponse();
  if (!body) return;
  if (!process.stdout.isTTY) return pipeline(body, process.stdout, { end: false });
  for await (const text of body.pipeThrough(new TextDecoderStream())) out.write(safe(text));
}

function timeOf(flag: string, given: string): string {
  const [, number, unit = ''] = /^(\d{1,5})([mhd])$/.exec(given) ?? [];
  const span = Number(number) * (UNIT_MS[unit] ?? Number.NaN);
  const time = beginsWithDate(given) ? Date.parse(given) : Date.now() - span;
  if (Number.isNaN(time))
    throw new Failure(
      `${flag}: Give a date such as 2027-01-31, or an age such as 30m, 12h or 7d.`,
      EXIT.usage,
    );
  return new Date(time).toISOString();
}

/** `Date.parse` alone would take February 30 for a day in March. */
function beginsWithDate(text: string): boolean {
  const day = text.slice(0, 10);
  return new Date(day).toJSON()?.slice(0, 10) === day;
}
