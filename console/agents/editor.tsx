import { type ReactNode, useState } from 'react';
import type { Agent } from '../../src/wire/agents.js';
import { readyModels } from '../../src/wire/model-sources.js';
import type { Skill } from '../../src/wire/skills.js';
import { useModelSources } from '../api/queries.js';
import type { Editor } from '../resources/editing.js';
import { ChooseMany, NameFields, namesOf, Select, TextArea } from '../resources/fields.js';
import { SKILLS } from '../resources/kinds.js';
import { Settings, settingsOf, withoutBlanks } from '../resources/settings.js';
import { textOf } from '../ui/form.js';
import { ModelField, SCRIPTED_MODEL } from './model-field.js';

const EFFORTS = {
  '': "The model's default",
  low: 'Low',
  medium: 'Medium',
  high: 'High',
  xhigh: 'Extra high',
  max: 'Max',
};
const TOOLSET = {
  type: 'agent_toolset_20260401',
  default_config: { permission_policy: { type: 'always_allow' } },
};

function settingsIn({
  model: { speed, inference_geo },
  tools,
  mcp_servers,
  multiagent,
  metadata,
}: Agent): object {
  const model = withoutBlanks({ speed: speed === 'standard' ? null : speed, inference_geo });
  return { model, tools, mcp_servers, multiagent, metadata };
}

/** A skill that the agent has already keeps its version. */
function skillOf(skill_id: string, agent?: Agent): object {
  const type: Skill['source']['type'] = skill_id.startsWith('skill_') ? 'custom' : 'anthropic';
  return agent?.skills.find((skill) => skill.skill_id === skill_id) ?? { type, skill_id };
}

function AgentModel({ saved }: { saved?: string }): ReactNode {
  const [ready = SCRIPTED_MODEL] = readyModels(useModelSources());
  const [model, setModel] = useState(saved ?? ready);
  return <ModelField value={model} onChange={setModel} />;
}

export const agentEditor: Editor<Agent> = {
  isWide: true,
  Fields: ({ value }) => (
    <>
      <div className="pair">
        <NameFields value={value} />
      </div>
      <div className="pair">
        <AgentModel saved={value?.model.id} />
        <Select label="Effort" name="effort" options={EFFORTS} value={value?.model.effort?.type} />
      </div>
      <TextArea label="System prompt" name="system" rows={5} value={value?.system} />
      <ChooseMany
        label="Skills"
        name="skills"
        kind={SKILLS}
        chosen={value?.skills.map(({ skill_id }) => skill_id)}
      />
      <Settings
        label="Tools and more"
        settings={value ? settingsIn(value) : { tools: [TOOLSET] }}
        hint="Takes tools, mcp_servers, multiagent and metadata. With the policy always_ask, each call waits for approval."
      />
    </>
  ),
  paramsOf(form, agent) {
    const { model, ...settings } = settingsOf(form);
    return {
      ...namesOf(form),
      model: { id: textOf(form, 'model').trim(), effort: textOf(form, 'effort') || null, ...Object(model) },
      system: textOf(form, 'system'),
      skills: form.getAll('skills').map((id) => skillOf(String(id), agent)),
      ...settings,
    };
  },
  guardOf: ({ version }) => ({ version }),
};
