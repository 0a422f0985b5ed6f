// Saves what an agent delivers. The names are the agent's, so none is trusted.

import { type FileHandle, lstat, mkdir, open, rm } from 'node:fs/promises';
import { join, parse } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type Anthropic from '@anthropic-ai/sdk';
import { codeOf, messageOf } from '../../wire/errors.js';
import { err, withProgress } from '../client/terminal.js';
import { DEFAULT_OUTPUTS } from '../defaults.js';
import { onExit } from '../exit.js';
import { safe, safeLine } from '../safe-text.js';

/** A name may have 255 bytes, and this leaves room for a number. */
const MAX_NAME_BYTES = 240;

export interface Delivered {
  id: string;
  filename: string;
}

export class OutputSaver {
  hasFailed = false;
  /** The file that is being written. */
  private partial: string | undefined;
  private readonly known = new Set<string>();

  constructor(
    private readonly client: Anthropic,
    private readonly sessionId: string,
    private readonly folder: string,
  ) {
    onExit(() => this.partial && rm(this.partial, { force: true }));
  }

  /** What the session has delivered so far will not be saved. */
  async skipPresent(): Promise<void> {
    for (const { id } of await this.fresh()) this.known.add(id);
  }

  /** Gives the paths. A file that cannot be saved is reported, and keeps no other from it. */
  async saveNew(): Promise<string[]> {
    const saved: string[] = [];
    const files = await this.fresh();
    if (files.length > 0) err.line();
    for (const { id, filename } of files) {
      this.known.add(id);
      try {
        const path = await withProgress(`Saving ${filename}`, () => this.save(id, filename));
        err.line(`${err.paint('green', '↓')} Saved ${safeLine(path)}`);
        saved.push(path);
      } catch (error) {
        this.hasFailed = true;
        err.line(
          err.paint(
            'red',
            safe(`✗ Cannot save ${filename} (${messageOf(error)}). The server has it as ${id}.`),
          ),
        );
      }
    }
    return saved;
  }

  private async fresh(): Promise<Delivered[]> {
    return (await deliveredBy(this.client, this.sessionId)).filter(({ id }) => !this.known.has(id));
  }

  private async save(id: string, filename: string): Promise<string> {
    const { path, file } = await createIn(this.folder, filename);
    this.partial = path;
    try {
      const { body } = await this.client.beta.files.download(id);
      await pipeline(body ?? [], file.createWriteStream());
      return path;
    } catch (error) {
      await file.close();
      await rm(path, { force: true });
      throw error;
    } finally {
      this.partial = undefined;
    }
  }
}

export async function deliveredBy(client: Anthropic, sessionId: string): Promise<Delivered[]> {
  const files = [];
  for await (const file of client.beta.files.list({ scope_id: sessionId, limit: 1000 }))
    if (file.downloadable) files.push(file);
  return files.sort((a, b) => a.filename.localeCompare(b.filename));
}

/** A new file below `root`. Where a name is taken, by a symbolic link too, it gets a number. */
export async function createIn(root: string, filename: string): Promise<{ path: string; file: FileHandle }> {
  // Nobody chose that name, and a link there may have come with a clone, or from an agent's changes.
  if (root === DEFAULT_OUTPUTS) return createIn('.', `${root}/${filename}`);
  const folders = filename.split('/').filter(Boolean).map(harmless);
  const leaf = folders.pop() ?? '_';
  await mkdir(root, { recursive: true });
  let parent = root;
  for (const name of folders)
    parent = await firstFree(parent, name, async (path) => {
      await mkdir(path).catch(async (error) => {
        if (error.code !== 'EEXIST' || !(await lstat(path)).isDirectory()) throw error;
      });
      return path;
    });
  return firstFree(parent, leaf, async (path) => ({ path, file: await open(path, 'wx') }));
}

async function firstFree<T>(parent: string, wanted: string, take: (path: string) => Promise<T>): Promise<T> {
  const { name, ext } = parse(wanted);
  for (let number = 1; ; number++) {
    try {
      return await take(join(parent, number === 1 ? wanted : `${name}-${number}${ext}`));
    } catch (error) {
      if (codeOf(error) !== 'EEXIST') throw error;
    }
  }
}

/** Git runs programs that a `.git` folder names. */
function harmless(name: string): string {
  if (/^(\.\.?|\.git)[. ]*$/i.test(name)) return name.replaceAll('.', '_');
  const characters = [...name.replace(/[\p{Cc}\p{Bidi_Control}\\:]/gu, '_')];
  while (Buffer.byteLength(characters.join('')) > MAX_NAME_BYTES)
    characters.splice(characters.length >> 1, 1);
  return characters.join('');
}
