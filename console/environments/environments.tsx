import type { ReactNode } from 'react';
import type { Environment, EnvironmentConfig } from '../../src/wire/environments.js';
import { EnvironmentKeys } from '../keys/keys.js';
import { Archive, Delete } from '../resources/actions.js';
import { ID, listed, nameColumn, UPDATED } from '../resources/cells.js';
import { Create, Edit } from '../resources/editing.js';
import { ENVIRONMENTS } from '../resources/kinds.js';
import { DetailPage, ListPage } from '../resources/pages.js';
import { yamlOf } from '../resources/yaml.js';
import { Code } from '../ui/code.js';
import { Section } from '../ui/page.js';
import { WorkQueue } from '../workers/queue.js';
import { WorkersOf } from '../workers/workers.js';
import { environmentEditor, installsOf, PLACES } from './editor.js';

const NETWORKS = { unrestricted: 'Any public host', limited: 'Limited' };

function networkOf(config: EnvironmentConfig): string {
  return config.type === 'cloud' ? NETWORKS[config.networking.type] : "The worker's own";
}

function allowedBy(config: EnvironmentConfig): ReactNode {
  if (config.type !== 'cloud' || config.networking.type !== 'limited') return null;
  const { allowed_hosts, allow_package_managers, allow_mcp_servers } = config.networking;
  const others = [
    allow_package_managers && 'Package registries',
    allow_mcp_servers && "The agent's MCP servers",
  ];
  return listed([...allowed_hosts, ...others.filter(Boolean)]) || 'Nothing';
}

export function Environments(): ReactNode {
  return (
    <ListPage<Environment>
      kind={ENVIRONMENTS}
      description="Where an agent's tools run, with what installed, and what they may reach."
      create={<Create kind={ENVIRONMENTS} editor={environmentEditor} />}
      columns={[
        nameColumn(ENVIRONMENTS),
        { name: 'Runs on', cell: ({ config }) => PLACES[config.type] },
        { name: 'Network', is: ['optional'], cell: ({ config }) => networkOf(config) },
        ID,
        UPDATED,
      ]}
    >
      A session's sandbox is made from an environment. A name is all that one needs.
    </ListPage>
  );
}

function Installs({ text }: { text: string }): ReactNode {
  return (
    text && (
      <Section title="Installed in each sandbox">
        <Code text={text.trimEnd()} language="yaml" foldAt={20} />
      </Section>
    )
  );
}

export function EnvironmentPage(): ReactNode {
  return (
    <DetailPage<Environment>
      kind={ENVIRONMENTS}
      actions={(environment, path) => (
        <>
          {!environment.archived_at && (
            <>
              <Edit title="Edit the environment" path={path} value={environment} editor={environmentEditor} />
              <Archive path={path} name={environment.name}>
                No new session can use it. Those that have it go on.
              </Archive>
            </>
          )}
          <Delete path={path} name={environment.name} leaveTo={ENVIRONMENTS.page}>
            No new session can use it, and deployments that name it will fail.
          </Delete>
        </>
      )}
      facts={({ config }) => ({
        'Runs on': PLACES[config.type],
        Network: networkOf(config),
        'May reach': allowedBy(config),
      })}
    >
      {(environment, path) =>
        environment.config.type === 'cloud' ? (
          <Installs text={yamlOf(installsOf(environment.config))} />
        ) : (
          <>
            <WorkersOf environment={environment} title="Workers" />
            <WorkQueue path={path} />
            <EnvironmentKeys path={path} />
          </>
        )
      }
    </DetailPage>
  );
}
