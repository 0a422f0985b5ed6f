import { keepPreviousData, useQuery } from '@tanstack/react-query';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import { readLog } from '../api/log.js';
import { Inspector } from '../inspector/inspector.js';
import { IconButton } from '../ui/button.js';
import { Failure } from '../ui/states.js';

interface SelectedProps {
  sessionId: string;
  position: number;
  length: number;
  onSelect(position: number | undefined): void;
}

/** The panel for the event that the address names. */
export function Selected({ sessionId, position, length, onSelect }: SelectedProps): ReactNode {
  const onClose = (): void => onSelect(undefined);
  const { data, error, refetch } = useQuery({
    // An event that is not there yet is read again when the log reaches it.
    queryKey: ['event', sessionId, position, position < length],
    async queryFn() {
      const [event] = (await readLog(sessionId, { from: position, limit: 1 })).data;
      if (!event) throw new Error(`This session has no event ${position.toLocaleString()}.`);
      return event;
    },
    placeholderData: keepPreviousData,
    staleTime: 'static',
    retry: false,
  });
  if (data)
    return (
      <Inspector sessionId={sessionId} event={data} length={length} onSelect={onSelect} onClose={onClose} />
    );
  if (!error) return null;
  return (
    <aside className="inspector" aria-label="Selected event">
      <header>
        <h2>Event {position.toLocaleString()}</h2>
        <IconButton icon={X} label="Close the event" onClick={onClose} />
      </header>
      <Failure error={error} retry={() => refetch()} />
    </aside>
  );
}
