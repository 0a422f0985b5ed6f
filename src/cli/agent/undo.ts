// Takes a turn back, by forking the session from before it.

import type Anthropic from '@anthropic-ai/sdk';
import type { SessionResource } from '../../wire/sessions.js';
import { idempotent } from '../client/lists.js';
import { shownText } from '../client/transcript.js';
import { Failure } from '../exit.js';
import { budgetLeft } from './budget.js';

export const PROMPT_TYPES = ['user.message', 'user.define_outcome'] as const;

/** Gives the fork, and the message that began the turn. */
export async function forkBeforeLastTurn(
  client: Anthropic,
  sessionId: string,
): Promise<{ fork: SessionResource; message: string }> {
  const { message, restBefore } = await lastTurn(client, sessionId);
  if (message === undefined) throw new Failure('There is nothing to undo.');
  const parent = await client.beta.sessions.retrieve(sessionId);
  const body = {
    event_id: restBefore ?? (await eventBeforeFirstTurn(client, sessionId)),
    title: restBefore ? parent.title : null,
    budget: budgetLeft(parent),
  };
  return { fork: await client.post(`/v1/sessions/${sessionId}/fork`, { body, ...idempotent() }), message };
}

/** Questions, and messages that were sent while the agent worked, are part of the turn. */
async function lastTurn(
  client: Anthropic,
  sessionId: string,
): Promise<{ message?: string; restBefore?: string }> {
  let message: string | undefined;
  for await (const event of client.beta.sessions.events.list(sessionId, {
    order: 'desc',
    limit: 50,
    types: [...PROMPT_TYPES, 'session.status_idle'],
  })) {
    if (event.type === 'user.message' && event.processed_at) message = shownText(event.content);
    if (event.type === 'user.define_outcome') message = event.description;
    const isRest = event.type === 'session.status_idle' && event.stop_reason.type !== 'requires_action';
    if (isRest && message !== undefined) return { message, restBefore: event.id };
  }
  return { message };
}

async function eventBeforeFirstTurn(client: Anthropic, sessionId: string): Promise<string> {
  let before: string | undefined;
  for await (const event of client.beta.sessions.events.list(sessionId, { limit: 20 })) {
    if (PROMPT_TYPES.some((type) => type === event.type)) break;
    before = event.id;
  }
  if (before) return before;
  throw new Failure(
    'This session has nothing before that turn to go back to. Start a new one with `cuttle chat`.',
  );
}
