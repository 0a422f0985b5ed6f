import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { isCall, type LoggedEvent } from '../../src/session/events.js';
import type { CallStart } from '../../src/wire/inspection.js';
import { api } from '../api/client.js';
import { LIVE_MS } from '../resources/kinds.js';
import { Button } from '../ui/button.js';
import { Notice } from '../ui/states.js';

/** Which moment stands for a call. */
export const CALL_MOMENTS: Record<CallStart['status'], string> = {
  started: 'before this call ran',
  never_started: 'before the result of this call, which Cuttle did not run',
  waiting: 'as of the latest event, since Cuttle has not started this call',
};

/** It has no data for an event that is not a call. */
export function useCallStart(events: string, event: LoggedEvent): UseQueryResult<CallStart> {
  return useQuery({
    queryKey: ['call_start', events, event.id],
    queryFn: ({ signal }) => api.get<CallStart>(`${events}/${event.id}/call_start`, { signal }),
    enabled: isCall(event),
    refetchInterval: ({ state }) => state.data?.result_position === null && LIVE_MS,
  });
}

interface BeforeCallProps {
  start: CallStart;
  onSelect(position: number): void;
}

/** A transcript shows a call and its result as one, but the files differ between the two. */
export function BeforeCall({ start: { status, result_position }, onSelect }: BeforeCallProps): ReactNode {
  return (
    <Notice>
      <div className="bar">
        <span>The files {CALL_MOMENTS[status]}.</span>
        {result_position !== null && (
          <Button onClick={() => onSelect(result_position)}>Go to its result</Button>
        )}
      </div>
    </Notice>
  );
}
