import { useQuery } from '@tanstack/react-query';
import { useParams } from '@tanstack/react-router';
import { Square } from 'lucide-react';
import type { ReactNode } from 'react';
import { hasEnded, inputsOf } from '../../src/wire/dream-facts.js';
import type { Dream } from '../../src/wire/dreams.js';
import { promptTokens } from '../../src/wire/tokens.js';
import { api } from '../api/client.js';
import { count } from '../format.js';
import { Archive } from '../resources/actions.js';
import { listed, Named, SessionLink } from '../resources/cells.js';
import { DREAMS, LIVE_MS, pathOf, STORES } from '../resources/kinds.js';
import { LoadedPage, None } from '../resources/pages.js';
import { Action } from '../ui/dialog.js';
import { Id, Time } from '../ui/labels.js';
import { Facts, Page, Section } from '../ui/page.js';
import { Notice } from '../ui/states.js';
import { DreamChanges } from './dream-changes.js';
import { DreamStatus } from './dreams.js';

const BACK = { to: DREAMS.page, name: 'Dreams' };

function factsOf(dream: Dream): Record<string, ReactNode> {
  const { id, outputs, session_id, usage, ended_at } = dream;
  const { storeId, sessionIds } = inputsOf(dream);
  const read = promptTokens(usage);
  return {
    Id: <Id id={id} />,
    Input: <Named kind={STORES} id={storeId} />,
    Output: outputs[0] && <Named kind={STORES} id={outputs[0].memory_store_id} />,
    'Its session': session_id && <SessionLink id={session_id} />,
    Reads: (
      <details>
        <summary>{sessionIds.length === 1 ? '1 session' : `${sessionIds.length} sessions`}</summary>
        {listed(sessionIds.map((each) => <SessionLink key={each} id={each} />))}
      </details>
    ),
    Model: dream.model.id,
    Instructions: dream.instructions,
    Tokens: `${count(read)} in, ${count(usage.output_tokens)} out`,
    Created: <Time at={dream.created_at} />,
    Ended: ended_at && <Time at={ended_at} />,
  };
}

function actionsOf(dream: Dream, path: string): ReactNode {
  if (hasEnded(dream)) {
    return (
      !dream.archived_at && (
        <Archive path={path} name="this dream">
          It leaves the list of dreams. Its memory stores stay.
        </Archive>
      )
    );
  }
  return (
    <Action
      label="Stop"
      title="Stop this dream?"
      icon={Square}
      isDangerous
      onSubmit={() => api.post(`${path}/cancel`)}
    >
      <p>What it has written so far stays. It cannot go on later.</p>
    </Action>
  );
}

export function DreamPage(): ReactNode {
  const path = pathOf(DREAMS, useParams({ strict: false }).id ?? '');
  const query = useQuery({
    queryKey: ['resource', path],
    queryFn: () => api.get<Dream>(path),
    refetchInterval: ({ state }) => (state.data && !hasEnded(state.data) ? LIVE_MS : false),
  });
  return (
    <LoadedPage query={query} title="Dream" back={BACK}>
      {(dream) => (
        <Page
          key={dream.id}
          title="Dream"
          back={BACK}
          badges={<DreamStatus dream={dream} />}
          actions={actionsOf(dream, path)}
        >
          {dream.error && <Notice tone="bad">{dream.error.message}</Notice>}
          <Facts facts={factsOf(dream)} />
          <Section title="What it changed">
            {dream.outputs[0] && dream.session_id ? (
              <DreamChanges
                storeId={dream.outputs[0].memory_store_id}
                sessionId={dream.session_id}
                isFinal={hasEnded(dream)}
              />
            ) : (
              <None>{hasEnded(dream) ? 'It ended before it wrote anything.' : 'It is getting ready.'}</None>
            )}
          </Section>
        </Page>
      )}
    </LoadedPage>
  );
}
