import type { RetentionDryRun, SessionTotals, SizedSession } from '../wire/storage.js';
import { connect } from './client/connection.js';
import { ago, bytes, count } from './client/format.js';
import { printTable } from './client/table.js';
import { err, out, printJson } from './client/terminal.js';

interface Flags {
  days?: string;
  limit: number;
  json?: boolean;
}

const MAX_PAGE = 1000;

export async function showRetention({ days, limit, json }: Flags): Promise<void> {
  const { client } = await connect({ start: 'again' });
  const read = (wanted: number, page?: string): Promise<RetentionDryRun> =>
    client.get('/v1/retention', { query: { days, page, limit: Math.min(wanted, MAX_PAGE) } });
  const run = await read(limit);
  while (run.next_page && run.data.length < limit) {
    const { data, next_page } = await read(limit - run.data.length, run.next_page);
    run.data.push(...data);
    run.next_page = next_page;
  }
  if (json) return printJson(run);

  err.line(
    run.configured_days === null
      ? 'Retention is off, so this server erases no session by itself.'
      : `This server erases a session after ${count(run.configured_days, 'day')} without activity.`,
  );
  if (run.days === null) return err.line('To see what a time would erase, add --days.');
  if (run.data.length > 0) printSessions(run.data);
  if (run.next_page) err.line('These have been idle longest. Raise --limit for more.');
  if (run.is_indexing) err.line('Some sessions are still being indexed, and are left out.');
  const onServer = run.server ? `, and ${described(run.server)} on the whole server` : '';
  err.line(
    `A limit of ${count(run.days, 'day')} would erase ${described(run.workspace)} in this workspace${onServer}.`,
  );
  err.line('This was a dry run, and erased nothing.');
}

function described(totals: SessionTotals): string {
  return `${count(totals.sessions, 'session')} (about ${bytes(totals.bytes)})`;
}

function printSessions(sessions: SizedSession[]): void {
  printTable<SizedSession>(
    [
      { title: 'id', text: ({ id }) => id },
      { title: 'title', text: ({ title }) => title ?? '', shrinks: true },
      { title: 'active', text: ({ active_at }) => (out.isTerminal ? ago(active_at) : active_at) },
      { title: 'size', text: (session) => (out.isTerminal ? bytes(session.bytes) : String(session.bytes)) },
      { title: 'attention', text: ({ attention }) => attention ?? '' },
    ],
    sessions,
  );
}
