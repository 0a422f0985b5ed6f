import { type ReactNode, useMemo, useState } from 'react';
import {
  AGENT_STATES,
  costsByThread,
  describeAgents,
  type RunPhase,
  type RunProgress,
  type RunThread,
  threadsByPhase,
} from '../../src/session/state/workflow-progress.js';
import { cost } from '../format.js';
import { useThreadNames } from '../session/thread-names.js';
import { useTimeline } from '../timeline/use-timeline.js';
import { Button } from '../ui/button.js';
import { Listing } from '../ui/code.js';
import { Notice } from '../ui/states.js';
import { type Column, Table } from '../ui/table.js';
import { Tabs } from '../ui/tabs.js';
import { RunSummary, StateBadge } from './run-card.js';

const VIEWS = ['Phases', 'Script'] as const;
/** How many of a phase's threads are listed at first, and how many more each time that is asked for. */
const [FIRST_ROWS, MORE_ROWS] = [20, 200];
const SHOWN_REFUSALS = 5;

interface RunViewProps {
  sessionId: string;
  /** Of the log. */
  length: number;
  run: RunProgress;
  openThreads: string[];
  onToggleThread(id: string): void;
}

export function RunView(props: RunViewProps): ReactNode {
  const { run } = props;
  const [view, setView] = useState<(typeof VIEWS)[number]>(run.error?.line ? 'Script' : 'Phases');
  return (
    <section className="run-view stack" aria-label={`Run ${run.name}`}>
      <RunSummary run={run} />
      <Tabs label="Parts of the run" tabs={VIEWS} selected={view} onSelect={setView} />
      {view === 'Phases' ? (
        <Phases {...props} />
      ) : (
        <Listing text={run.script} language="javascript" faultyLine={run.error?.line} />
      )}
    </section>
  );
}

function Phases({ sessionId, length, run, openThreads, onToggleThread }: RunViewProps): ReactNode {
  const [wanted, setWanted] = useState('');
  const names = useThreadNames();
  const requests = useTimeline(sessionId, length).data?.requests;
  const costs = useMemo(() => costsByThread(requests ?? []), [requests]);
  const columns: Column<RunThread>[] = [
    {
      name: 'Thread',
      is: ['grows'],
      cell: ({ id, label, error }) => (
        <>
          <button type="button" aria-pressed={openThreads.includes(id)} onClick={() => onToggleThread(id)}>
            {names.get(id) ?? label}
          </button>
          {error && <small className="muted">{error}</small>}
        </>
      ),
    },
    { name: 'State', cell: ({ state }) => <StateBadge state={state} /> },
    {
      name: 'Cost',
      is: ['numeric'],
      cell({ id }) {
        const cents = costs.get(id);
        return typeof cents === 'number' && cost(cents);
      },
    },
  ];
  return (
    <>
      {[...new Set(run.refusals)].slice(0, SHOWN_REFUSALS).map((reason) => (
        <Notice key={reason} tone="warn">
          {reason}
        </Notice>
      ))}
      {run.threads.length > FIRST_ROWS && (
        <select
          aria-label="State of the threads"
          value={wanted}
          onChange={({ target }) => setWanted(target.value)}
        >
          <option value="">All threads</option>
          {AGENT_STATES.map((state) => (
            <option key={state} value={state}>
              Only {state}
            </option>
          ))}
        </select>
      )}
      {threadsByPhase(run).map((group) => (
        <Phase key={group.phase?.id ?? ''} {...group} wanted={wanted} columns={columns} />
      ))}
    </>
  );
}

interface PhaseProps {
  phase?: RunPhase;
  threads: RunThread[];
  /** The state of the threads to list, or empty for all. */
  wanted: string;
  columns: Column<RunThread>[];
}

function Phase({ phase, threads, wanted, columns }: PhaseProps): ReactNode {
  const [most, setMost] = useState(FIRST_ROWS);
  const name = phase?.name ?? 'No phase';
  const rows = threads.filter(({ state }) => wanted === '' || state === wanted);
  return (
    <div className="phase stack">
      <div className="row">
        <h3>{name}</h3>
        <span className="muted">
          {[phase?.state, describeAgents({ threads })].filter(Boolean).join(' · ')}
        </span>
      </div>
      {phase?.description && <p className="muted">{phase.description}</p>}
      <Table label={`Threads of ${name}`} columns={columns} rows={rows.slice(0, most)} empty={null} />
      {rows.length > most && (
        <Button kind="quiet" onClick={() => setMost(most + MORE_ROWS)}>
          Show more
        </Button>
      )}
    </div>
  );
}
