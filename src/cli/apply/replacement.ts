// The API's updates keep whatever they do not mention. A file is the whole truth, so its update mentions everything.

import { isMapping } from '../../config/yaml-file.js';
import { PACKAGE_MANAGERS } from '../../wire/environments.js';
import type { Fields, Manifest } from './manifest.js';
import type { StoredResource } from './references.js';

/** The update that leaves `stored` as creating `body` would have made it. The server has found `body` valid. */
export function replacement(type: Manifest['type'], body: Fields, stored: StoredResource): Fields {
  const metadata = { ...cleared(Object.keys(fieldsOf(stored.metadata))), ...fieldsOf(body.metadata) };
  const whole = { description: null, ...body, metadata };
  switch (type) {
    case 'agent':
      return {
        ...cleared(['system', 'tools', 'mcp_servers', 'skills']),
        ...whole,
        model: { effort: null, ...(isMapping(body.model) ? body.model : { id: body.model }) },
        multiagent: isMapping(body.multiagent) ? wholeRoster(body.multiagent) : null,
        version: stored.version,
      };
    case 'skill':
    case 'vault':
      return { ...body, metadata };
    case 'memory_store':
      return whole;
    case 'environment':
      return { ...whole, config: wholeConfig(fieldsOf(body.config)) };
    case 'deployment':
      return {
        ...cleared(['resources', 'vault_ids', 'budget', 'schedule']),
        async_tools: { type: 'disabled' },
        ...whole,
      };
  }
}

function wholeRoster(multiagent: Fields): Fields {
  if (multiagent.type === 'coordinator') return multiagent;
  const { subagents, workflows } = multiagent;
  return {
    advisor: null,
    ...multiagent,
    subagents: wholeSwitch(fieldsOf(subagents)),
    workflows: wholeSwitch(fieldsOf(workflows)),
  };
}

function wholeSwitch(given: Fields): Fields {
  if (given.type === 'disabled') return given;
  return { type: 'enabled', ...cleared(['inline_agents', 'predefined_agents']), ...given };
}

function wholeConfig(config: Fields): Fields {
  if (config.type === 'self_hosted') return { env: null, hand: null, ...config };
  const given = fieldsOf(config.networking);
  return {
    type: 'cloud',
    ...cleared(['env', 'setup', 'image', 'memory_mb', 'cpus', 'git_author']),
    ...config,
    packages: { ...cleared(PACKAGE_MANAGERS), ...fieldsOf(config.packages) },
    networking:
      given.type === 'limited'
        ? {
            type: 'limited',
            allowed_hosts: given.allowed_hosts ?? [],
            allow_mcp_servers: given.allow_mcp_servers ?? false,
            allow_package_managers: given.allow_package_managers ?? false,
          }
        : { type: 'unrestricted' },
  };
}

function cleared(names: readonly string[]): Fields {
  return Object.fromEntries(names.map((name) => [name, null]));
}

function fieldsOf(value: unknown): Fields {
  return isMapping(value) ? value : {};
}
