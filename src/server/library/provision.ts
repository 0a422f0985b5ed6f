// A hand for a program, with no model. It has a session behind it, so its calls are logged, run once and checkpointed.

import { Mutex } from '../../base/mutex.js';
import { directHarness } from '../../harness/direct.js';
import { SCRIPTED_MODEL } from '../../model/capabilities.js';
import { isResult } from '../../session/events.js';
import type { SessionHead } from '../../session/session.js';
import { hasWork } from '../../session/state/state.js';
import { agentCreate } from '../../wire/agents.js';
import { textContent } from '../../wire/content.js';
import { messageOf } from '../../wire/errors.js';
import { HARNESS_KEY } from '../../wire/harnesses.js';
import { parse } from '../../wire/parse.js';
import { sessionCreate } from '../../wire/sessions.js';
import { failure, type ToolResult, toolResult } from '../../wire/tool-result.js';
import type { Serving } from '../core.js';
import type { Provisioned, ProvisionParams } from './provisioned.js';

const AGENT = {
  name: 'provision',
  model: SCRIPTED_MODEL,
  tools: [{ type: 'agent_toolset_20260401' }],
  metadata: { [HARNESS_KEY]: directHarness.name },
};

export async function provision(
  { services, log, workspaceId }: NonNullable<Serving['api']>,
  recipe: ProvisionParams,
  closed: AbortSignal,
): Promise<Provisioned> {
  const { agents, environments, sessions, conversations } = services;
  const caller = { workspaceId };
  const params = parse(sessionCreate, { agent: '', environment_id: '', ...recipe });
  const agent = agents.build(parse(agentCreate, AGENT));
  const made = params.environment_id ? undefined : await environments.create(caller, { name: AGENT.name });
  const environment_id = made?.id ?? params.environment_id;
  // The session has its own copy of both, so the agent is never stored and the environment need not stay.
  const { id } = await sessions
    .create(caller, { ...params, agent: { type: 'agent', id: agent.id }, environment_id }, undefined, {
      agent,
    })
    .finally(() => made && environments.delete(workspaceId, made.id));

  const calls = new Mutex();
  const releasing = new AbortController();
  const ended = AbortSignal.any([closed, releasing.signal]);
  const atRest = (signal: AbortSignal): Promise<SessionHead> =>
    log.until(id, caller, signal, async (head) =>
      hasWork(head.state) || Object.values(head.state.threads).some(({ turn }) => turn !== null)
        ? undefined
        : head,
    );
  const execute = async (name: string, input: unknown): Promise<ToolResult> => {
    const { state } = await atRest(ended);
    await conversations.send(caller, id, [
      { type: 'user.message', content: textContent(JSON.stringify({ name, input })) },
    ]);
    const events = await log.eventsOf(await atRest(ended), { from: state.length });
    const result = events.find(isResult);
    const problem = events.findLast((event) => event.type === 'session.error')?.error.message;
    return result
      ? toolResult(result.content ?? [], result.is_error ?? false)
      : failure(problem ?? 'The call did not run.');
  };
  const erase = async (): Promise<void> => {
    closed.throwIfAborted();
    await conversations.send(caller, id, [{ type: 'user.interrupt' }]);
    await atRest(closed);
    await sessions.delete(workspaceId, id);
  };
  let erased: Promise<void> | undefined;
  return {
    id: (await atRest(ended)).definition.hands[0].id,
    execute: (name, input) =>
      calls
        .run(() => execute(name, input))
        .catch((error: unknown) => failure(messageOf(ended.reason ?? error))),
    release() {
      releasing.abort(new Error('This hand has been released.'));
      erased ??= calls.run(erase);
      return erased;
    },
  };
}
