import { Link } from '@tanstack/react-router';
import { Plug, Server, Unplug } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Environment } from '../../src/wire/environments.js';
import type { WorkerResource, WorkStats } from '../../src/wire/work.js';
import { api } from '../api/client.js';
import { useAccess } from '../api/queries.js';
import { Delete, Reveal } from '../resources/actions.js';
import { actionsColumn } from '../resources/cells.js';
import { Create } from '../resources/editing.js';
import { Input, NameFields, namesOf } from '../resources/fields.js';
import { ENVIRONMENTS, LIVE_MS, nameOf, paged, pathOf, useAll, useResource } from '../resources/kinds.js';
import { Code } from '../ui/code.js';
import { textOf } from '../ui/form.js';
import { Badge, Time } from '../ui/labels.js';
import { Page, Section } from '../ui/page.js';
import { Empty, Loaded, Notice } from '../ui/states.js';
import { type Column, PagedTable } from '../ui/table.js';

const COLUMNS: Column<WorkerResource>[] = [
  { name: 'Name', is: ['grows'], cell: ({ name }) => name },
  {
    name: 'Status',
    cell: ({ connected }) =>
      connected ? <Badge tone="good">Connected</Badge> : <Badge tone="warn">Away</Badge>,
  },
  {
    name: 'Offers',
    is: ['optional'],
    cell: ({ tools }) => (tools ? `MCP tools: ${tools.length}` : 'Sandboxes'),
  },
  { name: 'Hands', is: ['numeric', 'optional'], cell: ({ hand_ids }) => hand_ids.length },
  { name: 'Joined', is: ['optional'], cell: ({ joined_at }) => <Time at={joined_at} /> },
];

function Command({ secret }: { secret: string }): ReactNode {
  const lines = [
    'node scripts/setup.mjs',
    `export CUTTLE_URL='${location.origin}'`,
    `export CUTTLE_ENVIRONMENT_KEY='${secret}'`,
    'node dist/cli.js worker',
  ];
  return (
    <>
      <Code text={lines.join('\n')} language="sh" />
      <p className="muted">
        Run it in a clone of Cuttle’s repository. The first line installs what is missing, and builds Cuttle.
        Where Cuttle is installed, leave that out and end with <code>cuttle worker</code>.
      </p>
    </>
  );
}

function Connect({ path }: { path: string }): ReactNode {
  const reveal = async (form: FormData): Promise<ReactNode> => {
    const { key } = await api.post<{ key: string }>(`${path}/keys`, { body: { name: textOf(form, 'name') } });
    return (
      <>
        <p>Run this on the machine that is to do the work:</p>
        <Command secret={key} />
      </>
    );
  };
  return (
    <Reveal
      label="Connect a worker"
      title="Connect a worker"
      submit="Create the key"
      icon={Plug}
      reveal={reveal}
    >
      <Input
        label="Name of its key"
        name="name"
        placeholder="laptop"
        required
        hint="The key opens only this environment's work and sessions."
      />
    </Reveal>
  );
}

function Waiting({ path }: { path: string }): ReactNode {
  const { data } = useResource<WorkStats>(`${path}/work/stats`, LIVE_MS);
  if (!data?.depth || !data.oldest_queued_at) return null;
  return (
    <Notice tone="warn">
      {data.depth === 1 ? '1 session waits' : `${data.depth} sessions wait`} for a worker. The first was
      queued <Time at={data.oldest_queued_at} />.
    </Notice>
  );
}

export function WorkersOf({
  environment,
  title,
  link,
}: {
  environment: Environment;
  title: string;
  link?: ReactNode;
}): ReactNode {
  const { isAdmin } = useAccess();
  const path = pathOf(ENVIRONMENTS, environment.id);
  const remove = actionsColumn(({ id, name }: WorkerResource) => (
    <Delete label="Remove" icon={Unplug} path={`${path}/workers/${id}`} name={name}>
      Its hands start empty on another worker, and their files are lost.
    </Delete>
  ));
  const actions = (
    <>
      {link}
      {isAdmin && !environment.archived_at && <Connect path={path} />}
    </>
  );
  return (
    <Section title={title} actions={actions}>
      <Waiting path={path} />
      <PagedTable
        {...paged<WorkerResource>(`${path}/workers`, { limit: undefined })}
        everyMs={LIVE_MS}
        label={`Workers of ${environment.name}`}
        columns={isAdmin ? [...COLUMNS, remove] : COLUMNS}
        empty={
          <div className="card stack">
            <p className="muted">
              No worker has joined. {isAdmin ? '“Connect a worker” gives you' : 'Ask an admin for'} a key to
              start one with:
            </p>
            <Command secret="cuttle_…" />
          </div>
        }
      />
    </Section>
  );
}

const SELF_HOSTED = {
  Fields: () => <NameFields />,
  paramsOf: (form: FormData) => ({ ...namesOf(form), config: { type: 'self_hosted' } }),
};

export function Workers(): ReactNode {
  return (
    <Page
      title="Workers"
      description="Machines of yours that run the tools of a self-hosted environment."
      actions={<Create kind={{ ...ENVIRONMENTS, noun: 'self-hosted environment' }} editor={SELF_HOSTED} />}
    >
      <Loaded query={useAll<Environment>(ENVIRONMENTS.path)}>
        {(all) => {
          const environments = all.filter(({ config }) => config.type === 'self_hosted');
          if (environments.length === 0)
            return (
              <Empty icon={Server} title="No workers yet">
                A worker lets agents use a laptop, or a host in a private network. Create a self-hosted
                environment for it to join.
              </Empty>
            );
          return environments.map((environment) => (
            <WorkersOf
              key={environment.id}
              environment={environment}
              title={nameOf(environment)}
              link={
                <Link className="button quiet" to="/environments/$id" params={{ id: environment.id }}>
                  Work queue
                </Link>
              }
            />
          ));
        }}
      </Loaded>
    </Page>
  );
}
