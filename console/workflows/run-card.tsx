import './workflows.css';
import { Link } from '@tanstack/react-router';
import { LoaderCircle, Workflow } from 'lucide-react';
import type { ReactNode } from 'react';
import {
  type AgentState,
  currentPhase,
  describeAgents,
  type RunProgress,
} from '../../src/session/state/workflow-progress.js';
import type { SessionSearch } from '../session/search.js';
import { Code } from '../ui/code.js';
import { Badge, type Tone } from '../ui/labels.js';
import { Notice } from '../ui/states.js';
import { useRun } from './runs.js';

type State = AgentState | RunProgress['state'];

const TONES: Partial<Record<State, Tone>> = {
  running: 'info',
  waiting: 'warn',
  paused: 'warn',
  done: 'good',
  completed: 'good',
  failed: 'bad',
};

export function StateBadge({ state }: { state: State }): ReactNode {
  return (
    <Badge tone={TONES[state]}>
      {state === 'running' && <LoaderCircle className="spin" />} {state}
    </Badge>
  );
}

/** A run, at the place in the transcript where it began. */
export function RunCard({ id, name }: { id: string; name: string }): ReactNode {
  const run = useRun(id);
  return (
    <fieldset className="card run-card stack" aria-label={`Workflow ${name}`}>
      <div className="row">
        <Workflow />
        <strong>{name}</strong>
        {run && <StateBadge state={run.state} />}
        <Link from="/sessions/$id" to="." search={(now: SessionSearch) => ({ ...now, run: id })}>
          Open the run
        </Link>
      </div>
      {run && <RunSummary run={run} />}
      {run?.returned !== undefined && <Code text={run.returned} language="json" foldAt={4} />}
    </fieldset>
  );
}

export function RunSummary({ run }: { run: RunProgress }): ReactNode {
  const phase = currentPhase(run);
  return (
    <>
      {run.description && <p>{run.description}</p>}
      <p className="muted">
        {phase && (
          <>
            Phase: <bdi>{phase.name}</bdi> ·{' '}
          </>
        )}
        {describeAgents(run)}
      </p>
      {run.error && <Notice tone={run.state === 'stopped' ? 'info' : 'bad'}>{run.error.message}</Notice>}
    </>
  );
}
