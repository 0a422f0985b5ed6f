import type { ReactNode } from 'react';
import type { CloudConfig, Environment } from '../../src/wire/environments.js';
import type { Editor } from '../resources/editing.js';
import { Check, hostsOf, NameFields, namesOf, Switch, TextArea } from '../resources/fields.js';
import { Settings, settingsOf, withoutBlanks } from '../resources/settings.js';
import { textOf } from '../ui/form.js';

export const PLACES = { cloud: "This server's sandboxes", self_hosted: 'Your own workers' };
const NETWORKS = { unrestricted: 'Any public host', limited: 'Only the hosts that I list' };
const EXAMPLE =
  'packages:\n  pip: [pandas]\n  npm: [typescript]\nenv:\n  TZ: UTC\nsetup:\n  - mkdir -p /workspace/data';

/** An update keeps whatever it leaves out, so what the user has taken out must be cleared by name. */
const NO_PACKAGES = { apt: [], cargo: [], gem: [], go: [], npm: [], pip: [] };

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

function CloudFields({ config, metadata }: { config?: CloudConfig; metadata?: object }): ReactNode {
  const limits = config?.networking.type === 'limited' ? config.networking : undefined;
  return (
    <>
      <Switch label="Network" name="network" options={NETWORKS} value={config?.networking.type}>
        {(network) =>
          network === 'limited' && (
            <>
              <TextArea
                label="Hosts"
                name="hosts"
                value={limits?.allowed_hosts.join('\n')}
                hint="One on each line, such as api.example.com or *.example.com."
              />
              <div className="pair">
                <Check
                  label="Also package registries"
                  name="registries"
                  defaultChecked={limits?.allow_package_managers}
                />
                <Check
                  label="Also the agent's MCP servers"
                  name="mcp"
                  defaultChecked={limits?.allow_mcp_servers}
                />
              </div>
            </>
          )
        }
      </Switch>
      <Settings
        label="Packages and more"
        settings={{ ...(config && installsOf(config)), metadata }}
        example={EXAMPLE}
        hint="Takes packages (apt, cargo, gem, go, npm, pip), env, setup, image, memory_mb, cpus, git_author (name, email) and metadata."
      />
    </>
  );
}

function WorkerFields({ env }: { env?: object }): ReactNode {
  return (
    <Settings
      label="Variables"
      settings={{ env }}
      example={'env:\n  TZ: UTC'}
      hint="Takes env, the variables of each shell. Keep secrets out of them."
    />
  );
}

function networkingOf(form: FormData): object {
  if (textOf(form, 'network') === 'unrestricted') return { type: 'unrestricted' };
  return {
    type: 'limited',
    allowed_hosts: hostsOf(form),
    allow_package_managers: form.has('registries'),
    allow_mcp_servers: form.has('mcp'),
  };
}

export const environmentEditor: Editor<Environment> = {
  Fields: ({ value }) => (
    <>
      <NameFields value={value} />
      {value ? (
        value.config.type === 'cloud' ? (
          <CloudFields config={value.config} metadata={value.metadata} />
        ) : (
          <WorkerFields env={value.config.env} />
        )
      ) : (
        <Switch label="Runs on" name="type" options={PLACES} hint="This cannot be changed later.">
          {(type) => (type === 'cloud' ? <CloudFields /> : <WorkerFields />)}
        </Switch>
      )}
    </>
  ),
  paramsOf(form, environment) {
    const type = environment?.config.type ?? textOf(form, 'type');
    if (type === 'self_hosted') return { ...namesOf(form), config: { type, env: null, ...settingsOf(form) } };
    const { metadata, packages, ...settings } = settingsOf(form);
    const installs = {
      env: null,
      setup: null,
      image: null,
      memory_mb: null,
      cpus: null,
      git_author: null,
      packages: { ...NO_PACKAGES, ...Object(packages) },
      ...settings,
    };
    return { ...namesOf(form), metadata, config: { type, networking: networkingOf(form), ...installs } };
  },
};
