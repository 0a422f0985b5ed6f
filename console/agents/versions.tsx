import { type ReactNode, useState } from 'react';
import type { Agent } from '../../src/wire/agents.js';
import { useAll } from '../resources/kinds.js';
import { None } from '../resources/pages.js';
import { yamlOf } from '../resources/yaml.js';
import { Code, Diff } from '../ui/code.js';
import { Loaded } from '../ui/states.js';
import { Tabs } from '../ui/tabs.js';

/** As YAML, so that a prompt is compared line by line. */
function definitionOf(agent: Agent): string {
  const system = agent.system?.replaceAll('\r\n', '\n');
  const { name, description, model, tools, mcp_servers, skills, multiagent, metadata } = agent;
  return yamlOf({
    name,
    description,
    system,
    model,
    tools,
    mcp_servers,
    skills,
    multiagent,
    metadata,
  }).trimEnd();
}

function Versions({ path, latest }: { path: string; latest: number }): ReactNode {
  const query = useAll<Agent>(`${path}/versions`);
  const [from, setFrom] = useState(Math.max(latest - 1, 1));
  const [to, setTo] = useState(latest);
  const picker = (label: string, chosen: number, choose: (version: number) => void): ReactNode => (
    <label className="check">
      <span className="muted">{label}</span>
      <select aria-label={label} value={chosen} onChange={({ target }) => choose(Number(target.value))}>
        {query.data?.map(({ version, updated_at }) => (
          <option key={version} value={version}>
            Version {version} ·{' '}
            {new Date(updated_at).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' })}
          </option>
        ))}
      </select>
    </label>
  );
  return (
    <Loaded query={query}>
      {(versions) => {
        const [before, after] = [from, to].map((wanted) =>
          versions.find(({ version }) => version === wanted),
        );
        const [old, current] = [before && definitionOf(before), after && definitionOf(after)];
        return (
          <>
            <div className="row">
              {picker('From', from, setFrom)}
              {picker('To', to, setTo)}
            </div>
            {old === current ? (
              <None>{latest === 1 ? 'It has only one version so far.' : 'These are the same.'}</None>
            ) : (
              old && current && <Diff before={old} after={current} />
            )}
          </>
        );
      }}
    </Loaded>
  );
}

export function Definition({ agent, path }: { agent: Agent; path: string }): ReactNode {
  const [tab, setTab] = useState('Definition');
  return (
    <div className="stack">
      <Tabs label="Agent" tabs={['Definition', 'Versions']} selected={tab} onSelect={setTab} />
      {tab === 'Versions' ? (
        <Versions key={agent.version} path={path} latest={agent.version} />
      ) : (
        <Code text={definitionOf(agent)} language="yaml" />
      )}
    </div>
  );
}
