import { setTimeout as sleep } from 'node:timers/promises';
import type Anthropic from '@anthropic-ai/sdk';

type Client = Pick<Anthropic, 'beta'>;

export const inputsFor = (store, sessions) => [
  { type: 'memory_store' as const, memory_store_id: store.id },
  { type: 'sessions' as const, session_ids: sessions.map(({ id }) => id) },
];

/** The API has no stream for a dream, so this asks again and again, as any client does. */
async function until({ beta }: Client, { id }, isThere) {
  for (; ; await sleep(25)) {
    const dream = await beta.dreams.retrieve(id);
    if (dream.ended_at || isThere(dream)) return dream;
  }
}

export const starting = (client: Client, dream) => until(client, dream, ({ session_id }) => session_id);
export const ending = (client: Client, dream) => until(client, dream, () => false);

/** Has the stand-in play a script for each dream, which it knows by the dream's instructions. */
export function dreamScripts(cuttle) {
  const scripts = new Map();
  cuttle.scripts.set('', ({ messages }) => {
    const steps = scripts.get(/Script \d+\./.exec(JSON.stringify(messages[0]))?.[0]) ?? [];
    const step = steps[messages.filter(({ role }) => role === 'assistant').length] ?? { text: 'Done.' };
    return typeof step === 'function' ? step() : step;
  });
  /** A step may be a function that gives one. Gives the instructions. */
  return (...steps) => {
    const instructions = `Script ${scripts.size}.`;
    scripts.set(instructions, steps);
    return instructions;
  };
}
