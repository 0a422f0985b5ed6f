// The tools with which the primary agent starts, looks at and stops workflow runs.

import * as z from 'zod';
import type { Config } from '../../config/config.js';
import type { ThreadDraft } from '../../session/rules/draft.js';
import { createWorkflow, endWorkflow, TOO_MANY_RUNS } from '../../session/rules/workflows.js';
import { MAX_PHASES } from '../../session/schemas/workflows.js';
import type { SessionDefinition } from '../../session/session.js';
import { awaitsClient } from '../../session/state/open-calls.js';
import { threadOf } from '../../session/state/state.js';
import { membersByName } from '../../session/state/thread-agents.js';
import {
  openWorkflows,
  threadIdsOf,
  type WorkflowRun,
  workflowOf,
} from '../../session/state/workflow-state.js';
import { newId } from '../../wire/ids.js';
import { workflowRosterOf } from '../../wire/multiagent.js';
import { atomicTool, type TeamTool, ToolRefusal } from '../team/team-tool.js';
import { cutTo, shortName } from './agent-calls.js';

const GUIDE = `Starts a workflow: a script of yours that runs in the background, starts agents, and combines their answers. Use it when a job splits into many tasks, or into stages, such as reviewing every file or checking every finding. Do a small job yourself: each agent costs as much as a conversation of its own.
This returns at once. What the script returns comes to you later as a message, so end your turn if you have nothing else to do. Do not poll.

The script is the body of an async function, in plain JavaScript: use await, and return the result. It has no imports, files, network or timers, so no setTimeout: try again at once. What it prints with console.log comes to you at its end, even if it fails. Only its agents can act, and they work in the same files as you. It has two functions.

agent(prompt, options?) starts an agent, and gives a promise of its answer as a string. The agent sees nothing of this conversation or of other agents, so put all that it needs in the prompt. The promise rejects if the agent fails, which ends the run unless you catch it. The options are:
- schema: a JSON Schema. The answer is checked against it, and you get the parsed value. Use it whenever code reads the answer.
- label: a few words by which the user can tell this agent from the others.
- phase: the phase that it belongs to, if that is not the current one.
AGENTS

phase(name) tells the user that the run has reached one of the phases that you declared.

Start independent agents together, with Promise.all, and do not have two change the same file. 64 work at a time and the others wait. A run fails if it asks for more than 1,000. Return only what you need to read: more than 1 MB fails the run, so have agents write long output to files. For example:

phase('Find');
const { files } = await agent('List the route files in /workspace/src.', {
  schema: { type: 'object', properties: { files: { type: 'array', items: { type: 'string' } } }, required: ['files'] },
});
phase('Review');
const reviews = await Promise.all(files.map((file) =>
  agent(\`Review \${file} for missing access checks. Give each with its line, or say "none".\`, { label: file })
    .catch((error) => \`Not reviewed: \${error.message}\`)));
return files.map((file, index) => ({ file, review: reviews[index] }));`;

const INLINE = '- system: instructions for the agent, which has your model and tools.';

const phase = z.strictObject({ name: shortName, description: cutTo(256).nullish() });

const starting = z.strictObject({
  name: shortName.describe('A few words that tell the user what it does'),
  description: cutTo(256).optional(),
  phases: z
    .array(z.union([shortName.transform((name): z.output<typeof phase> => ({ name })), phase]))
    .max(MAX_PHASES)
    .optional()
    .describe('The stages that the script goes through, in order'),
  script: z.string().max(200_000).describe('The body of an async JavaScript function'),
});

const stopping = z.strictObject({ run_id: z.string() });

const PHASE_CALLS = /\bphase\(\s*(["'`])((?:(?!\1)[^\\$\n]){1,256})\1\s*\)/g;

export function workflowTools(definition: SessionDefinition, config: Config['workflows']): TeamTool[] {
  const { members, inline } = workflowRosterOf(definition.agent.multiagent);
  if (!inline && members.length === 0) return [];
  const description = GUIDE.replace('AGENTS', () => agentOptions(definition, inline));
  return [
    atomicTool('workflow', description, starting, (primary, input) => start(primary, input, config)),
    atomicTool('list_workflows', 'Shows how your open workflow runs stand.', z.strictObject({}), list),
    atomicTool(
      'stop_workflow',
      'Stops a workflow run for good. What its agents did to files stays.',
      stopping,
      stop,
    ),
  ];
}

function agentOptions(definition: SessionDefinition, inline: boolean): string {
  const members = [...membersByName(definition, workflowRosterOf)].map(
    ([name, { description }]) => `  ${JSON.stringify(name)}${description ? `: ${description}` : ''}`,
  );
  const named = `- agent${inline ? ', in place of system' : ', which is required'}: the name of one of these agents, which have their own instructions and tools.`;
  return [...(inline ? [INLINE] : []), ...(members.length > 0 ? [named, ...members] : [])].join('\n');
}

function start(
  primary: ThreadDraft,
  { name, description, phases: declared = [], script }: z.output<typeof starting>,
  { lifetime_seconds }: Config['workflows'],
): string {
  // The interrupt has already paused each run that there was.
  if (primary.awaits('user.interrupt'))
    throw new ToolRefusal('The session was interrupted, so no run was started.');
  // Clients are told every phase at the start, so those that the script names outright count as declared.
  const named = [...script.matchAll(PHASE_CALLS)].map(([, , given]) => phase.parse({ name: given }));
  const phases = new Map<string, string | null>();
  for (const each of [...declared, ...named])
    if (!phases.has(each.name) && phases.size < MAX_PHASES) phases.set(each.name, each.description ?? null);

  const run_id = createWorkflow(primary.session, {
    name,
    description: description ?? null,
    phases: [...phases].map(([name, description]) => ({ id: newId('wrph'), name, description })),
    script,
    lifetime_seconds,
  });
  if (!run_id) throw new ToolRefusal(`${TOO_MANY_RUNS} Wait for one to end, or stop one.`);
  return JSON.stringify({ run_id, status: 'started' });
}

function list({ session: { state } }: ThreadDraft): string {
  const runs = openWorkflows(state).map((run) => {
    const threads = threadIdsOf(state, run.id).map((id) => threadOf(state, id));
    return {
      run_id: run.id,
      name: run.name,
      status: statusOf(run),
      answered: run.answers - run.failures,
      failed: run.failures,
      working: threads.map(({ origin }) => origin?.name),
      waiting_for_the_user: threads.filter(({ calls }) => calls.some(awaitsClient)).length,
      expires_at: run.expiresAt,
    };
  });
  return JSON.stringify({ runs });
}

function statusOf({ status, interrupt, resultId }: WorkflowRun): string {
  if (resultId) return 'ending';
  if (interrupt) return 'paused by an interrupt';
  return status === 'idle' ? 'paused by the budget' : status;
}

function stop({ session }: ThreadDraft, { run_id }: z.output<typeof stopping>): string {
  if (!workflowOf(session.state, run_id))
    throw new ToolRefusal('No open run has that id. list_workflows gives those that are.');
  endWorkflow(session, run_id, { result: 'stopped' });
  return 'The run is being stopped. You get a report once its agents have.';
}
