// The three ways to stop a session: interrupt, archive and delete.

import { quote } from '../../wire/errors.js';
import { idempotent } from '../client/lists.js';
import { err, printJson } from '../client/terminal.js';
import { Failure } from '../exit.js';
import type { Removal } from '../resources/kinds.js';
import { type RemovalFlags, removeAt } from '../resources/removal.js';
import { safeLine } from '../safe-text.js';
import { openSession } from './lookup.js';

const EFFECTS = {
  archive: 'It takes no more messages, and can still be read.',
  delete: 'Its events and its files are erased.',
};

export async function interrupt(given: string, { json }: { json?: boolean }): Promise<void> {
  const { client, session } = await openSession(given);
  const answer = await client.beta.sessions.events.send(
    session.id,
    { events: [{ type: 'user.interrupt' }] },
    idempotent(),
  );
  if (json) printJson(answer);
  else
    err.line(safeLine(`Sent ${session.id} an interrupt. \`cuttle chat ${session.id}\` carries on with it.`));
}

export async function remove(removal: Removal, given: string, flags: RemovalFlags): Promise<void> {
  const { client, session } = await openSession(given);
  const { id, title, status } = session;
  if (status === 'running' || status === 'rescheduling')
    throw new Failure(
      `The session ${id} is at work. Stop it first, with \`cuttle sessions interrupt ${id}\`.`,
    );
  const subject = title ? `the session ${quote(title)} (${id})` : `the session ${id}`;
  await removeAt(client, { path: `/v1/sessions/${id}`, subject, removal, effect: EFFECTS[removal] }, flags);
}
