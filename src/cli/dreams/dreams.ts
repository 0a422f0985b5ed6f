// `list`, `show`, `cancel` and `archive`.

import type Anthropic from '@anthropic-ai/sdk';
import { stringify } from 'yaml';
import { inputsOf } from '../../wire/dream-facts.js';
import type { Dream } from '../../wire/dreams.js';
import { isId } from '../../wire/ids.js';
import { connect } from '../client/connection.js';
import { ago } from '../client/format.js';
import { idempotent, listOf } from '../client/lists.js';
import { printTable } from '../client/table.js';
import { err, out, printJson } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { type RemovalFlags, removeAt } from '../resources/removal.js';
import { safe, safeLine } from '../safe-text.js';
import { requireCompleted, untilEnded, type WaitFlags } from './wait.js';

const DREAMS = '/v1/dreams';

interface ListFlags {
  status?: Dream['status'][];
  archived?: boolean;
  limit: number;
  json?: boolean;
}

export async function list({ status, archived, limit, json }: ListFlags): Promise<void> {
  const { client } = await connect({ start: 'again' });
  const dreams = await listOf<Dream>(client, DREAMS, { statuses: status, include_archived: archived }, limit);
  if (json) return printJson(dreams);
  if (dreams.length === 0) return err.line('There is no dream.');
  printTable<Dream>(
    [
      { title: 'id', text: ({ id }) => id },
      { title: 'status', text: (dream) => dream.status },
      { title: 'input', text: (dream) => inputsOf(dream).storeId },
      { title: 'output', text: ({ outputs }) => outputs[0]?.memory_store_id ?? '' },
      {
        title: 'created',
        text: ({ created_at }) => (out.isTerminal ? ago(created_at) : created_at),
        style: () => 'dim',
      },
    ],
    dreams,
  );
}

export async function show(given: string, flags: WaitFlags): Promise<void> {
  const { client, dream: found } = await openDream(given);
  const dream = flags.wait ? await untilEnded(client, found, flags) : found;
  if (flags.json) printJson(dream);
  else out.write(safe(stringify(dream, { lineWidth: 0 })));
  if (flags.wait) requireCompleted(dream);
}

export async function cancel(given: string, { json }: { json?: boolean }): Promise<void> {
  const { client, dream } = await openDream(given);
  const answer = await client.beta.dreams.cancel(dream.id, {}, idempotent());
  if (json) printJson(answer);
  else err.line(safeLine(`Canceled the dream ${dream.id}.`));
}

export async function archive(given: string, flags: RemovalFlags): Promise<void> {
  const { client, dream } = await openDream(given);
  const target = { path: `${DREAMS}/${dream.id}`, subject: `the dream ${dream.id}` };
  await removeAt(client, { ...target, removal: 'archive', effect: 'Its memory stores stay.' }, flags);
}

async function openDream(given: string): Promise<{ client: Anthropic; dream: Dream }> {
  if (given !== 'last' && !isId(given))
    throw new Failure('Name a dream by its id, as `cuttle dreams list` shows it, or as "last".', EXIT.usage);
  const { client } = await connect({ start: 'again' });
  const [dream] =
    given === 'last'
      ? await listOf<Dream>(client, DREAMS, {}, 1)
      : [await client.get<Dream>(`${DREAMS}/${given}`)];
  if (!dream)
    throw new Failure('There is no dream yet. Start one with `cuttle dreams create`.', EXIT.notFound);
  return { client, dream };
}
