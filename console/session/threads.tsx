import { LoaderCircle, X } from 'lucide-react';
import type { ReactNode } from 'react';
import type { ThreadResource } from '../../src/wire/sessions.js';
import { IconButton } from '../ui/button.js';
import { useThreadNames } from './thread-names.js';

interface ColumnsProps {
  /** The primary one comes first. */
  threads: ThreadResource[];
  /** The ids of the others that are shown beside it. */
  open: string[];
  onToggle(id: string): void;
  children(thread: ThreadResource, name: string): ReactNode;
}

/** Where the columns do not all fit, the one that is opened may be off the screen. */
function reveal(column: HTMLElement | null): void {
  column?.scrollIntoView({ block: 'nearest', inline: 'nearest' });
}

/** A session's threads, side by side. */
export function ThreadColumns({ threads, open, onToggle, children }: ColumnsProps): ReactNode {
  const names = useThreadNames();
  const nameOf = ({ id }: ThreadResource): string => names.get(id) ?? id;
  const shown = threads.filter(({ id }, index) => index === 0 || open.includes(id));
  const spinner = <LoaderCircle className="spin" aria-label="Running" />;
  return (
    <>
      {threads.length > 1 && (
        <fieldset className="row chips" aria-label="Threads">
          <span className="muted">Threads</span>
          {threads.slice(1).map((thread) => (
            <button
              key={thread.id}
              type="button"
              aria-pressed={open.includes(thread.id)}
              onClick={() => onToggle(thread.id)}
            >
              {thread.status === 'running' && spinner}
              <span className="truncate">{nameOf(thread)}</span>
            </button>
          ))}
        </fieldset>
      )}
      <div className="columns">
        {shown.map((thread, index) => (
          <div key={thread.id} ref={index > 0 ? reveal : undefined}>
            {shown.length > 1 && (
              <header>
                <h2 className="truncate">{nameOf(thread)}</h2>
                <span className="muted">{thread.status}</span>
                {index > 0 && (
                  <IconButton icon={X} label={`Hide ${nameOf(thread)}`} onClick={() => onToggle(thread.id)} />
                )}
              </header>
            )}
            {children(thread, nameOf(thread))}
          </div>
        ))}
      </div>
    </>
  );
}
