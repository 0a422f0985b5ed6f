import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type Anthropic from '@anthropic-ai/sdk';
import type { ChangedFile, SessionChanges } from '../../wire/changes.js';
import { hunkLine } from '../client/diff-lines.js';
import { err, out, withProgress } from '../client/terminal.js';
import { safe, safeLine } from '../safe-text.js';
import { eventAt, openSession } from './lookup.js';

const PAGE = 1000;
const MARKS = { added: 'A', deleted: 'D', modified: 'M', renamed: 'R' };

export interface DiffFlags {
  from?: string;
  to?: string;
  hand?: string;
  path?: string;
  includeIgnored?: boolean;
  includeGit?: boolean;
  stat?: boolean;
}

export async function diff(given: string, flags: DiffFlags): Promise<void> {
  const { client, session } = await openSession(given);
  await printDiff(client, session.id, flags);
}

/**
 * Prints the patch, or with `stat` a line for each file. A terminal gets colour and
 * nothing that it would obey. A pipe gets the exact bytes. What is said about the patch goes to stderr.
 */
export async function printDiff(client: Anthropic, sessionId: string, flags: DiffFlags = {}): Promise<void> {
  const route = `/v1/sessions/${sessionId}`;
  const query = {
    from: flags.from && (await eventAt(client, sessionId, flags.from, '--from')),
    to: flags.to && (await eventAt(client, sessionId, flags.to, '--to')),
    hand: flags.hand,
    path: flags.path,
    include_ignored: flags.includeIgnored,
    include_git: flags.includeGit,
  };
  const list = (page?: string): Promise<SessionChanges> =>
    withProgress('Comparing', () =>
      client.get(`${route}/changes`, {
        query: { ...query, page, count_lines: flags.stat, limit: flags.stat ? PAGE : 1 },
      }),
    );
  const changes = await list();
  if (flags.stat) {
    await printStat(changes, list);
  } else if (changes.total > 0) {
    const to = query.to ?? changes.to.event_id;
    const { body } = await client.get(`${route}/diff`, { query: { ...query, to } }).asResponse();
    const patch = body ?? Readable.from([]);
    await (process.stdout.isTTY ? printReadably(patch) : pipeline(patch, process.stdout, { end: false }));
  }
  for (const note of notesOn(changes)) err.line(err.paint('dim', safeLine(note)));
}

function notesOn({ total, path, ignored, warning }: SessionChanges): string[] {
  const files = total === 1 ? '1 file' : `${total || 'No'} files`;
  return [
    `${files} changed in ${path}.`,
    ...(ignored.length > 0 ? [`Left out, because git ignores them: ${ignored.join(', ')}`] : []),
    ...(warning ? [warning] : []),
  ];
}

async function printStat(
  first: SessionChanges,
  list: (page: string) => Promise<SessionChanges>,
): Promise<void> {
  for (let page: SessionChanges | undefined = first; page; ) {
    for (const file of page.data) out.line(statLine(file));
    page = page.next_page ? await list(page.next_page) : undefined;
  }
}

function statLine({ status, name, old, lines }: ChangedFile): string {
  const counts = lines
    ? out.paint('green', `+${lines.added}`.padStart(6)) + out.paint('red', ` -${lines.removed}`.padEnd(7))
    : '   binary'.padEnd(13);
  return `${MARKS[status]}${counts} ${safeLine(status === 'renamed' ? `${old?.name} → ${name}` : name)}`;
}

async function printReadably(patch: AsyncIterable<Uint8Array>): Promise<void> {
  let part: 'header' | 'hunks' | 'binary' = 'header';
  for await (const line of linesOf(patch)) {
    if (line.startsWith('diff --git ')) part = 'header';
    if (line.startsWith('@@ ')) part = 'hunks';
    if (line === 'GIT binary patch') {
      part = 'binary';
      out.line(out.paint('dim', 'A binary file. Its content is in the patch that a pipe or a file gets.'));
    }
    if (part === 'binary' || (part === 'header' && line.startsWith('index '))) continue;
    out.line(part === 'header' ? out.paint('bold', safe(line)) : hunkLine(out, line));
  }
}

/** Only a newline ends a line, and a patch ends with one. */
async function* linesOf(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = '';
  for await (const chunk of chunks) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split('\n');
    rest = lines.pop() ?? '';
    yield* lines;
  }
}
