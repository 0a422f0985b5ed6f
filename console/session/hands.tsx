import { Link } from '@tanstack/react-router';
import { Plus } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { DREAM_KEY } from '../../src/wire/dream-facts.js';
import type { HandResource } from '../../src/wire/hands.js';
import type { SessionResource } from '../../src/wire/sessions.js';
import { api } from '../api/client.js';
import { useAccess } from '../api/queries.js';
import { Chooser } from '../pickers/chooser.js';
import { type RepositoryParams, RepositoryPicker } from '../pickers/repositories.js';
import { ENVIRONMENTS, useAll, useNameOf } from '../resources/kinds.js';
import { Button } from '../ui/button.js';
import { Action, FormDialog } from '../ui/dialog.js';
import { Field, textOf } from '../ui/form.js';
import { Section } from '../ui/page.js';
import { Loaded } from '../ui/states.js';
import { PagedTable } from '../ui/table.js';

export function Hands({ session }: { session: SessionResource }): ReactNode {
  const path = `/v1/sessions/${session.id}/hands`;
  const [isAdding, setAdding] = useState(false);
  const environmentName = useNameOf(ENVIRONMENTS);
  const add = useAccess().canChange && !session.archived_at && (
    <Button icon={Plus} onClick={() => setAdding(true)}>
      Add a hand
    </Button>
  );
  return (
    <Section title="Hands" actions={add}>
      <PagedTable<HandResource>
        label="Hands"
        queryKey={['session', session.id, 'hand table']}
        load={() => api.get(path)}
        empty={null}
        columns={[
          { name: 'Name', cell: ({ name }) => <code>{name}</code> },
          {
            name: 'Environment',
            is: ['grows'],
            cell: ({ environment_id: id }) =>
              DREAM_KEY in session.metadata && id === session.environment_id ? (
                'Made for the dream'
              ) : (
                <Link to="/environments/$id" params={{ id }}>
                  {environmentName(id)}
                </Link>
              ),
          },
          {
            name: 'Repositories',
            is: ['grows', 'optional'],
            cell: ({ resources }) => resources.map(({ url }) => url).join(', '),
          },
          {
            name: 'Remove',
            is: ['actions'],
            cell: ({ name }) =>
              name !== 'main' && (
                <Action
                  label="Remove"
                  kind="quiet"
                  isDangerous
                  title={`Remove the hand ${name}?`}
                  onSubmit={() => api.delete(`${path}/${name}`)}
                >
                  <p>Its files are erased for good, unless another session holds it too.</p>
                </Action>
              ),
          },
        ]}
      />
      {isAdding && <NewHand path={path} onClose={() => setAdding(false)} />}
    </Section>
  );
}

function NewHand({ path, onClose }: { path: string; onClose(): void }): ReactNode {
  const environments = useAll(ENVIRONMENTS.path);
  const [resources, setResources] = useState<RepositoryParams[]>([]);
  const add = (form: FormData): Promise<unknown> =>
    api.post(path, {
      body: { name: textOf(form, 'name').trim(), environment_id: textOf(form, 'environment'), resources },
    });
  return (
    <FormDialog title="Add a hand" submit="Add" onSubmit={add} onClose={onClose}>
      <Field
        label="Name"
        hint="A hand is another place for the agent to work. The agent calls it by this name."
      >
        <input name="name" required autoComplete="off" />
      </Field>
      <Loaded query={environments}>{(choices) => <Chooser label="Environment" choices={choices} />}</Loaded>
      <RepositoryPicker value={resources} onChange={setResources} />
    </FormDialog>
  );
}
