import { LoaderCircle, Workflow, X } from 'lucide-react';
import { type ReactNode, use } from 'react';
import type { RunProgress } from '../../src/session/state/workflow-progress.js';
import { IconButton } from '../ui/button.js';
import { Runs } from '../workflows/runs.js';
import { type ShownThread, useThreadNames } from './thread-names.js';

interface ColumnsProps {
  /** The primary one comes first. Those of workflow runs are not among them, and are opened from their run. */
  threads: ShownThread[];
  /** The ids of the others that are shown beside it. */
  open: string[];
  onToggle(id: string): void;
  /** The id of the run that is shown beside it. */
  openRun: string | undefined;
  onToggleRun(id: string): void;
  showRun(run: RunProgress): ReactNode;
  children(thread: ShownThread, name: string): ReactNode;
}

/** Where the columns do not all fit, the one that is opened may be off the screen. */
function reveal(column: HTMLElement | null): void {
  column?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
}

/** A session's threads, and one of its runs, side by side. */
export function ThreadColumns(props: ColumnsProps): ReactNode {
  const { threads, open, onToggle, openRun, onToggleRun, showRun, children } = props;
  const names = useThreadNames();
  const runs = use(Runs);
  const nameOf = ({ id }: ShownThread): string => names.get(id) ?? id;
  const [primary, ...others] = threads;
  const run = runs.find(({ id }) => id === openRun);
  const beside = [...others, ...runs.flatMap((each) => each.threads)].filter(({ id }) => open.includes(id));
  const spinner = <LoaderCircle className="spin" aria-label="Running" />;
  return (
    <>
      {others.length + runs.length > 0 && (
        <fieldset className="row chips" aria-label="Threads">
          <span className="muted">Threads</span>
          {others.map((thread) => (
            <button
              key={thread.id}
              type="button"
              aria-pressed={open.includes(thread.id)}
              onClick={() => onToggle(thread.id)}
            >
              {thread.state === 'running' && spinner}
              <span className="truncate">{nameOf(thread)}</span>
            </button>
          ))}
          {runs.map(({ id, name, state }) => (
            <button key={id} type="button" aria-pressed={id === openRun} onClick={() => onToggleRun(id)}>
              {state === 'running' ? spinner : <Workflow />}
              <span className="truncate">{name}</span>
            </button>
          ))}
        </fieldset>
      )}
      <div className="columns">
        {primary && (
          <div>
            {(run || beside.length > 0) && <Header name={nameOf(primary)} state={primary.state} />}
            {children(primary, nameOf(primary))}
          </div>
        )}
        {run && (
          <div key={run.id} ref={reveal}>
            <Header name={run.name} state={run.state} onHide={() => onToggleRun(run.id)} />
            {showRun(run)}
          </div>
        )}
        {beside.map((thread) => (
          <div key={thread.id} ref={reveal}>
            <Header name={nameOf(thread)} state={thread.state} onHide={() => onToggle(thread.id)} />
            {children(thread, nameOf(thread))}
          </div>
        ))}
      </div>
    </>
  );
}

function Header({ name, state, onHide }: { name: string; state: string; onHide?(): void }): ReactNode {
  return (
    <header>
      <h2 className="truncate">{name}</h2>
      <span className="muted">{state}</span>
      {onHide && <IconButton icon={X} label={`Hide ${name}`} onClick={onHide} />}
    </header>
  );
}
