// What the agent puts in its outputs folder is no part of the project, so it is saved elsewhere and linked in the chat.

import { hash, randomUUID } from 'node:crypto';
import { existsSync, renameSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { pathToFileURL } from 'node:url';
import type { SessionUpdate } from '@agentclientprotocol/sdk';
import type Anthropic from '@anthropic-ai/sdk';
import envPaths from 'env-paths';
import { messageOf } from '../../wire/errors.js';
import { createIn, type Delivered, deliveredBy } from '../agent/outputs.js';
import { markTemporary } from '../temporary.js';
import { code } from './markdown.js';
import { remark } from './updates.js';

/** On Linux this is in the user's folder for state. */
const HOME = join(envPaths('cuttle', { suffix: '' }).log, 'outputs');

/** Each output has a folder of its own, so one that has none is new, even after a restart. */
export async function saveDeliveries(client: Anthropic, sessionId: string): Promise<SessionUpdate[]> {
  const lines: string[] = [];
  for (const file of await deliveredBy(client, sessionId)) {
    const folder = join(HOME, hash('sha256', file.id).slice(0, 16));
    if (existsSync(folder)) continue;
    const name = code(file.filename);
    lines.push(
      await save(client, file, folder).then(
        (path) => `- [${name}](<${pathToFileURL(path)}>)`,
        (error: unknown) => `- **not saved** ${name}: ${code(messageOf(error))}`,
      ),
    );
  }
  return lines.length > 0 ? [remark(`Delivered, outside your folder:\n\n${lines.join('\n')}`)] : [];
}

/** The folder appears only once the file is whole. */
async function save(client: Anthropic, { id, filename }: Delivered, folder: string): Promise<string> {
  const part = join(HOME, `${randomUUID()}.part`);
  const removePart = markTemporary(part);
  try {
    const { body } = await client.beta.files.download(id);
    await mkdir(part, { recursive: true, mode: 0o700 });
    const { path, file } = await createIn(part, filename);
    await pipeline(body ?? [], file.createWriteStream());
    renameSync(part, folder);
    return join(folder, relative(part, path));
  } finally {
    removePart();
  }
}
