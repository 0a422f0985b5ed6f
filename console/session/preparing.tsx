import { type ReactNode, useSyncExternalStore } from 'react';
import type { HandPreparation } from '../../src/wire/diagnosis.js';
import { duration } from '../format.js';
import { visible } from '../ui/code.js';

/** What is being done to get the session's sandboxes ready, and for how long so far. */
export function Preparing({ hands }: { hands: HandPreparation[] }): ReactNode {
  return hands.map(({ hand, description, since }) => (
    <p key={hand} className="preparing">
      <span role="status">
        {hand !== 'main' && `${hand}: `}
        {visible(description)}
      </span>{' '}
      <Elapsed since={since} />
    </p>
  ));
}

function everySecond(tick: () => void): () => void {
  const timer = setInterval(tick, 1000);
  return () => clearInterval(timer);
}

export function Elapsed({ since }: { since: string }): ReactNode {
  const seconds = useSyncExternalStore(everySecond, () =>
    Math.max(Math.floor((Date.now() - Date.parse(since)) / 1000), 1),
  );
  return (
    <span className="muted" role="timer">
      {seconds < 60 ? `${seconds} s` : duration(seconds * 1000)}
    </span>
  );
}
