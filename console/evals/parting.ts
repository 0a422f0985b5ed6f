// Where two transcripts part.

import { isSame } from '../json.js';
import { type Entry, isCallEntry } from '../session/entries.js';

/** The fields that hold what was said and done. Ids and times differ in any two runs. */
const CONTENT = [
  'type',
  'content',
  'note',
  'name',
  'mcp_server_name',
  'input',
  'is_error',
  'source',
  'error',
  'description',
  'explanation',
];

function contentOf({ event, result }: Entry): unknown {
  return [event, result ?? {}].map((record) =>
    Object.fromEntries(Object.entries(record).filter(([field]) => CONTENT.includes(field))),
  );
}

export function commonLength(left: Entry[], right: Entry[]): number {
  const parting = left.findIndex((entry, index) => {
    const other = right[index];
    return !other || !isSame(contentOf(entry), contentOf(other));
  });
  return parting === -1 ? left.length : parting;
}

/** Whether the entry at this place may still arrive or change, as more of its log is read. */
export function isUnsettled(entries: Entry[], index: number): boolean {
  const entry = entries[index];
  return !entry || (isCallEntry(entry) && !entry.result);
}
