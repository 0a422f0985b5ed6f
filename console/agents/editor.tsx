import type { ReactNode } from 'react';
import type { Agent } from '../../src/wire/agents.js';
import { HARNESS_KEY } from '../../src/wire/harnesses.js';
import { readyModels } from '../../src/wire/model-sources.js';
import type { Skill } from '../../src/wire/skills.js';
import { useModelSources } from '../api/queries.js';
import { isRecord, recordOf, valueAt } from '../json.js';
import { HarnessChoice } from '../pickers/harness.js';
import { Choice, ChooseMany, Names, Pairs, Text } from '../resources/controls.js';
import type { Editor } from '../resources/editing.js';
import { SKILLS, useNames } from '../resources/kinds.js';
import { RequestViews, requestOf } from '../resources/request-views.js';
import { type Slot, textIn } from '../resources/slot.js';
import { ModelField, SCRIPTED_MODEL } from './model-field.js';
import { Team } from './team.js';
import { BuiltInTools, CustomTools, McpServers, TOOLSET } from './tools.js';

const EFFORTS = {
  '': "The model's default",
  low: 'Low',
  medium: 'Medium',
  high: 'High',
  xhigh: 'Extra high',
  max: 'Max',
};

function editable(agent: Agent): object {
  const { name, description, model, system, tools, mcp_servers, skills, multiagent, metadata } = agent;
  return { name, description, model, system, tools, mcp_servers, skills, multiagent, metadata };
}

function skillOf(skill_id: string): object {
  const type: Skill['source']['type'] = skill_id.startsWith('skill_') ? 'custom' : 'anthropic';
  return { type, skill_id };
}

/** The API takes a model, and an effort, as a name alone too. */
function Model({ slot }: { slot: Slot }): ReactNode {
  const model = isRecord(slot.value) ? slot.value : { id: slot.value };
  const effort = {
    name: slot.at('effort').name,
    value: valueAt(model, ['effort', 'type']) ?? model.effort,
    set: (type: unknown) => slot.set({ ...model, effort: type && { type } }),
  };
  return (
    <div className="pair">
      <ModelField value={textIn(model.id)} onChange={(id) => slot.set({ ...model, id: id.trim() })} />
      <Choice label="Effort" slot={effort} options={EFFORTS} />
    </div>
  );
}

export const agentEditor: Editor<Agent> = {
  isWide: true,
  Fields({ value }) {
    const [id = SCRIPTED_MODEL] = readyModels(useModelSources());
    const skills = useNames(SKILLS);
    return (
      <RequestViews initial={value ? editable(value) : { name: '', model: { id }, tools: [TOOLSET] }}>
        {(request) => (
          <>
            <Names request={request} />
            <Model slot={request.at('model')} />
            <HarnessChoice slot={request.at('metadata', HARNESS_KEY)} />
            <Text label="System prompt" slot={request.at('system')} rows={4} />
            <ChooseMany
              label="Skills"
              slot={request.at('skills')}
              {...skills}
              idOf={(skill) => textIn(valueAt(skill, ['skill_id']))}
              itemOf={skillOf}
            />
            <BuiltInTools tools={request.at('tools')} />
            <McpServers servers={request.at('mcp_servers')} tools={request.at('tools')} />
            <CustomTools tools={request.at('tools')} />
            <Team slot={request.at('multiagent')} selfId={value?.id} />
            <Pairs title="Metadata" noun="key" slot={request.at('metadata')} except={HARNESS_KEY} />
          </>
        )}
      </RequestViews>
    );
  },
  /** An update keeps an effort or an advisor that it leaves out, so one that was taken out is cleared by name. */
  paramsOf(form) {
    const request = requestOf(form);
    if (isRecord(request.model)) request.model = { effort: null, ...request.model };
    if (valueAt(request, ['multiagent', 'type']) === 'multiagent_20261001')
      request.multiagent = {
        advisor: null,
        subagents: null,
        workflows: null,
        ...recordOf(request.multiagent),
      };
    return request;
  },
  guardOf: ({ version }) => ({ version }),
};
