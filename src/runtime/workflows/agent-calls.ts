// From a script's call of `agent()` to the thread that serves it.

import * as z from 'zod';
import { firstCharacters } from '../../runner/shorten.js';
import type { Logged } from '../../session/events.js';
import type { Draft } from '../../session/rules/draft.js';
import { startAgent } from '../../session/rules/workflow-agents.js';
import { membersByName } from '../../session/state/thread-agents.js';
import { workflowOf } from '../../session/state/workflow-state.js';
import { quote } from '../../wire/errors.js';
import { workflowRosterOf } from '../../wire/multiagent.js';
import { describeIssues, text } from '../../wire/parse.js';
import type { ScriptRequest } from '../scripts/script.js';

type Plan = Pick<Logged<'workflow_run.created'>, 'workflow_run_id' | 'phases'>;

const jsonType = z.enum(['object', 'array', 'string', 'number', 'integer', 'boolean', 'null']);

/** Text that is cut to a length, and never refused for being longer. */
export const cutTo = (length: number) =>
  z.string().transform((given) => firstCharacters(given, length).toWellFormed());
export const shortName = cutTo(64);

const agentCall = z.object({
  prompt: z.string().regex(/\S/, 'Must not be empty'),
  options: z
    .strictObject({
      agent: z.string().nullish(),
      system: text(0, 100_000).nullish(),
      label: shortName.nullish(),
      phase: shortName.nullish(),
      schema: z.looseObject({ type: z.union([jsonType, z.array(jsonType)]).optional() }).nullish(),
    })
    .nullish(),
});

export function phaseIdOf({ phases }: Plan, given: unknown): string | undefined {
  const { data: name } = shortName.safeParse(given);
  return phases.find((phase) => phase.name === name)?.id;
}

/** Starts the call's thread, or else answers it with the reason why not. */
export function serveAgentCall(draft: Draft, plan: Plan, request: ScriptRequest, is_retry?: true): void {
  const refusal = tryToStart(draft, plan, request, is_retry);
  if (refusal === undefined) return;
  const { workflow_run_id } = plan;
  draft.append({
    type: 'workflow.answer',
    workflow_run_id,
    call: request.number,
    error: `agent(): ${refusal}`,
  });
}

function tryToStart(draft: Draft, plan: Plan, request: ScriptRequest, is_retry?: true): string | undefined {
  const { workflow_run_id } = plan;
  const { number: call, args } = request;
  const { data, error } = agentCall.safeParse({ prompt: args[0], options: args[1] });
  if (error) return describeIssues(error);

  const { agent, system, label, phase, schema } = data.options ?? {};
  const members = membersByName(draft.definition, workflowRosterOf);
  const member = members.get(agent ?? '');
  const names = `The predefined agents are: ${[...members.keys()].map(quote).join(', ') || 'none'}.`;
  if (agent && !member) return `There is no agent named ${quote(agent)}. ${names}`;
  if (member && system) return `${quote(member.name)} has its own instructions. Leave system out.`;
  if (!member && !workflowRosterOf(draft.definition.agent.multiagent).inline)
    return `Inline agents are disabled, so options.agent is required. ${names}`;

  const name = member?.name ?? (label || 'agent');
  const task = {
    workflow_run_phase_id:
      phaseIdOf(plan, phase) ?? workflowOf(draft.state, workflow_run_id)?.phase?.id ?? null,
    label: label || null,
    system: system || undefined,
    schema: schema ? JSON.stringify(schema) : undefined,
  };
  const demand =
    task.schema && `\n\nYour answer must be only JSON, and fit this JSON Schema:\n${task.schema}`;
  startAgent(
    draft,
    { role: 'workflow', name, workflow_run_id, call, member: agent || undefined, is_retry },
    task,
    data.prompt + (demand ?? ''),
  );
  return undefined;
}
