import type { Diagnosis } from '../../wire/diagnosis.js';
import type { SessionResource } from '../../wire/sessions.js';
import { connect } from '../client/connection.js';
import { ago, count, dollars } from '../client/format.js';
import { idOf, listOf } from '../client/lists.js';
import { printTable } from '../client/table.js';
import { err, out, printJson, type Style, withProgress } from '../client/terminal.js';
import { describeWait } from './waits.js';

interface Flags {
  status?: string[];
  agent?: string;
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

export async function list({ status, agent, archived, limit, json }: Flags): Promise<void> {
  const { client } = await connect({ start: 'again' });
  const query = {
    include: 'diagnosis',
    statuses: status,
    agent_id: agent && (await idOf(client, 'agent', agent)),
    include_archived: archived,
  };
  const found = await withProgress('Listing sessions', () =>
    listOf<Listed>(client, '/v1/sessions', query, limit + 1),
  );
  const sessions = found.slice(0, limit);
  if (json) printJson(sessions);
  else if (sessions.length > 0) print(sessions);
  else
    err.line(
      status || agent
        ? 'No session matches.'
        : 'There is no session yet. Start one with `cuttle run "a task"`.',
    );
  if (found.length > limit)
    err.line(err.paint('dim', `Showing the newest ${count(limit, 'session')}. --limit shows more.`));
}

function print(sessions: Listed[]): void {
  printTable<Listed>(
    [
      { title: 'id', text: ({ id }) => id },
      { title: 'title', text: ({ title }) => title ?? '', shrinks: true },
      { title: 'agent', text: ({ agent }) => agent.name, shrinks: true },
      {
        title: 'status',
        text: ({ status, archived_at }) => (archived_at ? 'archived' : status),
        style: ({ status }) => STYLES[status],
      },
      {
        title: 'waits for',
        text: ({ diagnosis }) => describeWait(diagnosis)?.what ?? '',
        style: ({ diagnosis }) => (diagnosis.waiting_on?.reason === 'answers' ? 'yellow' : 'dim'),
        shrinks: true,
      },
      { title: 'cost', text: ({ usage }) => (usage.list_cost ? dollars(usage.list_cost) : '') },
      {
        title: 'created',
        text: ({ created_at }) => (out.isTerminal ? ago(created_at) : created_at),
        style: () => 'dim',
      },
    ],
    sessions,
  );
}
