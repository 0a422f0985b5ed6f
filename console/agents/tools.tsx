// The controls for an agent's `tools` and `mcp_servers`.

import type { ReactNode } from 'react';
import { listOf, recordOf } from '../json.js';
import { Choice, Entries, Group, Rows, TEXT, Text, Tick, uniqueAmong } from '../resources/controls.js';
import type { Slot } from '../resources/slot.js';

export const TOOLSET = { type: 'agent_toolset_20260401' };

const BUILT_IN = ['bash', 'read', 'write', 'edit', 'glob', 'grep', 'web_fetch', 'web_search'];
const POLICIES = { always_allow: 'Allow', always_ask: 'Ask first', auto: 'A model decides' };
const PERMISSIONS = { ...POLICIES, off: 'Off' };
const EXCEPTIONS = { '': 'Default', ...PERMISSIONS };
const PARAMETER_TYPES = {
  '': 'Any',
  string: 'Text',
  number: 'Number',
  integer: 'Whole number',
  boolean: 'Yes or no',
  array: 'List',
  object: 'Object',
};

/** A tool's two settings as one choice. Each that it lacks is its set's, and then the API's `usual`. */
function permissionOf(usual: string, ...layers: Slot[]): string {
  const given = (...path: string[]): Slot | undefined =>
    layers.map((layer) => layer.at(...path)).find(({ value }) => value != null);
  return given('enabled')?.value === false ? 'off' : (given('permission_policy', 'type')?.text ?? usual);
}

function withPermission(settings: unknown, type: unknown): object {
  if (type === 'off') return { ...recordOf(settings), enabled: false };
  return { ...recordOf(settings), enabled: type && true, permission_policy: type && { type } };
}

function DefaultPermission({ set, usual }: { set: Slot; usual: string }): ReactNode {
  const defaults = set.at('default_config');
  const slot = {
    name: defaults.name,
    value: permissionOf(usual, defaults),
    set: (type: unknown) => defaults.set(withPermission(defaults.value, type)),
  };
  return <Choice label="Default permission" slot={slot} options={PERMISSIONS} />;
}

function exceptionOf(config: Slot, set: Slot, usual: string): string {
  const hasOwn = (config.at('enabled').value ?? config.at('permission_policy').value) != null;
  return hasOwn ? permissionOf(usual, config, set.at('default_config')) : '';
}

function BuiltInTool({ name, set }: { name: string; set: Slot }): ReactNode {
  const configs = set.at('configs');
  const config =
    configs.items.find((each) => each.at('name').value === name) ?? configs.at(configs.items.length);
  const choose = (type: unknown): void => {
    const changed = { name, ...withPermission(config.value, type) };
    const saysMore = Object.entries(changed).some(
      ([key, value]) => value !== undefined && key !== 'name' && key !== 'type',
    );
    config.set(saysMore ? changed : undefined);
  };
  const slot = {
    name: config.value ? config.name : '',
    value: exceptionOf(config, set, 'always_allow'),
    set: choose,
  };
  return <Choice label={name} slot={slot} options={EXCEPTIONS} />;
}

export function BuiltInTools({ tools }: { tools: Slot }): ReactNode {
  const [set] = tools.itemsOfType(TOOLSET.type);
  const toggle = (): void => (set ? set.remove() : tools.set([TOOLSET, ...listOf(tools.value)]));
  return (
    <Group
      title="Tools"
      about={tools.name}
      hint='With "Ask first", each call waits for a person to approve it.'
    >
      <Tick label="Built-in tools: a shell, files and the web" slot={{ value: Boolean(set), set: toggle }} />
      {set && (
        <div className="tool-grid">
          <DefaultPermission set={set} usual="always_allow" />
          {BUILT_IN.map((name) => (
            <BuiltInTool key={name} name={name} set={set} />
          ))}
        </div>
      )}
    </Group>
  );
}

function McpExceptions({ set }: { set: Slot }): ReactNode {
  const configs = set.at('configs');
  return (
    <Rows noun="exception" rows={configs.items} onAdd={() => configs.add({ name: '' })}>
      {(config) => (
        <div className="cells">
          <Text label="Tool" slot={config.at('name')} notation={TEXT} className="mono" required />
          <Choice
            label="Permission"
            options={EXCEPTIONS}
            slot={{
              name: config.name,
              value: exceptionOf(config, set, 'always_ask'),
              set: (type) => config.set(withPermission(config.value, type)),
            }}
          />
        </div>
      )}
    </Rows>
  );
}

