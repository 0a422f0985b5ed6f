// The tools that read what an agent has delivered.

import * as z from 'zod';
import { readUpTo } from '../../base/size-limits.js';
import { invalid } from '../../wire/errors.js';
import type { FilePage, FileResource } from '../../wire/files.js';
import type { RouteClient } from './route-client.js';
import { id, MAX_TEXT, READS, sessionId, tool } from './tool.js';

const IMAGE_TYPES = ['image/png', 'image/jpeg', 'image/gif', 'image/webp'];
/** In base64 this is 4 MB, which models take as one image. */
const MAX_IMAGE_BYTES = 3_000_000;
const MAX_BINARY_BYTES = 1_000_000;

const output = z.object({
  file_id: z.string(),
  name: z.string(),
  mime_type: z.string(),
  size_bytes: z.number(),
});

export const outputPage = z.object({
  outputs: z.array(output),
  next_page: z.string().optional().describe('If there are more outputs, pass this to list_outputs'),
});

export const listOutputs = tool({
  name: 'list_outputs',
  title: 'List outputs',
  description: 'Lists the files that a session has delivered, which are those in its /mnt/session/outputs.',
  annotations: READS,
  inputSchema: z.strictObject({ session_id: sessionId, page: z.string().optional() }),
  outputSchema: outputPage,
  async run({ session_id, page }, { api }) {
    // To the list of files, a session that does not exist is only one with no files.
    await api.get(`/v1/sessions/${session_id}/diagnosis`);
    return outputsOf(api, session_id, page);
  },
});

export const getOutput = tool({
  name: 'get_output',
  title: 'Read an output',
  description:
    'Reads a file that a session has delivered. Long text comes in parts. An image of up to 3 MB, or another file of ' +
    'up to 1 MB, is attached whole.',
  annotations: READS,
  inputSchema: z.strictObject({
    file_id: id.describe('From list_outputs or wait_for_task'),
    offset: z.int().min(0).default(0).describe('For text: the next_offset of the last part'),
  }),
  outputSchema: output.extend({
    text: z.string().optional(),
    next_offset: z.number().optional().describe('Set if there is more text'),
    note: z.string().optional(),
  }),
  async run({ file_id, offset }, { api, signal, attach }) {
    const about = outputOf(await api.get(`/v1/files/${file_id}`));
    const { mime_type: mimeType, size_bytes } = about;
    if (offset > size_bytes) throw invalid(`offset: The file has only ${size_bytes} bytes.`);
    const path = `/v1/files/${file_id}/content`;
    const read = async (from: number, most: number): ReturnType<typeof readUpTo> =>
      readUpTo(skipping(from, await api.stream(path, signal)), most);

    const isImage = IMAGE_TYPES.includes(mimeType);
    if (!isImage) {
      const { bytes, cut } = await read(offset, MAX_TEXT);
      const text = textIn(bytes, cut);
      if (text !== undefined)
        return { ...about, text, next_offset: cut ? offset + Buffer.byteLength(text) : undefined };
      if (offset > 0)
        throw invalid(`offset: No text in UTF-8 begins there. For the whole file, GET ${path}.`);
    }
    if (size_bytes > (isImage ? MAX_IMAGE_BYTES : MAX_BINARY_BYTES))
      return { ...about, note: `It is too large to attach. To download it, GET ${path} with the same key.` };
    const data = (await read(0, size_bytes)).bytes.toString('base64');
    const resource = { uri: `cuttle://files/${file_id}`, mimeType, blob: data };
    attach(isImage ? { type: 'image', mimeType, data } : { type: 'resource', resource });
    return about;
  },
});

export async function outputsOf(
  api: RouteClient,
  scope_id: string,
  page = '',
): Promise<z.output<typeof outputPage>> {
  const query = new URLSearchParams({ scope_id, page, limit: '100' });
  const { data, next_page } = await api.get<FilePage>(`/v1/files?${query}`);
  return {
    outputs: data.filter(({ downloadable }) => downloadable).map(outputOf),
    next_page: next_page ?? undefined,
  };
}

function outputOf({ id, filename, mime_type, size_bytes }: FileResource): z.output<typeof output> {
  return { file_id: id, name: filename, mime_type, size_bytes };
}

async function* skipping(bytes: number, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let left = bytes;
  for await (const chunk of chunks) {
    if (left < chunk.length) yield chunk.subarray(left);
    left = Math.max(left - chunk.length, 0);
  }
}

/** Nothing, if the bytes are not text. A character that was cut in two is left for the next part. */
function textIn(bytes: Buffer, isCut: boolean): string | undefined {
  try {
    const text = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes, { stream: isCut });
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}
