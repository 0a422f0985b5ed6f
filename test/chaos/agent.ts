// The agent under test: its tools, and what the stand-in has it do with them.

import type { Script } from '../../src/testing/index.js';
import { script, wait } from '../support/async-tools.js';
import { MODEL, TOOLSET } from '../support/client.js';
import { workflow } from '../support/workflows.js';
import type { Dice } from './dice.js';
import { command, edit, MEMORY, readMemory, rewriteMemory } from './work.js';

const LOOKUP = { type: 'custom', name: 'lookup', description: 'Looks.', input_schema: { type: 'object' } };

const CHILD = 'child';
const DELEGATE = 'send_to_agent';

export function agentParams(policy: 'always_allow' | 'always_ask') {
  const toolset = { ...TOOLSET, default_config: { permission_policy: { type: policy } } };
  return { name: policy, model: MODEL, tools: [toolset, LOOKUP] };
}

export function childParams() {
  return { ...agentParams('always_allow'), name: CHILD };
}

export function coordinatorParams(child: string) {
  return { ...agentParams('always_allow'), multiagent: { type: 'coordinator' as const, agents: [child] } };
}

export function scriptingParams() {
  const multiagent = { type: 'multiagent_20261001' as const, subagents: { type: 'disabled' as const } };
  return { ...agentParams('always_allow'), multiagent };
}

/** Makes up to three calls at a time, and ends the turn after a few rounds. No change, task or text comes twice. */
export function improvise(dice: Dice): Script {
  let [changes, tasks, responses] = [0, 0, 0];
  const newName = () => `change-${++changes}`;
  const call = (hasMemory: boolean) => {
    if (dice.oneIn(8)) return { name: LOOKUP.name };
    return dice.oneIn(4) ? edit(newName(), hasMemory && dice.oneIn(2)) : command(newName(), dice, hasMemory);
  };
  const delegation = () => ({ name: DELEGATE, input: { agent: CHILD, message: `task-${++tasks}` } });
  const scripted = () => `agent('task-${++tasks}')`;
  const run = () =>
    workflow(
      `phase('One'); const first = await Promise.all([${scripted()}, ${scripted()}]); phase('Two'); return [...first, await ${scripted()}];`,
    );
  return ({ system, tools, messages }) => {
    const hasMemory = JSON.stringify(system).includes(MEMORY);
    const scripts = tools.some(({ name }) => name === 'workflow');
    const leads = scripts || tools.some(({ name }) => name === DELEGATE);
    const isChild = messages[0].content[0].text?.startsWith('task-');
    // Each report gives its coordinator another turn, so only a user's message leads to a delegation.
    const isAsked = messages.at(-1).content.some(({ text }) => text?.startsWith('Message'));
    const delegates = leads && isAsked;
    const isAsync = tools.some(({ name }) => name === 'run_script');
    const work = () => {
      const reading = justRead(messages);
      if (reading) return [rewriteMemory(newName(), reading)];
      if (JSON.stringify(messages.at(-1)).includes('Started as the task')) return dice.pick([[], [wait()]]);
      if (isAsync && isAsked) return [inScript([command(newName(), dice, hasMemory), call(hasMemory)])];
      if (dice.oneIn(leads || isChild ? 3 : 4)) return [];
      if (hasMemory && dice.oneIn(3)) return [readMemory()];
      const calls = Array.from({ length: dice.pick([1, 1, 2, 3]) }, () => call(hasMemory));
      return isAsync && dice.oneIn(2) ? [inScript(calls)] : calls;
    };
    return {
      text: ['Thinking', ` aloud, ${++responses}.`],
      calls: [
        ...work(),
        ...Array.from({ length: delegates ? dice.pick([1, 2]) : 0 }, scripts ? run : delegation),
      ],
      midStream: () => dice.pause(50),
    };
  };
}

/** The first call, and then the others at once. */
function inScript(calls) {
  return script(`const [first, ...others] = ${JSON.stringify(calls)};
    const make = ({ name, input }) => tools[name](input).catch(() => {});
    await make(first);
    await Promise.all(others.map(make));`);
}

/** What the last response's `read` gave, if it had one. */
function justRead(messages) {
  const read = messages.at(-2)?.content.find(({ name }) => name === 'read');
  const result = read && messages.at(-1).content.find(({ tool_use_id }) => tool_use_id === read.id);
  const text = result && !result.is_error ? result.content[0].text : undefined;
  // It may have no result yet, and OpenAI's API cannot mark one as an error.
  return text?.includes('TOP') ? text : undefined;
}