/** A row is a server together with the toolset that names it. */
export function McpServers({ servers, tools }: { servers: Slot; tools: Slot }): ReactNode {
  const names = servers.items.map((server) => server.at('name').text);
  const setOf = (server: Slot): Slot | undefined =>
    tools.itemsOfType('mcp_toolset').find((set) => set.at('mcp_server_name').text === server.at('name').text);
  const addSet = (mcp_server_name: unknown): void => tools.add({ type: 'mcp_toolset', mcp_server_name });
  const add = (): void => {
    servers.add({ type: 'url', name: '', url: '' });
    addSet('');
  };
  const remove = (server: Slot): void => {
    setOf(server)?.remove();
    server.remove();
  };
  return (
    <Group title="MCP servers" about={servers.name} hint="If a server needs a token, put that in a vault.">
      <Rows
        noun="MCP server"
        isBoxed
        rows={servers.items}
        onAdd={names.includes('') ? undefined : add}
        onRemove={remove}
      >
        {(server, index) => {
          const [name, set] = [server.at('name'), setOf(server)];
          const rename = (to: unknown): void => {
            name.set(to);
            if (set) set.at('mcp_server_name').set(to);
            else addSet(to);
          };
          return (
            <>
              <div className="cells">
                <Text
                  label="Name"
                  slot={{ name: name.name, value: name.value, set: rename }}
                  notation={uniqueAmong(names.toSpliced(index, 1))}
                  required
                />
                <Text label="URL" slot={server.at('url')} placeholder="https://example.com/mcp" required />
                {set && <DefaultPermission set={set} usual="always_ask" />}
              </div>
              {set && <McpExceptions set={set} />}
            </>
          );
        }}
      </Rows>
    </Group>
  );
}

function Parameters({ schema }: { schema: Slot }): ReactNode {
  const required = schema.at('required');
  const names = listOf(required.value);
  const rename = (from: string, to?: string): void => {
    if (names.includes(from)) required.set(names.flatMap((name) => (name === from ? (to ?? []) : [name])));
  };
  return (
    <Entries noun="parameter" slot={schema.at('properties')} blank={{ type: 'string' }} onRename={rename}>
      {(parameter, name) => {
        const type = parameter.at('type');
        const shown = Array.isArray(type.value) ? type.value.join(' or ') : type.value;
        return (
          <>
            <Choice
              label="Type"
              slot={{ name: type.name, value: shown, set: (to) => to === shown || type.set(to) }}
              options={PARAMETER_TYPES}
            />
            <Text label="Meaning" slot={parameter.at('description')} rows={1} />
            <Tick
              label="Required"
              slot={{
                value: names.includes(name),
                set: (isRequired) => (isRequired ? required.add(name) : rename(name)),
              }}
            />
          </>
        );
      }}
    </Entries>
  );
}

export function CustomTools({ tools }: { tools: Slot }): ReactNode {
  const add = (): void =>
    tools.add({ type: 'custom', name: '', description: '', input_schema: { type: 'object' } });
  return (
    <Group
      title="Custom tools"
      hint="The session waits while your own program, or a person, answers each call."
    >
      <Rows noun="custom tool" isBoxed rows={tools.itemsOfType('custom')} onAdd={add}>
        {(tool) => {
          const policy = tool.at('permission_policy');
          return (
            <>
              <div className="cells">
                <Text label="Name" slot={tool.at('name')} notation={TEXT} className="mono" required />
                <Choice
                  label="Permission"
                  options={{ '': 'Default', ...POLICIES }}
                  slot={{
                    name: policy.name,
                    value: policy.at('type').value,
                    set: (type) => policy.set(type && { type }),
                  }}
                />
              </div>
              <Text label="What it does" slot={tool.at('description')} notation={TEXT} rows={2} />
              <Parameters schema={tool.at('input_schema')} />
            </>
          );
        }}
      </Rows>
    </Group>
  );
}
