// What a seed stands for: what the client, the model and the sandbox will each do.

import type { InputEvent } from '../../src/wire/events.js';
import { message, text } from '../support/conversation.js';
import { definition } from '../support/store.js';
import { Dice } from './dice.js';

const ASK = { permission_policy: { type: 'always_ask' } };
const CUSTOM = { type: 'custom', description: 'Asks the client.', input_schema: { type: 'object' } };

const TOOLS = [
  { type: 'agent_toolset_20260401', configs: [{ name: 'write', ...ASK }] },
  { ...CUSTOM, name: 'question' },
  { ...CUSTOM, name: 'purchase', ...ASK },
];

/** Seeds from this one on stand for sessions with several threads. */
const FIRST_TEAM_SEED = 1001;
/** Short ones that between them have a little of everything. In the first two, a child is slow to stop. */
export const TEAM_SEEDS = [1391, 1855, 1714, 2123, 1059, 2035];
/** From this one on, the agent starts workflow runs. */
const FIRST_WORKFLOW_SEED = 100_001;
/** The first has a run that is paused and resumed, and the second one that is stopped. */
export const WORKFLOW_SEEDS = [100_038, 100_044];
/** From this one on, the session has async tools. */
const FIRST_ASYNC_SEED = 200_001;
export const ASYNC_SEEDS = [200_020, 200_030];
/** As the thread of an interrupt, whichever child is at work when it is sent. */
export const A_CHILD = 'a child';
export const CHILD_SYSTEM = 'You are a child.';

export type Role = 'primary' | 'child' | 'advisor' | 'grader' | 'scripted';

export interface Send {
  /** When the client sends this: after so many ticks, or at that moment. It never waits past the end of a turn. */
  when: number | 'a call has started' | 'the turn is over';
  events: InputEvent[];
}

export interface ModelStep {
  ticks: number;
  thinks?: boolean;
  calls: string[];
  mishap?: 'overloaded' | 'broken' | 'cut' | 'billing';
}

export interface CallStep {
  ticks: number;
  /** How many ticks it takes to stop, once it is cancelled. */
  lingers?: number;
  death?: 'during the call' | 'before the checkpoint' | 'after the checkpoint';
}

export interface Scenario {
  seed: number;
  sends: Send[];
  /** The threads of a role take its steps in turn. */
  model: Partial<Record<Role, ModelStep[]>>;
  calls: CallStep[];
}

export function definitionOf(seed: number) {
  const alone = definition(TOOLS);
  if (seed < FIRST_TEAM_SEED) return alone;
  if (seed >= FIRST_ASYNC_SEED) return { ...alone, asyncTools: true };
  if (seed >= FIRST_WORKFLOW_SEED) {
    const workflows = { type: 'enabled', inline_agents: { type: 'enabled' }, predefined_agents: [] };
    const off = { type: 'disabled' };
    const multiagent = { type: 'multiagent_20261001', workflows, subagents: off, advisor: off };
    return { ...alone, agent: { ...alone.agent, multiagent } };
  }
  const worker = {
    ...alone.agent,
    type: 'agent',
    id: 'agent_01worker',
    name: 'worker',
    system: CHILD_SYSTEM,
  };
  const agents = [worker, { type: 'advisor', model: alone.agent.model.id }];
  return { ...alone, agent: { ...alone.agent, multiagent: { type: 'coordinator', agents } } };
}

