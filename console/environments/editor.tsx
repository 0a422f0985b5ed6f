import { type ReactNode, useId, useState } from 'react';
import type { CloudConfig, Environment } from '../../src/wire/environments.js';
import { HOST_SYSTEM, STANDARD_SYSTEM } from '../../src/wire/systems.js';
import { recordOf, valueAt, withValue } from '../json.js';
import {
  Choice,
  Group,
  listNotation,
  Metadata,
  Names,
  NUMBER,
  Pairs,
  Rows,
  TEXT,
  Text,
  Tick,
} from '../resources/controls.js';
import type { Editor } from '../resources/editing.js';
import { RequestViews, requestOf } from '../resources/request-views.js';
import type { Slot } from '../resources/slot.js';
import { withoutBlanks } from '../resources/yaml.js';

export const PLACES = { cloud: "This server's sandboxes", self_hosted: 'Your own workers' };
const NETWORKS = { unrestricted: 'Any public host', limited: 'Only the hosts that I list' };
const NO_HOSTS = { allowed_hosts: [], allow_package_managers: false, allow_mcp_servers: false };
const NETWORKING = ['config', 'networking'];
const MANAGERS: (keyof CloudConfig['packages'])[] = ['apt', 'pip', 'npm', 'cargo', 'go', 'gem'];

const HOSTS = listNotation(/[^\s,]+/g, '\n');
/** A version range may hold commas and spaces. */
const LINES = listNotation(/\S(.*\S)?/g, '\n');

export function installsOf({
  packages: { type, ...packages },
  env,
  setup,
  image,
  memory_mb,
  cpus,
  git_author,
}: CloudConfig): object {
  return { packages: withoutBlanks(packages), env, setup, image, memory_mb, cpus, git_author };
}

function editable({ name, description, config, metadata }: Environment): object {
  const installs = config.type === 'cloud' && installsOf(config);
  return { name, description, config: withoutBlanks({ ...config, ...installs }), metadata };
}

/** A choice of `type` on which the rest of an object depends. Choosing one again brings back what it held. */
function TypeChoice({
  slot,
  usual,
  ...choice
}: {
  slot: Slot;
  usual: string;
  label: string;
  options: Record<string, string>;
  hint?: string;
}): ReactNode {
  const [left, setLeft] = useState(new Map<unknown, unknown>());
  const type = slot.at('type');
  const choose = (wanted: unknown): void => {
    setLeft(new Map([...left, [type.value, slot.value]]));
    slot.set(left.get(wanted) ?? { type: wanted });
  };
  return <Choice {...choice} slot={{ name: type.name, value: type.value ?? usual, set: choose }} />;
}

function Network({ slot }: { slot: Slot }): ReactNode {
  return (
    <>
      <TypeChoice label="Network" slot={slot} usual="unrestricted" options={NETWORKS} />
      {slot.at('type').value === 'limited' && (
        <>
          <Text
            label="Hosts"
            slot={slot.at('allowed_hosts')}
            notation={HOSTS}
            rows={2}
            className="mono"
            hint="One on each line, such as api.example.com or *.example.com."
          />
          <div className="pair">
            <Tick label="Also package registries" slot={slot.at('allow_package_managers')} />
            <Tick label="Also the agent's MCP servers" slot={slot.at('allow_mcp_servers')} />
          </div>
        </>
      )}
    </>
  );
}

function Machine({ config }: { config: Slot }): ReactNode {
  const systems = useId();
  return (
    <Group title="Machine" hint="What you leave empty is as the server has it.">
      <div className="pair">
        <Text label="System or image" slot={config.at('image')} list={systems} />
        <Text label="Memory in MB" slot={config.at('memory_mb')} notation={NUMBER} type="number" />
        <Text label="CPU cores" slot={config.at('cpus')} notation={NUMBER} type="number" step="any" />
      </div>
      <datalist id={systems}>
        <option value={STANDARD_SYSTEM} />
        <option value={HOST_SYSTEM} />
      </datalist>
    </Group>
  );
}

function GitAuthor({ slot }: { slot: Slot }): ReactNode {
  const part = (key: string) => ({
    name: slot.at(key).name,
    value: slot.at(key).value,
    set(value: unknown) {
      const author = recordOf(withValue(slot.value, [key], value));
      slot.set(Object.keys(author).length > 0 ? author : undefined);
    },
  });
  return (
    <Group title="Git author" about={slot.name} hint="Who the agent's commits are by.">
      <div className="pair">
        <Text label="Author's name" slot={part('name')} />
        <Text label="Author's email" slot={part('email')} />
      </div>
    </Group>
  );
}

function Variables({ config }: { config: Slot }): ReactNode {
  const hint = 'The agent can read them, so keep secrets in a vault.';
  return <Pairs title="Variables" noun="variable" slot={config.at('env')} hint={hint} />;
}

function CloudFields({ config }: { config: Slot }): ReactNode {
  const [packages, setup] = [config.at('packages'), config.at('setup')];
  return (
    <>
      <Network slot={config.at('networking')} />
      <Group title="Packages" about={packages.name} hint="One on each line, such as pandas==2.2.3 for pip.">
        <div className="pair">
          {MANAGERS.map((name) => (
            <Text
              key={name}
              label={name}
              slot={packages.at(name)}
              notation={LINES}
              rows={1}
              className="mono"
            />
          ))}
        </div>
      </Group>
      <Group
        title="Setup commands"
        about={setup.name}
        hint="They run in order, after the packages are installed."
      >
        <Rows noun="command" rows={setup.items} onAdd={() => setup.add('')}>
          {(command) => (
            <Text label="Command" slot={command} notation={TEXT} rows={1} className="mono" required />
          )}
        </Rows>
      </Group>
      <Variables config={config} />
      <Machine config={config} />
      <GitAuthor slot={config.at('git_author')} />
    </>
  );
}

export const environmentEditor: Editor<Environment> = {
  isWide: true,
  Fields: ({ value }) => (
    <RequestViews initial={value ? editable(value) : { name: '', config: { type: 'cloud' } }}>
      {(request) => {
        const config = request.at('config');
        const Settings = config.at('type').value === 'self_hosted' ? Variables : CloudFields;
        return (
          <>
            <Names request={request} />
            {!value && (
              <TypeChoice
                label="Runs on"
                slot={config}
                usual="cloud"
                options={PLACES}
                hint="This cannot be changed later."
              />
            )}
            <Settings config={config} />
            <Metadata request={request} />
          </>
        );
      }}
    </RequestViews>
  ),
  /** An update keeps the hosts that it leaves out, so what was taken out is cleared by name. */
  paramsOf(form) {
    const request = requestOf(form);
    const networking = recordOf(valueAt(request, NETWORKING));
    if (networking.type !== 'limited') return request;
    return recordOf(withValue(request, NETWORKING, { ...NO_HOSTS, ...networking }));
  },
};
