import { CircleAlert, Info, LoaderCircle, type LucideIcon, TriangleAlert } from 'lucide-react';
import { createContext, type ReactNode, use, useState } from 'react';
import { messageOf, statusOf } from '../api/client.js';
import { Button } from './button.js';

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  /** What would be here, and how it comes to be. */
  children?: ReactNode;
  action?: ReactNode;
}

export function Empty({ icon: Icon, title, children, action }: EmptyProps): ReactNode {
  return (
    <div className="state empty">
      <Icon />
      <strong>{title}</strong>
      {children && <div>{children}</div>}
      {action}
    </div>
  );
}

export function Loading(): ReactNode {
  return (
    <div className="state loading" role="status">
      <LoaderCircle className="spin" />
      Loading
    </div>
  );
}

const FAILURES: Record<number, string> = { 403: 'Not allowed', 404: 'Not found' };

export function Failure({ error, retry }: { error: unknown; retry: () => unknown }): ReactNode {
  const lasting = FAILURES[statusOf(error) ?? 0];
  return (
    <div className="state" role="alert">
      <CircleAlert />
      <strong>{lasting ?? 'This could not be loaded'}</strong>
      <div>{messageOf(error)}</div>
      {!lasting && <Button onClick={retry}>Try again</Button>}
    </div>
  );
}

const ICONS = { info: Info, warn: TriangleAlert, bad: CircleAlert };

export function Notice({
  tone = 'info',
  children,
}: {
  tone?: keyof typeof ICONS;
  children: ReactNode;
}): ReactNode {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`}>
      <Icon />
      <div>{children}</div>
    </div>
  );
}

/** Names what makes the server refuse the actions inside it for the time being, if anything does. */
export const Obstacle = createContext<string | undefined>(undefined);

/** Why an action failed, if it did. A refusal goes when the obstacle does. */
export function Problem({ error }: { error: unknown }): ReactNode {
  const obstacle = use(Obstacle);
  const [known, setKnown] = useState(obstacle);
  const [outdated, setOutdated] = useState<unknown>();
  if (known !== obstacle) {
    setKnown(obstacle);
    if (known !== undefined && statusOf(error) === 400) setOutdated(error);
  }
  if (!error || error === outdated) return null;
  return (
    <div role="alert">
      <Notice tone="bad">{messageOf(error)}</Notice>
    </div>
  );
}

interface LoadedProps<Data> {
  query: { data: Data | undefined; error: unknown; refetch(): unknown };
  children(data: Data): ReactNode;
}

/** A query's data, or why there is none yet. What was loaded stays through a later failure, unless it is gone. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>): ReactNode {
  if (query.data !== undefined && statusOf(query.error) !== 404) return children(query.data);
  return query.error ? <Failure error={query.error} retry={() => query.refetch()} /> : <Loading />;
}
