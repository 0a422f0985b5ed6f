import { stripVTControlCharacters } from 'node:util';
import type { LoggedEvent } from '../../session/events.js';
import {
  describeEnding,
  describeVisit,
  type PastVisit,
  recordingIn,
  recordingQuery,
  VISIT_BOUNDS,
  visitsIn,
} from '../../session/visit-history.js';
import { quote } from '../../wire/errors.js';
import { ago } from '../client/format.js';
import { listOf } from '../client/lists.js';
import { type Column, printTable } from '../client/table.js';
import { err, out, printJson } from '../client/terminal.js';
import { EXIT, Failure } from '../exit.js';
import { safe } from '../safe-text.js';
import { openSession } from './lookup.js';

const COLUMNS: Column<PastVisit>[] = [
  { title: 'ID', text: ({ opened }) => opened.visit_id },
  { title: 'OPENED', text: ({ opened }) => ago(opened.processed_at) },
  { title: 'BY', text: ({ opened }) => opened.actor?.name ?? opened.key_id },
  { title: 'HAND', text: ({ opened }) => opened.hand },
  { title: 'ENDING', text: describeEnding },
  { title: 'WHAT', text: describeVisit },
];

/** Lists them all, or prints what one showed. */
export async function visits(
  given: string,
  wanted: string | undefined,
  { json }: { json?: boolean },
): Promise<void> {
  const { client, session } = await openSession(given);
  const read = (query: object): Promise<LoggedEvent[]> =>
    listOf(client, `/v1/sessions/${session.id}/log`, query);
  const all = visitsIn(await read({ types: VISIT_BOUNDS }));
  if (wanted === undefined) {
    if (json) return printJson(all);
    return all.length > 0
      ? printTable(COLUMNS, all)
      : err.line("Nobody has been in this session's sandboxes.");
  }
  const visit = all.findLast(({ opened }) => wanted === 'last' || opened.visit_id === wanted);
  if (!visit) throw new Failure(`This session has no visit ${quote(wanted)}.`, EXIT.notFound);
  const recording = recordingIn(await read(recordingQuery(visit)), visit);
  if (json) printJson({ ...visit, recording });
  else
    out.line(
      safe(
        stripVTControlCharacters(recording)
          .replace(/\r+\n?/g, '\n')
          .trimEnd(),
      ),
    );
}
