import type { Agent } from '../../src/wire/agents.js';
import type { Skill } from '../../src/wire/skills.js';
import type { Editor } from '../resources/editing.js';
import { ChooseMany, Input, NameFields, namesOf, Select, TextArea } from '../resources/fields.js';
import { SKILLS } from '../resources/kinds.js';
import { Settings, settingsOf, withoutBlanks } from '../resources/settings.js';
import { textOf } from '../ui/form.js';

const MODELS = ['claude-sonnet-5-6', 'claude-opus-5-6', 'claude-haiku-5-5', 'scripted'];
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

export const agentEditor: Editor<Agent> = {
  isWide: true,
  Fields: ({ value }) => (
    <>
      <div className="pair">
        <NameFields value={value} />
      </div>
      <div className="pair">
        <Input label="Model" name="model" list="models" value={value?.model.id ?? MODELS[0]} required />
        <Select label="Effort" name="effort" options={EFFORTS} value={value?.model.effort?.type} />
      </div>
      <datalist id="models">
        {MODELS.map((model) => (
          <option key={model} value={model} />
        ))}
      </datalist>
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
