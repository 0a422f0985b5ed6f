import type { Diagnosis } from '../../wire/diagnosis.js';
import { ATTENTIONS, type SessionResource } from '../../wire/sessions.js';
import { connect } from '../client/connection.js';
import { ago, count, dollars } from '../client/format.js';
import { idOf, listOf } from '../client/lists.js';
import { printTable } from '../client/table.js';
import { err, out, printJson, type Style, withProgress } from '../client/terminal.js';
import { describeStatus, describeWait } from './waits.js';

interface Flags {
  status?: string[];
  agent?: string;
  query?: string;
  metadata?: string[];
  /** True for any reason. */
  attention?: string[] | true;
  sort: 'created' | 'updated';
  archived?: boolean;
  limit: number;
  json?: boolean;
}

type Listed = SessionResource & { diagnosis: Diagnosis };

const STYLES: Record<SessionResource['status'], Style | undefined> = {
  running: 'green',
  rescheduling: 'yellow',
  terminated: 'dim',
  idle: undefined,
};

export async function list(flags: Flags): Promise<void> {
  const { status, agent, metadata, attention, sort, archived, limit, json } = flags;
  const { client } = await connect({ start: 'again' });
  const query = {
    include: 'diagnosis',
    statuses: status,
    agent_id: agent && (await idOf(client, 'agent', agent)),
    query: flags.query,
    metadata,
    attention: attention === true ? ATTENTIONS : attention,
    order_by: sort === 'updated' ? 'updated_at' : undefined,
    include_archived: archived,
  };
  let isIndexing = false;
  const found = await withProgress('Listing sessions', () =>
    listOf<Listed>(client, '/v1/sessions', query, limit + 1, () => {
      isIndexing = true;
    }),
  );
  const sessions = found.slice(0, limit);
  if (json) printJson(sessions);
  else if (sessions.length > 0) print(sessions, sort);
  else
    err.line(
      status || agent || flags.query || metadata || attention
        ? 'No session matches.'
        : 'There is no session yet. Start one with `cuttle run "a task"`.',
    );
  if (isIndexing)
    err.line('The server is still indexing, so some sessions may be missing. Try again in a while.');
  if (found.length > limit)
    err.line(err.paint('dim', `Showing the newest ${count(limit, 'session')}. --limit shows more.`));
}

function styleOf({ status, diagnosis: { attention } }: Listed): Style | undefined {
  if (attention === 'failed') return 'red';
  return attention ? 'yellow' : STYLES[status];
}

function print(sessions: Listed[], sort: Flags['sort']): void {
  printTable<Listed>(
    [
      { title: 'id', text: ({ id }) => id },
      { title: 'title', text: ({ title }) => title ?? '', shrinks: true },
      { title: 'agent', text: ({ agent }) => agent.name, shrinks: true },
      {
        title: 'status',
        text: (session) => describeStatus(session, out.isTerminal ? session.diagnosis.attention : null),
        style: styleOf,
      },
      {
        title: 'waits for',
        text: ({ diagnosis }) => describeWait(diagnosis)?.what ?? '',
        style: ({ diagnosis }) => (diagnosis.waiting_on?.reason === 'answers' ? 'yellow' : 'dim'),
        shrinks: true,
      },
      { title: 'cost', text: ({ usage }) => (usage.list_cost ? dollars(usage.list_cost) : '') },
      {
        title: sort,
        text: ({ [`${sort}_at` as const]: time }) => (out.isTerminal ? ago(time) : time),
        style: () => 'dim',
      },
      // For a script, the status stays the API's own.
      ...(out.isTerminal
        ? []
        : [{ title: 'attention', text: ({ diagnosis }: Listed) => diagnosis.attention ?? '' }]),
    ],
    sessions,
  );
}
