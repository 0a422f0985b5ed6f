import './terminal.css';
import { useQuery } from '@tanstack/react-query';
import { SquareTerminal } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { HandResource } from '../../src/wire/hands.js';
import type { Page } from '../../src/wire/paging.js';
import { api } from '../api/client.js';
import { useAccess } from '../api/queries.js';
import { Button } from '../ui/button.js';
import { PastVisits } from './past-visits.js';
import { Shell } from './shell.js';

export interface TerminalProps {
  sessionId: string;
  isArchived: boolean;
}

export function Terminal({ sessionId, isArchived }: TerminalProps): ReactNode {
  const { canChange } = useAccess();
  const [hand, setHand] = useState<string>();
  const hands = useQuery({
    queryKey: ['terminal-hands', sessionId],
    queryFn: async () => (await api.get<Page<HandResource>>(`/v1/sessions/${sessionId}/hands`)).data,
  });
  if (hand !== undefined)
    return <Shell sessionId={sessionId} hand={hand} onClose={() => setHand(undefined)} />;
  const refusal = isArchived
    ? 'This session is archived, so it has no sandbox. Fork it, and open a terminal in the fork.'
    : !canChange && 'This session is read-only for you, so you cannot open a terminal.';
  return (
    <div className="page">
      <div className="stack">
        <p className="muted">
          {refusal ||
            "A terminal is a shell on the agent's own machine. What it shows is recorded, your changes are saved, and the agent is told that a person was there."}
        </p>
        <div className="row">
          {!refusal &&
            hands.data?.map(({ name }, index) => (
              <Button
                key={name}
                kind={index === 0 ? 'primary' : undefined}
                icon={SquareTerminal}
                onClick={() => setHand(name)}
              >
                {index === 0 ? 'Open a terminal' : `Open one on ${name}`}
              </Button>
            ))}
        </div>
      </div>
      <PastVisits sessionId={sessionId} />
    </div>
  );
}
