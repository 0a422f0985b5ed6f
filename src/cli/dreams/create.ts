import type Anthropic from '@anthropic-ai/sdk';
import { DEFAULT_MODEL } from '../../model/capabilities.js';
import { DREAM_KEY } from '../../wire/dream-facts.js';
import type { Dream } from '../../wire/dreams.js';
import { whyNotReady } from '../../wire/model-sources.js';
import { connect } from '../client/connection.js';
import { idempotent, idOf, modelSourcesOf } from '../client/lists.js';
import { err, out, printJson } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { safeLine } from '../safe-text.js';
import { sessionNamed } from '../sessions/lookup.js';
import { requireCompleted, untilEnded, type WaitFlags } from './wait.js';

interface Flags extends WaitFlags {
  recent?: number;
  model?: string;
  instructions?: string;
  inPlace?: boolean;
}

export async function create(store: string, sessions: string[], flags: Flags): Promise<void> {
  const { model = DEFAULT_MODEL, instructions, recent, json } = flags;
  if (sessions.length === 0 && !recent)
    throw new Failure('Name the sessions for it to read, or add --recent with how many.', EXIT.usage);
  const { client, local } = await connect({ start: 'again' });
  const problem = whyNotReady(await modelSourcesOf(client), model);
  if (problem) throw new Failure(`${problem} Or choose another with --model.`);

  const memory_store_id = await idOf(client, 'memory_store', store);
  const ids = new Set(recent ? await recentSessions(client, memory_store_id, recent) : []);
  for (const given of sessions) ids.add((await sessionNamed(client, given)).id);
  if (ids.size === 0)
    throw new Failure('No session has had this store. Name the sessions to read.', EXIT.usage);
  const body = {
    inputs: [
      { type: 'memory_store', memory_store_id },
      { type: 'sessions', session_ids: [...ids] },
    ],
    model,
    instructions,
    output_behavior: flags.inPlace ? { type: 'update_existing', memory_store_id } : undefined,
  };
  const created = await client.post<Dream>('/v1/dreams', { body, ...idempotent() });
  if (!json) out.line(safeLine(created.id));

  // A temporary server ends with its command, and the dream would stand still.
  if (!flags.wait && !local?.isTemporary) {
    if (json) printJson(created);
    else err.line(safeLine(`\`cuttle dreams show ${created.id} --follow\` watches it.`));
    return;
  }
  const dream = await untilEnded(client, created, flags);
  if (json) printJson(dream);
  requireCompleted(dream);
  err.line(safeLine(`The result is in the memory store ${dream.outputs[0]?.memory_store_id}.`));
}

/** Dreams' own sessions are left out. */
async function recentSessions(client: Anthropic, memory_store_id: string, count: number): Promise<string[]> {
  const ids: string[] = [];
  for await (const { id, metadata } of client.beta.sessions.list({ memory_store_id, include_archived: true }))
    if (!(DREAM_KEY in metadata) && ids.push(id) === count) break;
  return ids;
}
