import type { ReactNode } from 'react';
import type { Deployment } from '../../src/wire/deployments.js';
import { ASYNC_TOOLS, budgetOf } from '../format.js';
import { valueAt } from '../json.js';
import { ChooseOne, Metadata, Names, TEXT, Text, Tick } from '../resources/controls.js';
import type { Editor } from '../resources/editing.js';
import { AGENTS, ENVIRONMENTS } from '../resources/kinds.js';
import { RequestViews, requestOf } from '../resources/request-views.js';
import type { Notation, Slot } from '../resources/slot.js';
import { Notice } from '../ui/states.js';
import { Resources, TokenWarning } from './resources.js';
import { Schedule } from './schedule.js';

const BLANK = { name: '', initial_events: [{ type: 'user.message', content: [{ type: 'text', text: '' }] }] };

const DOLLARS: Notation = {
  show: (budget) => (budget ? String(Number(valueAt(budget, ['max_list_cost', 'amount'])) / 100) : ''),
  read: budgetOf,
};

/** Its first message, if that is one text and there is nothing else. */
export function messageOf({ initial_events: [event, ...others] }: Deployment): string | undefined {
  if (event?.type !== 'user.message' || others.length > 0 || event.content.length > 1) return undefined;
  return event.content[0]?.type === 'text' ? event.content[0].text : undefined;
}

function editable(deployment: Deployment): object {
  const { name, description, agent, environment_id, initial_events, budget, resources, vault_ids, metadata } =
    deployment;
  const { type, expression, timezone } = deployment.schedule ?? {};
  const schedule = type && { type, expression, timezone };
  return {
    name,
    description,
    agent,
    environment_id,
    initial_events,
    schedule,
    budget,
    async_tools: deployment.async_tools,
    resources,
    vault_ids,
    metadata,
  };
}

function FirstMessage({ events }: { events: Slot }): ReactNode {
  const block = events.itemsOfType('user.message')[0]?.at('content').itemsOfType('text')[0];
  if (!block) return <Notice>Its runs begin with no text. Change initial_events in the YAML view.</Notice>;
  return <Text label="First message" slot={block.at('text')} notation={TEXT} rows={3} required />;
}

function AsyncTools({ slot }: { slot: Slot }): ReactNode {
  const set = (isOn: unknown): void => slot.set({ type: isOn ? 'enabled' : 'disabled' });
  return <Tick label={ASYNC_TOOLS} slot={{ value: slot.at('type').value === 'enabled', set }} />;
}

/** Choosing the saved agent again keeps the version that the deployment is on. */
function AgentChoice({ slot, saved }: { slot: Slot; saved?: Deployment['agent'] }): ReactNode {
  const set = (id: unknown): void => slot.set(id === saved?.id ? saved : id);
  return (
    <ChooseOne
      label="Agent"
      kind={AGENTS}
      slot={{ name: slot.name, value: slot.at('id').value ?? slot.value, set }}
    />
  );
}

export const deploymentEditor: Editor<Deployment> = {
  isWide: true,
  Fields({ value }) {
    return (
      <RequestViews
        initial={value ? editable(value) : BLANK}
        notice={(request) => <TokenWarning slot={request.at('resources')} saved={value?.resources ?? []} />}
      >
        {(request) => (
          <>
            <Names request={request} />
            <div className="pair">
              <AgentChoice slot={request.at('agent')} saved={value?.agent} />
              <ChooseOne label="Environment" kind={ENVIRONMENTS} slot={request.at('environment_id')} />
              <Text
                label="Budget of a run"
                slot={request.at('budget')}
                notation={DOLLARS}
                type="number"
                min={0.01}
                step={0.01}
                hint="In US dollars."
              />
            </div>
            <FirstMessage events={request.at('initial_events')} />
            <AsyncTools slot={request.at('async_tools')} />
            <Schedule slot={request.at('schedule')} />
            <Resources slot={request.at('resources')} vaults={request.at('vault_ids')} />
            <Metadata request={request} />
          </>
        )}
      </RequestViews>
    );
  },
  paramsOf: requestOf,
};
