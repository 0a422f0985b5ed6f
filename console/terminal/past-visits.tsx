import { useQuery } from '@tanstack/react-query';
import type { Terminal } from '@xterm/xterm';
import { type ReactNode, useCallback, useState } from 'react';
import type { LoggedEvent } from '../../src/session/events.js';
import {
  describeEnding,
  describeVisit,
  type PastVisit,
  recordingIn,
  recordingQuery,
  VISIT_BOUNDS,
  visitsIn,
} from '../../src/session/visit-history.js';
import { readLog } from '../api/log.js';
import { By } from '../audit/authorship.js';
import { Button } from '../ui/button.js';
import { Time } from '../ui/labels.js';
import { Section } from '../ui/page.js';
import { Loaded } from '../ui/states.js';
import { Screen } from './screen.js';

const LATEST_RECORDS = 200;
/** The end of a visit is logged a moment after its terminal has closed. */
const WHILE_OPEN_MS = 2000;

export function PastVisits({ sessionId }: { sessionId: string }): ReactNode {
  const [shown, setShown] = useState<string>();
  const query = useQuery({
    queryKey: ['visits', sessionId],
    queryFn: async () =>
      visitsIn(
        (await readLog(sessionId, { types: VISIT_BOUNDS, order: 'desc', limit: LATEST_RECORDS })).data,
      ),
    refetchInterval: ({ state }) => Boolean(state.data?.[0] && !state.data[0].closed) && WHILE_OPEN_MS,
  });
  return (
    <Section title="Recordings">
      <Loaded query={query}>
        {(visits) =>
          visits.length === 0 ? (
            <p className="muted">Nobody has been in this session's sandboxes.</p>
          ) : (
            <ul className="visits">
              {visits.map((visit) => {
                const { visit_id: id, actor, hand, processed_at } = visit.opened;
                return (
                  <li key={id}>
                    <div className="row">
                      <Button
                        aria-expanded={id === shown}
                        onClick={() => setShown(id === shown ? undefined : id)}
                      >
                        {id === shown ? 'Hide' : 'Show'}
                      </Button>
                      <code className="truncate">{describeVisit(visit)}</code>
                      <span className="muted">
                        <Time at={processed_at} />
                        <By actor={actor} /> · hand {hand} · {describeEnding(visit)}
                      </span>
                    </div>
                    {id === shown && <Recording sessionId={sessionId} visit={visit} />}
                  </li>
                );
              })}
            </ul>
          )
        }
      </Loaded>
    </Section>
  );
}

function Recording({ sessionId, visit }: { sessionId: string; visit: PastVisit }): ReactNode {
  const query = useQuery({
    queryKey: ['recording', sessionId, visit.opened.id, visit.closed?.id],
    async queryFn() {
      const events: LoggedEvent[] = [];
      for (let slice = recordingQuery(visit); ; ) {
        const { data, next_page } = await readLog(sessionId, slice);
        events.push(...data);
        const last = data.at(-1);
        if (!next_page || !last) return recordingIn(events, visit);
        slice = { ...slice, from: last.position + 1 };
      }
    },
  });
  const { data: text = '' } = query;
  const hadTerminal = visit.opened.terminal !== undefined;
  const replay = useCallback(
    (terminal: Terminal): undefined => {
      terminal.options = { disableStdin: true, convertEol: !hadTerminal };
      terminal.attachCustomKeyEventHandler(() => false);
      terminal.write(text);
    },
    [text, hadTerminal],
  );
  return (
    <Loaded query={query}>
      {() => (text ? <Screen onOpen={replay} /> : <p className="muted">It showed nothing.</p>)}
    </Loaded>
  );
}
