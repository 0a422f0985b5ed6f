// The run in which each session has another harness, whose process is killed too.

import { CODE_MODE, command, patch, script } from '../support/codex.js';
import { ofType } from '../support/conversation.js';
import { HARNESSES, on, processesOf } from '../support/harnesses.js';
import { agentParams } from './agent.js';
import type { Dice } from './dice.js';
import { unlessGone } from './sandboxes.js';
import { outputOf } from './work.js';

/** Long enough for a kill to land in the response, in its calls, or in the process that follows a wait. */
const MAX_DELAY_MS = 600;
const REQUESTS_PER_KILL = 5;
/** The last lines that a command prints, as JSON has them. */
const END_OF_OUTPUT = /\\n(unopened|sound)\\+n/;

/** For each session, the agents that it picks from. The stand-in knows a harness by the agent's system prompt. */
export function harnessAgents() {
  const variants = [...HARNESSES.map(({ name }) => on(name)), CODE_MODE];
  return variants.map((variant) =>
    (['always_allow', 'always_ask'] as const).map((policy) => ({
      ...agentParams(policy),
      ...variant,
      system: `[on ${variant.metadata['cuttle.harness']}]`,
    })),
  );
}

/** Kills a harness's processes soon after one has asked the model, and so while it is at work. */
export class HarnessKiller {
  /** The title of the harness, for each kill. */
  readonly kills: string[] = [];
  isActive = false;
  /** How often those that are processes have asked the model. The native one would outrun them all. */
  requests = 0;
  private readonly worked = new Set<string>();

  constructor(
    private readonly serverPid: () => number,
    private readonly dice: Dice,
    private readonly onKill: (fault: string) => void,
  ) {}

  /** Whether each has run a command, and has been killed if it is a process. */
  get hasTriedEach() {
    return HARNESSES.every(
      ({ name, title }) => this.worked.has(name) && (!title || this.kills.includes(title)),
    );
  }

  async hear({ system, messages }) {
    const harness = HARNESSES.find(({ name }) => JSON.stringify(system).includes(`[on ${name}]`));
    if (END_OF_OUTPUT.test(JSON.stringify(messages))) this.worked.add(harness.name);
    if (!harness.title) return;
    this.requests += 1;
    if (this.kills.includes(harness.title) && !this.dice.oneIn(REQUESTS_PER_KILL)) return;
    await this.dice.pause(MAX_DELAY_MS);
    const victims = this.isActive ? processesOf(harness, this.serverPid()) : [];
    for (const pid of victims) {
      if (!unlessGone(() => process.kill(pid, 'SIGKILL'))) continue;
      this.kills.push(harness.title);
      this.onKill(`${harness.title}, SIGKILL`);
    }
  }
}

/** A call of the agent's tools, as a model makes it with those that it is offered. Codex has none that reads. */
export function inTermsOf(tools, call) {
  const { name, input } = call;
  const { file_path: path, old_string, new_string, content } = input ?? {};
  const offered = (wanted: string) => tools.find((tool) => tool.name === wanted);
  if (offered('edit')?.input_schema.properties.edits && path) {
    const edits = old_string && [{ oldText: old_string, newText: new_string }];
    return [{ name, input: { path, edits, content } }];
  }
  if (offered(name)) return [call];
  if (name === 'read') return [];
  const own =
    name === 'bash'
      ? command(input.command, { yield_time_ms: 30_000 })
      : patch(`*** Update File: ${path}`, '@@', ` ${old_string}`, `+${new_string.split('\n')[1]}`);
  return [offered('exec') ? script(`text(await tools.exec_command(${JSON.stringify(own.input)}))`) : own];
}

export function commandsByHarness(sessions: { id: string; agent }[], histories: Map<string, unknown[]>) {
  const count = (name: string) =>
    sessions
      .filter(({ agent }) => agent.system === `[on ${name}]`)
      .flatMap(({ id }) => ofType(histories.get(id), 'agent.tool_result').filter(outputOf))
      .map(({ id }) => id);
  return Object.fromEntries(
    HARNESSES.map(({ name }) => [`Commands run by ${name}`, new Set(count(name)).size]),
  );
}
