// What an agent of a workflow run gives its script: what it handed in, or else its last message, checked against any schema.

import * as z from 'zod';
import { Mutex } from '../../base/mutex.js';
import type { Logged, LoggedEvent } from '../../session/events.js';
import type { AgentEnding, WorkflowTask } from '../../session/rules/workflow-agents.js';
import { threadOf } from '../../session/state/state.js';
import { workflowIdOf } from '../../session/state/workflow-state.js';
import { textContent, textOf } from '../../wire/content.js';
import { messageOf } from '../../wire/errors.js';
import { jsonOrNothing } from '../../wire/parse.js';
import type { Claim } from '../claim.js';
import type { Run } from '../run.js';
import type { CheckSchema, SchemaVerdict } from '../scripts/script.js';
import { submittedIn } from '../team/submitted.js';
import { definitionOf, type TeamTool } from '../team/team-tool.js';

/** Goes in the system prompt. It never changes, so it is no part of the situation, which the fold keeps for each thread. */
export const FOR_SCRIPT =
  'You work for a script, and nobody can answer a question while you work. Other agents may be working in the same files. The script gets ' +
  'what you hand in with submit_result, or else your last message, and nothing else. So put your whole answer there, with no preamble.';

/** How often an agent is asked again. */
const MAX_REJECTIONS = 3;

const SUBMIT = definitionOf(
  'submit_result',
  'Hands in your answer, and ends your work.',
  z.object({ result: z.string().describe('Your whole answer. If it must fit a schema, it is the JSON') }),
);

/** A session's checks take turns, so that a slow schema takes up one process. */
const checks = new WeakMap<Claim, Mutex>();

/** Nothing for a thread that is not a workflow's. */
export async function taskOf(claim: Claim, threadId: string): Promise<WorkflowTask | undefined> {
  if (!workflowIdOf(threadOf(claim.head.state, threadId))) return undefined;
  return (await recordsOf(claim, threadId, 'workflow.task'))[0];
}

export function submitTool(check: CheckSchema): TeamTool {
  return {
    definition: SUBMIT,
    async perform(run, input, key) {
      const given = submittedIn(input);
      const ending = await judged(run, check, given);
      const rejection = 'rejection' in ending ? ending.rejection : undefined;
      await run.commit((thread) => {
        thread.append(
          rejection
            ? { type: 'workflow.rejection', reason: rejection }
            : { type: 'turn.yielded', report: textContent(given || ' ') },
        );
        const content = textContent(rejection ?? 'Submitted.');
        thread.append({ type: 'harness.result', content, is_error: rejection !== undefined, key });
      });
    },
  };
}

/** `said` is the last message of the turn that has just ended. What was submitted stands, even if a pause has come since. */
export async function endingOf(run: Run, check: CheckSchema, said: string): Promise<AgentEnding> {
  const submitted = (await recordsOf(run.claim, run.threadId, 'turn.yielded')).at(-1)?.report;
  if (submitted) return judged(run, check, textOf(submitted));
  return run.thread.refusal ? { error: "The agent's model refused." } : judged(run, check, said);
}

async function judged(
  { claim, threadId, task }: Run,
  check: CheckSchema,
  given: string,
): Promise<AgentEnding> {
  const reject = async (rejection: string): Promise<AgentEnding> =>
    (await recordsOf(claim, threadId, 'workflow.rejection')).length < MAX_REJECTIONS
      ? { rejection }
      : { error: `The agent gave no usable answer in ${MAX_REJECTIONS + 1} tries. ${rejection}` };
  if (given.trim() === '') return reject('The answer is empty.');
  const schema = task?.schema;
  if (schema === undefined) return { text: given };

  const json = ofString.safeParse(jsonOrNothing(schema)).success ? stringIn(given) : jsonIn(given);
  const checking = checks.get(claim) ?? new Mutex();
  checks.set(claim, checking);
  const verdict = await checking
    .run(() => check({ schema, json }, claim.signal))
    .catch((error: unknown): SchemaVerdict => ({ unusable: messageOf(error) }));
  if ('unusable' in verdict)
    return { error: `The answer could not be checked against the schema. ${verdict.unusable}` };
  if (verdict.faults.length === 0) return { text: json, is_json: true };
  return reject(
    `The answer must be only JSON that fits the schema, and does not:\n${verdict.faults.join('\n')}\n`,
  );
}

const ofString = z.object({ type: z.literal('string') });

/** Text that is asked for may hold numbers, brackets and fenced blocks, which are part of it. */
function stringIn(text: string): string {
  const whole = text.trim().replace(/^```(?:json)?(.*)```$/is, '$1');
  const value = jsonOrNothing(whole);
  return JSON.stringify(typeof value === 'string' ? value : text.trim());
}

/** Models put JSON in a fenced block, or after a sentence. Text with none stands for a string. */
function jsonIn(text: string): string {
  const fenced = text.split('```').at(-2)?.replace(/^json/i, '') ?? '';
  const between = (open: string, close: string): string =>
    text.slice(Math.max(text.indexOf(open), 0), text.lastIndexOf(close) + 1);
  const bracketed = [between('{', '}'), between('[', ']')].sort((a, b) => b.length - a.length);
  const found = [text, fenced, ...bracketed].find((candidate) => jsonOrNothing(candidate) !== undefined);
  return found?.trim() ?? JSON.stringify(text.trim());
}

/** They are at hand, unless a summary has come to stand for the start of the thread. */
async function recordsOf<Type extends LoggedEvent['type']>(
  claim: Claim,
  threadId: string,
  type: Type,
): Promise<Logged<Type>[]> {
  const loaded = claim.eventsOf(threadId);
  const events =
    loaded[0]?.type === 'thread.opened'
      ? loaded
      : (await claim.search({ threadId, types: [type], limit: 100 })).events;
  return events.filter((event): event is Logged<Type> => event.type === type);
}
