// The controls for an agent's `multiagent`, in either of its forms.

import type { ReactNode } from 'react';
import type { Agent } from '../../src/wire/agents.js';
import { listOf, recordOf, valueAt } from '../json.js';
import { ChooseMany, Group, Text, Tick } from '../resources/controls.js';
import { AGENTS, useAll } from '../resources/kinds.js';
import { type Slot, textIn } from '../resources/slot.js';

const SELF = 'self';
const DISABLED = { type: 'disabled' };
const ENABLED = { type: 'enabled' };

/** The agents that can be started, by delegation or by a workflow's script. */
interface Crew {
  members: unknown[];
  inline: boolean;
}

interface Roster extends Crew {
  advisor: unknown;
  /** Absent while they are off. */
  workflows?: Crew;
}

/** A switch that is left out is on. */
function crewIn(part: Slot): Crew | undefined {
  const isOff = (each: Slot): boolean => each.at('type').value === DISABLED.type;
  if (isOff(part)) return undefined;
  return { members: listOf(part.at('predefined_agents').value), inline: !isOff(part.at('inline_agents')) };
}

function switchOf(crew: Crew | undefined): object {
  if (!crew) return DISABLED;
  return { ...ENABLED, inline_agents: crew.inline ? ENABLED : DISABLED, predefined_agents: crew.members };
}

function rosterIn(team: Slot): Roster {
  if (team.value == null) return { members: [], inline: false, advisor: undefined };
  if (team.at('type').value === 'coordinator') {
    const agents = team.at('agents');
    const members = listOf(agents.value).filter((entry) => valueAt(entry, ['type']) !== 'advisor');
    return { members, inline: false, advisor: agents.itemsOfType('advisor')[0]?.at('model').value };
  }
  return {
    ...(crewIn(team.at('subagents')) ?? { members: [], inline: false }),
    workflows: crewIn(team.at('workflows')),
    advisor: team.at('advisor', 'model').value,
  };
}

/** A coordinator stays one, unless it is to define agents or run workflows, which only the other form can. */
function teamOf({ members, inline, advisor, workflows }: Roster, before: Slot): unknown {
  const delegates = inline || members.length > 0;
  if (!delegates && !advisor && !workflows) return undefined;
  const isCoordinator = before.at('type').value === 'coordinator';
  if (isCoordinator && !inline && !workflows)
    return {
      type: 'coordinator',
      agents: advisor ? [...members, { type: 'advisor', model: advisor }] : members,
    };
  return {
    ...(!isCoordinator && recordOf(before.value)),
    type: 'multiagent_20261001',
    subagents: switchOf(delegates ? { members, inline } : undefined),
    workflows: switchOf(workflows),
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
  const choices = {
    names: { [SELF]: 'Copies of itself', ...Object.fromEntries(others.map(({ id, name }) => [id, name])) },
    error,
    idOf,
    itemOf: (id: string) => (id === SELF ? { type: SELF } : { type: 'agent', id }),
  };
  const { workflows } = roster;
  return (
    <Group title="Team" about={slot.name} hint="Other agents work in threads of the same session.">
      <ChooseMany
        label="May hand work to"
        slot={{ name: '', value: roster.members, set: (members) => change({ members: listOf(members) }) }}
        {...choices}
      />
      <Tick
        label="May define agents of its own"
        slot={{ value: roster.inline, set: (inline) => change({ inline: inline === true }) }}
      />
      <Tick
        label="May run workflows, of up to 1,000 agents each"
        slot={{
          value: workflows !== undefined,
          set: (isOn) => change({ workflows: isOn ? { members: [], inline: true } : undefined }),
        }}
      />
      {workflows && (
        <>
          <ChooseMany
            label="A workflow may start"
            slot={{
              name: slot.at('workflows', 'predefined_agents').name,
              value: workflows.members,
              set: (members) => change({ workflows: { ...workflows, members: listOf(members) } }),
            }}
            {...choices}
          />
          <Tick
            label="A workflow may define agents of its own"
            slot={{
              value: workflows.inline,
              set: (inline) => change({ workflows: { ...workflows, inline: inline === true } }),
            }}
          />
        </>
      )}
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
