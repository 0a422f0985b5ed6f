// From a draft to the files that a session mounts, and the events that it is sent.
// The same draft always gives the same requests, so a second try is known for one.

import type {
  BetaManagedAgentsUserMessageEventParams as MessageParams,
  BetaManagedAgentsUserDefineOutcomeEventParams as OutcomeParams,
} from '@anthropic-ai/sdk/resources/beta/sessions/events';
import { api } from '../api/client.js';
import type { Draft } from './draft.js';
import type { FileParams } from './files.js';
import type { Upload } from './uploads.js';

const UPLOADS = '/mnt/session/uploads';
const MB = 2 ** 20;
/** What one request may show the model. */
const MAX_SHOWN = { bytes: 24 * MB, files: 100 };
/** A larger file would be refused by the model, or fill its context, so it is only mounted. */
const SHOWN_KINDS = [
  { type: 'image', mimeTypes: /^image\/(png|jpeg|gif|webp)\b/, maxBytes: 3.75 * MB },
  { type: 'document', mimeTypes: /^application\/pdf\b/, maxBytes: 10 * MB },
  { type: 'document', mimeTypes: /^text\/(plain|markdown)\b/, maxBytes: 100_000 },
] as const;

interface Prompt {
  mounts: FileParams[];
  events: (MessageParams | OutcomeParams)[];
}

interface Recipient {
  environmentId: string;
  /** Whether it is yet to be made, and so has no file that a new one could clash with. */
  isNew: boolean;
}

export async function promptOf({ text, rubric, files }: Draft, to: Recipient): Promise<Prompt> {
  const shown = blocksToShow(files);
  // A self-hosted session mounts nothing. The server says so, if a file has no other way to reach the agent.
  const isSelfHosted =
    shown.size > 0 && (await api.beta.environments.retrieve(to.environmentId)).config.type === 'self_hosted';
  const mounts = files
    .filter((file) => !(isSelfHosted && shown.has(file)))
    .map((file): FileParams => {
      const mayClash = !to.isNew || files.some((other) => other !== file && other.filename === file.filename);
      const folder = mayClash ? `${UPLOADS}/${file.id.slice(-8)}` : UPLOADS;
      return { type: 'file', file_id: file.id, mount_path: `${folder}/${file.filename}` };
    });

  // A model is told of the folder for files, and not of what is in it.
  const note = mounts.length > 0 ? `Attached: ${mounts.map(({ mount_path }) => mount_path).join(', ')}` : '';
  const task = [text, note].filter((part) => part.trim() !== '').join('\n\n');
  const blocks = [...shown.values()];
  if (rubric.trim() === '')
    return { mounts, events: messagesOf(task ? [...blocks, { type: 'text', text: task }] : blocks) };
  const outcome: OutcomeParams = {
    type: 'user.define_outcome',
    description: task,
    rubric: { type: 'text', content: rubric },
  };
  return { mounts, events: [...messagesOf(blocks), outcome] };
}

function messagesOf(content: MessageParams['content']): MessageParams[] {
  return content.length > 0 ? [{ type: 'user.message', content }] : [];
}

function blocksToShow(files: Upload[]): Map<Upload, MessageParams['content'][number]> {
  const shown = new Map<Upload, MessageParams['content'][number]>();
  let room = MAX_SHOWN.bytes;
  for (const file of files) {
    const { id, filename, mime_type, size_bytes } = file;
    const kind = SHOWN_KINDS.find(({ mimeTypes }) => mimeTypes.test(mime_type));
    if (!kind || size_bytes === 0 || size_bytes > Math.min(kind.maxBytes, room)) continue;
    const source = { type: 'file', file_id: id } as const;
    shown.set(
      file,
      kind.type === 'image' ? { type: 'image', source } : { type: 'document', source, title: filename },
    );
    room -= size_bytes;
    if (shown.size === MAX_SHOWN.files) break;
  }
  return shown;
}
