// pi's own code does the slicing, scaling and matching, on a file that the agent's `read` has given whole.

import { SCRIPT_RESULT, WORKSPACE } from '../../../runner/protocol.js';
import { asOneEdit } from '../../vendor/one-edit.js';
import type { PiContent } from '../protocol.js';
import type { Inputs, Pi } from './package.js';
import { type Steps, saying } from './steps.js';

const TOO_LARGE = /^read: .*Read it in parts with view_range/s;
const NO_EXACT_MATCH = /^edit: .*old_string/s;
/** What stands for content that pi has no form for. */
const PDF = '[document]';

export async function read(pi: Pi, steps: Steps, input: Inputs['read']): Promise<PiContent[]> {
  const file = await unlessTooLarge(steps.take('read', { file_path: input.path }));
  if (!file) return saying(await readPart(pi, steps, input));
  if (file.type === 'text' && file.text === PDF)
    throw new Error(`${input.path} is a PDF. Use bash to turn it into text or images.`);
  const bytes = file.type === 'text' ? Buffer.from(file.text) : Buffer.from(file.data, 'base64');
  const operations = {
    access: async () => {},
    readFile: async () => bytes,
    detectImageMimeType: async () => (file.type === 'image' ? file.mimeType : undefined),
  };
  return (await pi.createReadToolDefinition(WORKSPACE, { operations }).execute(steps.callId, input)).content;
}

/** One line more than is wanted says whether the file goes on. */
async function readPart(pi: Pi, steps: Steps, { path, offset = 1, limit }: Inputs['read']): Promise<string> {
  const first = Math.max(Math.floor(offset), 1);
  const wanted =
    limit && limit >= 1 ? Math.min(Math.floor(limit), pi.DEFAULT_MAX_LINES) : pi.DEFAULT_MAX_LINES;
  for (let count = wanted; count > 0; count = Math.floor(count / 10)) {
    const part = await unlessTooLarge(
      steps.take('read', { file_path: path, view_range: [first, first + count], line_numbers: true }),
    );
    if (part?.type !== 'text') continue;
    if (part.text === '') throw new Error(`Offset ${offset} is beyond end of file`);
    const lines = part.text.split('\n').map((line) => line.replace(/^\d+\t/, ''));
    const { content, outputLines } = pi.truncateHead(`${lines.slice(0, count).join('\n')}\n`);
    if (outputLines === 0) break;
    const [shown, next] = [content.split('\n', outputLines).join('\n'), first + outputLines];
    return outputLines < lines.length
      ? `${shown}\n\n[Showing lines ${first}-${next - 1}. Use offset=${next} to continue.]`
      : shown;
  }
  throw new Error(`Line ${first} or the next is too long to show. Use bash, with sed and head -c.`);
}

/** All of a call's edits are one call of the agent's `edit`, so they are confirmed together, and all or none are made. */
export async function edit(pi: Pi, steps: Steps, input: Inputs['edit']): Promise<PiContent[]> {
  const { path: file_path, edits } = input;
  const [only] = edits.length === 1 && edits[0]?.oldText !== edits[0]?.newText ? edits : [];
  try {
    if (only) {
      await steps.take('edit', { file_path, old_string: only.oldText, new_string: only.newText });
      return saying(`Successfully replaced 1 block(s) in ${file_path}.`);
    }
  } catch (error) {
    // pi may yet match it, with other quotes or spaces.
    if (!(error instanceof Error && NO_EXACT_MATCH.test(error.message))) throw error;
  }
  const file = await unlessTooLarge(steps.take('read', { file_path }));
  if (!file)
    throw new Error(
      `Nothing was changed. In a file of over ${SCRIPT_RESULT.inWords}, give one edit a call, whose oldText occurs exactly once.`,
    );
  if (file.type !== 'text') throw new Error(`${file_path} is not a text file.`);
  const operations = {
    access: async () => {},
    readFile: async () => Buffer.from(file.text),
    async writeFile(_: string, content: string) {
      await steps.take('edit', { file_path, ...asOneEdit(file.text, content) });
    },
  };
  return (await pi.createEditToolDefinition(WORKSPACE, { operations }).execute(steps.callId, input)).content;
}

function unlessTooLarge(reading: Promise<PiContent>): Promise<PiContent | undefined> {
  return reading.catch((error: Error) => (TOO_LARGE.test(error.message) ? undefined : Promise.reject(error)));
}
