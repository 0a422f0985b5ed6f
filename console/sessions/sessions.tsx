import './sessions.css';
import { Link, useNavigate, useSearch } from '@tanstack/react-router';
import { MessagesSquare, Plus, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { DiagnosedSession } from '../../src/wire/diagnosis.js';
import { ifVisible } from '../../src/wire/names.js';
import type { Page as ListPage } from '../../src/wire/paging.js';
import { api } from '../api/client.js';
import { useAccess } from '../api/queries.js';
import { AGENTS, useAll } from '../resources/kinds.js';
import { Button } from '../ui/button.js';
import { useKeys } from '../ui/keys.js';
import { Time } from '../ui/labels.js';
import { Page } from '../ui/page.js';
import { Empty } from '../ui/states.js';
import { type Column, PagedTable } from '../ui/table.js';
import { NewSession } from './new-session.js';
import { REASONS, REFRESH_MS, type SessionsSearch, sessionsSearch } from './search.js';
import { costOf, Status, whatItAwaits } from './status.js';
import { TextFilter } from './text-filter.js';

/** What `?new=` says in place of an agent's id. */
const ANY_AGENT = 'session';

const COLUMNS: Column<DiagnosedSession>[] = [
  {
    name: 'Session',
    is: ['grows'],
    cell: ({ id, title }) => (
      <Link to="/sessions/$id" params={{ id }}>
        {ifVisible(title) ?? <code>{id}</code>}
      </Link>
    ),
  },
  { name: 'Status', cell: (session) => <Status session={session} /> },
  {
    name: 'Waits for',
    is: ['optional'],
    cell: ({ diagnosis }) => (
      <span className="muted" title={diagnosis.last_error?.message}>
        {whatItAwaits(diagnosis)}
      </span>
    ),
  },
  {
    name: 'Agent',
    is: ['optional'],
    cell: ({ agent }) => <div className="truncate brief">{agent.name}</div>,
  },
  { name: 'Cost', is: ['numeric', 'optional'], cell: (session) => costOf(session) || '–' },
  { name: 'Updated', is: ['optional'], cell: ({ updated_at }) => <Time at={updated_at} /> },
];

export function Sessions(): ReactNode {
  const { new: newWith, ...filters }: SessionsSearch = useSearch({ from: '/shell/sessions' });
  const { status, agent, deployment, metadata, attention, sort } = filters;
  const [isIndexing, setIndexing] = useState(false);
  const isPair = /.=/.test(metadata ?? '');
  const navigate = useNavigate({ from: '/sessions' });
  const show = (changes: Partial<Record<keyof SessionsSearch, string>>): void =>
    void navigate({ search: (now: SessionsSearch) => sessionsSearch({ ...now, ...changes }), replace: true });
  const { canChange } = useAccess();
  const { data: agents = [] } = useAll(AGENTS.path);
  useKeys((key) => {
    if (key === 'n' && canChange) show({ new: agent ?? ANY_AGENT });
    return key === 'n';
  });

  const query = {
    include: 'diagnosis',
    limit: 50,
    statuses: status && [status],
    include_archived: status === 'terminated' || undefined,
    agent_id: agent,
    deployment_id: deployment,
    query: filters.query,
    metadata: isPair ? metadata : undefined,
    attention: attention && REASONS[attention],
    order_by: sort && 'updated_at',
  };
  const load = async (page: string | undefined): Promise<ListPage<DiagnosedSession>> => {
    const found = await api.get<ListPage<DiagnosedSession>>('/v1/sessions', { query: { ...query, page } });
    setIndexing(found.is_indexing ?? false);
    return found;
  };
  const start = canChange && (
    <Button kind="primary" icon={Plus} onClick={() => show({ new: agent ?? ANY_AGENT })}>
      New session
    </Button>
  );
  const isFiltered = Boolean(status ?? agent ?? deployment ?? filters.query ?? metadata ?? attention);
  return (
    <Page title="Sessions" actions={start}>
      <div className="stack">
        <div className="row">
          <TextFilter
            className="search-words"
            aria-label="Search"
            placeholder="Search titles and messages"
            maxLength={500}
            value={filters.query ?? ''}
            onChange={(words) => show({ query: words })}
          />
          <TextFilter
            aria-label="Metadata"
            placeholder="Metadata: key=value"
            value={metadata ?? ''}
            onChange={(pair) => show({ metadata: pair })}
          />
        </div>
        <div className="row">
          <select
            aria-label="Attention"
            value={attention ?? ''}
            onChange={({ target }) => show({ attention: target.value })}
          >
            <option value="">All sessions</option>
            <option value="any">Need a person, or failed</option>
            <option value="person">Need a person</option>
            <option value="failed">Last turn failed</option>
          </select>
          <select
            aria-label="Status"
            value={status ?? ''}
            onChange={({ target }) => show({ status: target.value })}
          >
            <option value="">Any status</option>
            <option value="running">Running</option>
            <option value="idle">Idle</option>
            <option value="rescheduling">Retrying</option>
            <option value="terminated">Archived or terminated</option>
          </select>
          <select
            className="brief"
            aria-label="Agent"
            value={agent ?? ''}
            onChange={({ target }) => show({ agent: target.value })}
          >
            <option value="">Any agent</option>
            {agent && !agents.some(({ id }) => id === agent) && <option>{agent}</option>}
            {agents.map(({ id, name }) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </select>
          <select
            aria-label="Order"
            value={sort ?? ''}
            onChange={({ target }) => show({ sort: target.value })}
          >
            <option value="">Newest first</option>
            <option value="updated">Last active first</option>
          </select>
          {deployment && (
            <Button icon={X} title={deployment} onClick={() => show({ deployment: '' })}>
              Of one deployment
            </Button>
          )}
        </div>
        {metadata && !isPair && (
          <p className="muted">To filter by metadata, write a key and its value, such as customer=acme.</p>
        )}
        {isIndexing && (
          <p className="muted" role="status">
            The server is still indexing, so some sessions may be missing.
          </p>
        )}
        <PagedTable
          keepsPlace
          label="Sessions"
          queryKey={['sessions', filters]}
          load={load}
          everyMs={REFRESH_MS}
          columns={COLUMNS}
          empty={
            <Empty icon={MessagesSquare} title={isFiltered ? 'No session matches' : 'No sessions yet'}>
              {isFiltered ? (
                <Link to="/sessions">Show them all</Link>
              ) : (
                <>
                  A session is an agent at work on a task. <Link to="/start">Start your first</Link>, or run{' '}
                  <code>cuttle run "a task"</code>.
                </>
              )}
            </Empty>
          }
        />
      </div>
      {newWith && canChange && (
        <NewSession agentId={newWith === ANY_AGENT ? undefined : newWith} onClose={() => show({ new: '' })} />
      )}
    </Page>
  );
}
