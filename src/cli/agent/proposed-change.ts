// What a call of `edit` or `write` would do to its file, for the person who is asked to allow it.

import { posix } from 'node:path';
import type Anthropic from '@anthropic-ai/sdk';
import { structuredPatch } from 'diff';
import { readWhole } from '../../base/size-limits.js';
import { hunkLine } from '../client/diff-lines.js';
import { err } from '../client/terminal.js';
import type { Question } from './conversation.js';

interface ProposedChange {
  /** The names of the inputs that the diff stands for. */
  covers: string[];
  lines: string[];
}

const MAX_COMPARED_BYTES = 2 ** 20;
const MAX_CHANGED_LINES = 2000;

export async function proposedChange(
  client: Anthropic,
  sessionId: string,
  question: Question,
): Promise<ProposedChange | undefined> {
  const { type, name, input } = question.call;
  const { old_string: before, new_string: after, content } = input;
  if (type !== 'agent.tool_use') return undefined;
  if (name === 'edit' && typeof before === 'string' && typeof after === 'string') {
    // An edit is of part of a file, so it has no line numbers, and all of it is shown.
    const hunks = hunksOf(`${before}\n`, `${after}\n`, Number.POSITIVE_INFINITY);
    return hunks && { covers: ['old_string', 'new_string'], lines: hunks.slice(1).map(painted) };
  }
  if (name !== 'write' || typeof content !== 'string') return undefined;
  const saved = await savedText(client, sessionId, question).catch(() => undefined);
  const hunks = saved === undefined ? undefined : hunksOf(saved, content, 3);
  const whole = content.replace(/\n$/, '').split('\n');
  const lines = hunks ?? [
    '@@ The whole file, in place of any that is there @@',
    ...whole.map((line) => `+${line}`),
  ];
  return { covers: ['content'], lines: lines.map(painted) };
}

/** Gives nothing if the texts are the same, or too far apart to compare quickly. */
function hunksOf(before: string, after: string, context: number): string[] | undefined {
  const patch = structuredPatch('', '', before, after, '', '', { context, maxEditLength: MAX_CHANGED_LINES });
  if (!patch?.hunks.length) return undefined;
  return patch.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines,
  ]);
}

/** The file in the session's last checkpoint. It fails for one that is new, large, not text or not kept. */
export async function savedText(
  client: Anthropic,
  sessionId: string,
  { call, askedAt }: Pick<Question, 'call' | 'askedAt'>,
): Promise<string> {
  const { file_path, hand } = call.input;
  const query = { path: posix.resolve('/workspace', String(file_path)).replaceAll('%', '%25'), hand };
  const { body } = await client
    .get(`/v1/sessions/${sessionId}/events/${askedAt}/files/content`, { query, maxRetries: 0, timeout: 5000 })
    .asResponse();
  if (!body) return '';
  const bytes = await readWhole(body, MAX_COMPARED_BYTES, () => new Error('It is too large to compare.'));
  return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
}

function painted(line: string): string {
  return hunkLine(err, line);
}
