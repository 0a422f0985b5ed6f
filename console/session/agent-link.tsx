import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { DREAM_KEY } from '../../src/wire/dream-facts.js';
import type { SessionResource } from '../../src/wire/sessions.js';

/** A dream's agent has no page, so its link leads to the dream. */
export function AgentLink({
  session,
  children,
}: {
  session: SessionResource;
  children: ReactNode;
}): ReactNode {
  const dream = session.metadata[DREAM_KEY];
  return (
    <Link to={dream ? '/memory/dreams/$id' : '/agents/$id'} params={{ id: dream || session.agent.id }}>
      {children}
    </Link>
  );
}
