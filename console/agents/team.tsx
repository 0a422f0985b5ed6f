// The controls for an agent's `multiagent`, in either of its forms.

import type { ReactNode } from 'react';
import type { Agent } from '../../src/wire/agents.js';
import { listOf, recordOf, valueAt } from '../json.js';
import { ChooseMany, Group, Text, Tick } from '../resources/controls.js';
import { AGENTS, useAll } from '../resources/kinds.js';
import { type Slot, textIn } from '../resources/slot.js';

const SELF = 'self';
const DISABLED = { type: 'disabled' };

interface Roster {
  members: unknown[];
  inline: boolean;
  advisor: unknown;
}

function rosterIn(team: Slot): Roster {
  if (team.at('type').value === 'coordinator') {
    const agents = team.at('agents');
    const members = listOf(agents.value).filter((entry) => valueAt(entry, ['type']) !== 'advisor');
    return { members, inline: false, advisor: agents.itemsOfType('advisor')[0]?.at('model').value };
  }
  const subagents = team.at('subagents');
  const isOff = (part: Slot): boolean => part.at('type').value === DISABLED.type;
  return {
    members: listOf(subagents.at('predefined_agents').value),
    inline: team.value != null && !isOff(subagents) && !isOff(subagents.at('inline_agents')),
    advisor: team.at('advisor', 'model').value,
  };
}

/** A coordinator stays one, unless it is to define agents, which only the other form can. */
function teamOf({ members, inline, advisor }: Roster, before: Slot): unknown {
  const delegates = inline || members.length > 0;
  if (!delegates && !advisor && before.at('workflows', 'type').value !== 'enabled') return undefined;
  const isCoordinator = before.at('type').value === 'coordinator';
  if (isCoordinator && !inline)
    return {
      type: 'coordinator',
      agents: advisor ? [...members, { type: 'advisor', model: advisor }] : members,
    };
  const inline_agents = inline ? { type: 'enabled' } : DISABLED;
  return {
    // These controls do not show workflows, so they do not turn them on.
    ...(before.at('type').value === 'multiagent_20261001' ? recordOf(before.value) : { workflows: DISABLED }),
    type: 'multiagent_20261001',
    subagents: delegates ? { type: 'enabled', inline_agents, predefined_agents: members } : DISABLED,
    advisor: advisor ? { type: 'enabled', model: advisor } : DISABLED,
  };
}

export function Team({ slot, selfId }: { slot: Slot; selfId?: string }): ReactNode {
  const { data = [], error } = useAll<Agent>(AGENTS.path);
  // A team is one level deep.
  const others = data.filter(({ id, multiagent }) => id !== selfId && !multiagent);
  const roster = rosterIn(slot);
  const change = (part: Partial<Roster>): void => slot.set(teamOf({ ...roster, ...part }, slot));
  const idOf = (member: unknown): string => {
    const id = textIn(valueAt(member, ['id']) ?? member);
    return id === '' || id === selfId ? SELF : id;
  };
  return (
    <Group title="Team" about={slot.name} hint="Other agents work in threads of the same session.">
      <ChooseMany
        label="May hand work to"
        slot={{ name: '', value: roster.members, set: (members) => change({ members: listOf(members) }) }}
        names={{
          [SELF]: 'Copies of itself',
          ...Object.fromEntries(others.map(({ id, name }) => [id, name])),
        }}
        error={error}
        idOf={idOf}
        itemOf={(id) => (id === SELF ? { type: SELF } : { type: 'agent', id })}
      />
      <Tick
        label="May define agents of its own"
        slot={{ value: roster.inline, set: (inline) => change({ inline: inline === true }) }}
      />
      <Text
        label="Advisor"
        hint="A model that it can ask for advice, at least as capable as its own."
        slot={{
          name: slot.at('advisor', 'model').name,
          value: roster.advisor,
          set: (advisor) => change({ advisor }),
        }}
      />
    </Group>
  );
}
