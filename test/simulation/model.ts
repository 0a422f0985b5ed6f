import { ModelError, type Provider } from '../../src/model/model.js';
import { jsonBody } from '../../src/model/providers/json-body.js';
import { messagesBody } from '../../src/model/providers/messages-request.js';
import { ResponseBuilder } from '../../src/model/providers/messages-response.js';
import { plainTarget } from '../../src/model/providers/upstream.js';
import { streamReply } from '../../src/model/stand-in/reply.js';
import type { MessagesRequest } from '../../src/model/stand-in/request.js';
import { findFault } from '../../src/model/stand-in/rules.js';
import { ticks } from './clock.js';
import type { History } from './history.js';
import type { Life } from './life.js';
import { CHILD_SYSTEM, type ModelStep, type Role, type Scenario } from './scenario.js';

const LAST_STEP: ModelStep = { ticks: 1, calls: [] };
const SCRIPTS = {
  workflow: `const ask = (...given) => agent(...given).catch(() => 'failed');
    phase('One');
    const first = await Promise.all([ask('Left.'), ask('Right.')]);
    phase('Two');
    return [...first, await ask('Add ' + first, { schema: { type: 'integer' } })];`,
  'hasty workflow': `const first = agent('Left.').catch(() => 'failed'); agent('Right.'); return [await first];`,
};

/** The stand-in, in process. Each request takes its role's next step, so one that is repeated gets another answer, as from a real model. */
export function simulatedModel(steps: Scenario['model'], history: History, life: Life): Provider {
  return {
    windowOf: () => 1_000_000,
    async respond(model, request, { signal, onProgress, holder }) {
      await life.pass('a model request is about to leave');
      signal.throwIfAborted();
      const body = JSON.parse(jsonBody(messagesBody(plainTarget(model), request)));
      const fault = findFault(body, { contextWindow: 1_000_000 });
      const role = roleOf(body);
      const step =
        steps[role]?.[history.requests.filter((earlier) => earlier.role === role).length] ?? LAST_STEP;
      const number = history.requests.push({ body, fault, role, threadId: holder.threadId }) - 1;
      if (fault) throw new ModelError('invalid_request', 'The request was refused', { said: fault });

      const stream = streamReply(body, {
        thinking: step.thinks ? 'Let me see.' : undefined,
        text: `${number}`,
        calls: step.calls.map((name, index) => callOf(name, `${name} ${number}.${index}`, body)),
        stopReason: step.mishap === 'cut' ? 'max_tokens' : undefined,
      });
      await ticks(step.ticks);
      await life.pass('a model response has arrived');
      signal.throwIfAborted();

      if (step.mishap === 'overloaded' || step.mishap === 'billing')
        throw new ModelError(step.mishap, 'The model failed');
      const response = new ResponseBuilder(model.id, { onProgress });
      for (const event of step.mishap === 'broken' ? stream.slice(0, -2) : stream) response.push(event);
      return response.finish();
    },
  };
}

function roleOf({ system, tools = [] }: MessagesRequest): Role {
  if (tools.length === 0) return 'advisor';
  if (tools.some(({ name }) => name === 'report_outcome')) return 'grader';
  if (JSON.stringify(system).includes('You work for a script')) return 'scripted';
  return JSON.stringify(system).includes(CHILD_SYSTEM) ? 'child' : 'primary';
}

/** It returns its results in the order that it had them, and the label of a later call depends on that order. */
function scriptOf(label: string) {
  return `const given = [];
    const keep = (text) => given.push(text);
    const call = (name, part) => tools[name]({ label: '${label} ' + part }).then(keep, ({ message }) => keep(message));
    await Promise.all([call('bash', 'a'), call('purchase', 'b')]);
    await call('bash', 'after ' + given[0].slice(0, 3));
    await call('bash', 'last');
    return given;`;
}

/** Each call has its label somewhere in its input. */
function callOf(name: string, label: string, { messages }: MessagesRequest) {
  if (name in SCRIPTS) return { name: 'workflow', input: { name: label, script: SCRIPTS[name] } };
  if (name === 'list_workflows') return { name, input: {} };
  if (name === 'stop_workflow')
    return { name, input: { run_id: JSON.stringify(messages).match(/wrun_\w+/)?.[0] ?? 'none' } };
  if (name === 'run_script') return { name, input: { script: scriptOf(label) } };
  if (name === 'wait_for_task') return { name, input: {} };
  if (name === 'stop_task')
    return { name, input: { task: JSON.stringify(messages).match(/script_\d+/)?.[0] ?? 'none' } };
  if (name === 'advisor') return { name, input: { question: label } };
  if (name === 'satisfied' || name === 'needs_revision')
    return { name: 'report_outcome', input: { result: name, explanation: label } };
  if (name !== 'delegate' && name !== 'follow up') return { name, input: { label } };
  const thread_id = name === 'follow up' && JSON.stringify(messages).match(/sthr_\w+/)?.[0];
  return {
    name: 'send_to_agent',
    input: { message: label, ...(thread_id ? { thread_id } : { agent: 'worker' }) },
  };
}
