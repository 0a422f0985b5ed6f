import type Anthropic from '@anthropic-ai/sdk';
import type { LoggedEvent } from '../../session/events.js';
import type { Page } from '../../wire/paging.js';
import type { SessionResource } from '../../wire/sessions.js';
import { connect } from '../client/connection.js';
import { EXIT, Failure } from '../exit.js';

/** The session that a command was given: an id, or `last` for the newest. */
export async function openSession(given: string): Promise<{ client: Anthropic; session: SessionResource }> {
  const { client } = await connect({ start: 'again' });
  return { client, session: await sessionNamed(client, given) };
}

export async function sessionNamed(client: Anthropic, given: string): Promise<SessionResource> {
  if (!/^\w+$/.test(given))
    throw new Failure(
      'Name a session by its id, as `cuttle sessions list` shows it, or as "last".',
      EXIT.usage,
    );
  if (given !== 'last') return client.beta.sessions.retrieve(given);
  const [session] = (await client.beta.sessions.list({ limit: 1 })).data;
  if (!session) throw new Failure('There is no session yet. Start one with `cuttle run`.', EXIT.notFound);
  return session;
}

export function requireOpen({ id, archived_at, status }: SessionResource): void {
  if (archived_at || status === 'terminated')
    throw new Failure(`This session has ended. \`cuttle sessions fork ${id}\` makes one that carries on.`);
}

/** The id of the event that a flag names. The console knows an event by its position in the log. */
export async function eventAt(
  client: Anthropic,
  sessionId: string,
  given: string,
  flag: string,
): Promise<string> {
  if (!/^\d{1,9}$/.test(given)) return given;
  const query = { from: given, limit: 1 };
  const [event] = (await client.get<Page<LoggedEvent>>(`/v1/sessions/${sessionId}/log`, { query })).data;
  if (!event) throw new Failure(`${flag}: This session has no event ${given}.`, EXIT.usage);
  return event.id;
}
