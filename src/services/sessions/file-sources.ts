// An event that names a file is logged with the file's bytes. So a session, its forks and its exports never need the
// file again, and deleting it changes no later request.

import { buffer } from 'node:stream/consumers';
import type { Files, OpenFile } from '../../catalog/files.js';
import { contentOf } from '../../session/state/views.js';
import type { MediaBlock, ResultBlock } from '../../wire/content.js';
import { ApiError, ifFound, invalid, isNotFound, notFound, quote } from '../../wire/errors.js';
import { type InputEvent, MAX_RUBRIC_CHARACTERS } from '../../wire/events.js';
import { fits } from '../../wire/parse.js';
import { decodeTextFile } from '../../wire/text-file.js';

/** As base64, this is as much as a request could have held itself. */
const MAX_BYTES = 24 * 2 ** 20;
const MAX_OF_A_KIND = 100;

type FileBlock = MediaBlock & { source: { type: 'file' } };

/** Whether any of these events names a file. */
export function namesFiles(events: readonly InputEvent[]): boolean {
  return events.some((event) =>
    'rubric' in event ? event.rubric.type === 'file' : contentOf(event).some(isFileBlock),
  );
}

/** Puts the files' bytes into the events. A block whose file is missing stays as it is, and the turn reports it. */
export async function withFileContents(
  files: Pick<Files, 'open'>,
  workspaceId: string,
  events: readonly InputEvent[],
  field: string,
): Promise<InputEvent[]> {
  const named = events.flatMap(contentOf).filter(isFileBlock);
  for (const kind of ['image', 'document'])
    if (named.filter(({ type }) => type === kind).length > MAX_OF_A_KIND)
      throw invalid(`${field}: At most ${MAX_OF_A_KIND} ${kind}s of one request may come from files.`);

  const reader = new Reader((id) => files.open(workspaceId, id));
  const filled: InputEvent[] = [];
  for (const [index, event] of events.entries()) filled.push(await reader.fill(event, `${field}.${index}`));
  return filled;
}

/** Refuses what `withFiles` gave, if it could not find a file. */
export function requireFilled(events: readonly InputEvent[]): void {
  const unfilled = events.flatMap(contentOf).find(isFileBlock);
  if (unfilled) throw notFound('file', unfilled.source.file_id);
}

/** Reads the files of one request. */
class Reader {
  private room = MAX_BYTES;

  constructor(private readonly open: (id: string) => Promise<OpenFile>) {}

  async fill(event: InputEvent, field: string): Promise<InputEvent> {
    if (event.type === 'user.define_outcome' && event.rubric.type === 'file') {
      const content = await this.rubric(event.rubric.file_id, `${field}.rubric.file_id`);
      return { ...event, rubric: { type: 'text', content } };
    }
    if (!contentOf(event).some(isFileBlock)) return event;
    const content: object[] = [];
    for (const [index, block] of contentOf(event).entries())
      content.push(isFileBlock(block) ? await this.block(block, `${field}.content.${index}`) : block);
    return Object.assign({}, event, { content });
  }

  private async block(block: FileBlock, field: string): Promise<MediaBlock & { file_id?: string }> {
    const { file_id } = block.source;
    const opened = await ifFound(this.open(file_id));
    if (!opened) return block;
    const bytes = await this.read(opened, field);
    if (block.type === 'document' && bytes.toString('latin1', 0, 5) !== '%PDF-') {
      const data = await decodeTextFile(bytes);
      if (data !== undefined)
        return { ...block, file_id, source: { type: 'text', media_type: 'text/plain', data } };
    }
    const media_type = opened.file.mime_type;
    return { ...block, file_id, source: { type: 'base64', media_type, data: bytes.toString('base64') } };
  }

  private async rubric(id: string, field: string): Promise<string> {
    const opened = await this.open(id).catch((error: unknown) =>
      Promise.reject(
        isNotFound(error)
          ? new ApiError(404, `${field}: ${error.message}`, error.code).because('file missing')
          : error,
      ),
    );
    const refusal = (why: string): ApiError => invalid(`${field}: ${quote(opened.file.filename)} ${why}.`);
    const tooLong = `is over ${MAX_RUBRIC_CHARACTERS.toLocaleString('en')} characters`;
    if (opened.file.size_bytes > 4 * (MAX_RUBRIC_CHARACTERS + 1)) throw refusal(tooLong);
    const bytes = await this.read(opened, field);
    const text = await decodeTextFile(bytes);
    if (text === undefined || text.startsWith('%PDF-'))
      throw refusal('is not plain text in UTF-8. Save it as that');
    if (text.trim() === '') throw refusal('is empty');
    if (!fits(text, MAX_RUBRIC_CHARACTERS)) throw refusal(tooLong);
    return text;
  }

  private read({ file, bytes }: OpenFile, field: string): Promise<Buffer> {
    this.room -= file.size_bytes;
    if (this.room >= 0) return buffer(bytes);
    throw invalid(
      `${field}: The files that one request shows the model may hold at most 24 MB together. ` +
        `Mount ${quote(file.filename)} as a resource of the session.`,
    );
  }
}

function isFileBlock(block: ResultBlock): block is FileBlock {
  return (block.type === 'image' || block.type === 'document') && block.source.type === 'file';
}