export function scenarioOf(seed: number): Scenario {
  const dice = new Dice(`scenario ${seed}`);
  let messages = 0;
  const say = () => message(`Message ${++messages}.`);
  const interrupt = { type: 'user.interrupt' } as const;
  const instruct = { type: 'system.message', content: text('Be brief.') } as const;

  const send = (): Send => ({
    when: dice.pick(dice.between(0, 20), 'a call has started', 'the turn is over'),
    events: dice.pick(
      () => [say()],
      () => [say(), say()],
      () => [say(), instruct],
      () => [interrupt],
      () => [interrupt, say()],
    )(),
  });
  const tool = () =>
    dice.pick('bash', 'bash', 'bash', 'read', 'read', 'write', 'question', 'purchase', 'missing');
  const modelStep = (): ModelStep => ({
    ticks: dice.between(0, 3),
    thinks: dice.oneIn(2),
    calls: dice.oneIn(6) ? [] : dice.several(1, 3, tool),
    mishap: dice.oneIn(4) ? dice.pick('overloaded', 'broken', 'cut', 'cut', 'billing') : undefined,
  });
  const callStep = (): CallStep => ({
    ticks: dice.between(0, 6),
    death: dice.oneIn(3)
      ? dice.pick('during the call', 'before the checkpoint', 'after the checkpoint')
      : undefined,
  });

  if (seed < FIRST_TEAM_SEED) {
    return {
      seed,
      sends: [{ when: 0, events: [say()] }, ...dice.several(1, 2, send)],
      model: { primary: dice.several(2, 4, modelStep) },
      calls: dice.several(8, 8, callStep),
    };
  }

  if (seed >= FIRST_ASYNC_SEED) {
    const first: ModelStep = { ticks: 1, calls: ['run_script', dice.pick('question', 'write', 'bash')] };
    const later = () => ({
      ...modelStep(),
      calls: dice.several(0, 1, () => dice.pick('wait_for_task', 'stop_task', 'bash')),
    });
    return {
      seed,
      sends: [
        { when: 0, events: [say()] },
        { when: dice.between(2, 12), events: [say()] },
        ...dice.several(0, 1, send),
      ],
      model: { primary: [first, ...dice.several(1, 2, later)] },
      calls: dice.several(8, 8, callStep),
    };
  }

  const define = (): InputEvent => ({
    type: 'user.define_outcome',
    description: 'Do it.',
    rubric: { type: 'text', content: 'It is done.' },
    max_iterations: dice.between(1, 2),
  });
  const prompt = () => dice.pick(say, define)();
  const teamSend = (): Send => ({
    when: dice.pick(dice.between(0, 30), 'a call has started', 'the turn is over'),
    events: dice.pick(
      () => [prompt()],
      () => [interrupt],
      () => [interrupt, prompt()],
      () => [{ ...interrupt, session_thread_id: A_CHILD }],
    )(),
  });
  const steps = (least: number, most: number, ...tools: string[]) =>
    dice.several(least, most, () => {
      const step = modelStep();
      return { ...step, calls: step.calls.slice(0, 2).flatMap(() => dice.pick(...tools) ?? []) };
    });
  const fails: ModelStep = { ticks: 1, calls: [], mishap: 'billing' };
  if (seed >= FIRST_WORKFLOW_SEED) {
    const starts: ModelStep = { ticks: 1, calls: [dice.pick('workflow', 'workflow', 'hasty workflow')] };
    return {
      seed,
      sends: [{ when: 0, events: [prompt()] }, ...dice.several(0, 2, teamSend)],
      model: {
        primary: [starts, ...steps(0, 2, 'stop_workflow', 'list_workflows', 'question')],
        scripted: [...steps(0, 2, 'bash', 'bash', 'write', 'question'), ...dice.several(0, 2, () => fails)],
        grader: steps(1, 2, 'satisfied', 'needs_revision'),
      },
      calls: dice.several(8, 8, () => ({ ...callStep(), lingers: dice.pick(0, 0, 5, 25) })),
    };
  }
  return {
    seed,
    sends: [{ when: 0, events: [prompt()] }, ...dice.several(0, 2, teamSend)],
    model: {
      primary: steps(
        1,
        3,
        'delegate',
        'delegate',
        'delegate',
        'follow up',
        'follow up',
        'advisor',
        'bash',
        'question',
      ),
      child: [
        ...steps(0, 2, 'bash', 'bash', 'bash', 'read', 'write', 'question'),
        ...(dice.oneIn(4) ? [fails] : []),
      ],
      advisor: steps(1, 1),
      grader: steps(1, 3, 'bash', 'satisfied', 'satisfied', 'needs_revision', 'needs_revision'),
    },
    calls: dice.several(8, 8, () => ({ ...callStep(), lingers: dice.pick(0, 0, 5, 25) })),
  };
}
