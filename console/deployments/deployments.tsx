import { Link } from '@tanstack/react-router';
import { MessagesSquare, Pause, Play, Zap } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Agent } from '../../src/wire/agents.js';
import type { Deployment, DeploymentRun } from '../../src/wire/deployments.js';
import { cost } from '../format.js';
import { Archive, Post } from '../resources/actions.js';
import { listed, Named, nameColumn, SessionLink, words } from '../resources/cells.js';
import { Create, Edit } from '../resources/editing.js';
import {
  AGENTS,
  DEPLOYMENTS,
  ENVIRONMENTS,
  LIVE_MS,
  paged,
  pathOf,
  useResource,
  VAULTS,
} from '../resources/kinds.js';
import { DetailPage, ListPage, None } from '../resources/pages.js';
import { AlsoForAdmins, WhyReadOnly } from '../resources/privacy.js';
import { yamlOf } from '../resources/yaml.js';
import { Code } from '../ui/code.js';
import { Badge, Time } from '../ui/labels.js';
import { Section } from '../ui/page.js';
import { Notice } from '../ui/states.js';
import { type Column, PagedTable } from '../ui/table.js';
import { deploymentEditor, messageOf } from './editor.js';
import { NextRuns } from './schedule.js';

function statusOf({ paused_reason, archived_at }: Deployment): ReactNode {
  if (archived_at) return null;
  if (!paused_reason) return <Badge tone="good">Active</Badge>;
  return <Badge tone={paused_reason.type === 'error' ? 'bad' : 'warn'}>Paused</Badge>;
}

function scheduleOf({ schedule }: Deployment): ReactNode {
  if (!schedule) return 'When asked';
  return (
    <>
      <code>{schedule.expression}</code> <span className="muted">{schedule.timezone}</span>
    </>
  );
}

function nextRunOf({ schedule, status }: Deployment): ReactNode {
  const at = status === 'active' && schedule?.upcoming_runs_at?.[0];
  return at && <Time at={at} />;
}

export function Deployments(): ReactNode {
  return (
    <ListPage<Deployment>
      kind={DEPLOYMENTS}
      description="Saved tasks. Each run starts a session, on a schedule or when you ask."
      create={<Create kind={DEPLOYMENTS} editor={deploymentEditor} />}
      columns={[
        nameColumn(DEPLOYMENTS),
        { name: 'Status', cell: statusOf },
        { name: 'Schedule', is: ['optional'], cell: scheduleOf },
        { name: 'Next run', is: ['optional'], cell: nextRunOf },
      ]}
    >
      Give an agent a task and a time, such as a report each weekday morning.
    </ListPage>
  );
}

const RUN_COLUMNS: Column<DeploymentRun>[] = [
  { name: 'When', cell: ({ created_at }) => <Time at={created_at} /> },
  {
    name: 'Session',
    is: ['grows'],
    cell: ({ session_id, error }) =>
      session_id ? <SessionLink id={session_id} /> : <Notice tone="bad">{error?.message}</Notice>,
  },
  { name: 'Trigger', is: ['optional'], cell: ({ trigger_context }) => words(trigger_context.type) },
  { name: 'Agent version', is: ['optional', 'numeric'], cell: ({ agent }) => agent.version },
];

/** A deployment stays on the version of its agent that it was saved with. */
function Pinned({ deployment: { id, agent, archived_at } }: { deployment: Deployment }): ReactNode {
  const latest = useResource<Agent>(pathOf(AGENTS, agent.id)).data?.version ?? 0;
  return (
    <div className="row">
      <span>
        <Named kind={AGENTS} id={agent.id} />, version {agent.version}
      </span>
      {latest > agent.version && !archived_at && (
        <Post
          label={`Move to version ${latest}`}
          path={pathOf(DEPLOYMENTS, id)}
          body={{ agent: { ...agent, version: latest } }}
        />
      )}
    </div>
  );
}

export function DeploymentPage(): ReactNode {
  return (
    <DetailPage<Deployment>
      kind={DEPLOYMENTS}
      everyMs={LIVE_MS}
      ownerOf={({ privacy }) => privacy?.owner}
      badges={statusOf}
      actions={(deployment, path) => (
        <>
          <Link className="button" to="/sessions" search={{ deployment: deployment.id }}>
            <MessagesSquare /> Sessions
          </Link>
          {!deployment.archived_at && (
            <>
              <Edit title="Edit the deployment" path={path} value={deployment} editor={deploymentEditor} />
              {deployment.status === 'paused' ? (
                <Post label="Resume" icon={Play} path={`${path}/unpause`} />
              ) : (
                deployment.schedule && (
                  <AlsoForAdmins>
                    <Post label="Pause" icon={Pause} path={`${path}/pause`} />
                  </AlsoForAdmins>
                )
              )}
              {deployment.privacy && (
                <Post label="Approve changes" path={path} body={{ vault_ids: deployment.vault_ids }} />
              )}
              <Archive path={path} name={deployment.name}>
                It never runs again. Its runs and their sessions are kept.
              </Archive>
              <Post label="Run now" kind="primary" icon={Zap} path={`${path}/run`} />
            </>
          )}
        </>
      )}
      facts={(deployment) => ({
        Agent: <Pinned deployment={deployment} />,
        Environment: <Named kind={ENVIRONMENTS} id={deployment.environment_id} />,
        Schedule: scheduleOf(deployment),
        'Next runs': deployment.status === 'active' && !deployment.archived_at && deployment.schedule && (
          <NextRuns
            times={deployment.schedule.upcoming_runs_at ?? []}
            timezone={deployment.schedule.timezone}
          />
        ),
        'Budget of a run': deployment.budget && cost(Number(deployment.budget.max_list_cost.amount)),
        'Async tools': deployment.async_tools.type === 'enabled' && 'On',
        Vaults: listed(deployment.vault_ids.map((id) => <Named key={id} kind={VAULTS} id={id} />)),
      })}
    >
      {(deployment) => {
        const { id, paused_reason, initial_events, resources } = deployment;
        const message = messageOf(deployment);
        const rest = yamlOf({ initial_events: message === undefined ? initial_events : null, resources });
        return (
          <>
            <WhyReadOnly privacy={deployment.privacy} noun="deployment" />
            {paused_reason?.type === 'error' && (
              <Notice tone="bad">
                It paused itself when a run failed: {words(paused_reason.error.type)}. Mend that, and then
                resume it.
              </Notice>
            )}
            <Section title="Each run begins with">
              {message && <Code text={message} foldAt={8} />}
              {rest && <Code text={rest.trimEnd()} language="yaml" foldAt={8} />}
            </Section>
            <Section title="Runs">
              <PagedTable
                {...paged<DeploymentRun>('/v1/deployment_runs', { deployment_id: id })}
                everyMs={LIVE_MS}
                label="Runs"
                columns={RUN_COLUMNS}
                empty={<None>It has not run yet.</None>}
              />
            </Section>
          </>
        );
      }}
    </DetailPage>
  );
}
