// The files that Codex's executor is asked for, to apply a patch or view an image, as calls of the agent's tools.

import { fileURLToPath } from 'node:url';
import * as z from 'zod';
import { shellQuote } from '../../runner/quoting.js';
import { asOneEdit } from '../vendor/one-edit.js';
import { NotFound } from './peer.js';
import type { StepResult, Steps } from './steps.js';

const request = z.object({
  path: z.string().transform((url) => fileURLToPath(url)),
  dataBase64: z.string().default(''),
});

/** Codex looks for these by itself. */
const MARKERS = /\/(\.git|\.agents\/skills|\.codex-cd-check)$/;
const A_FILE = {
  isFile: true,
  isDirectory: false,
  isSymlink: false,
  size: 0,
  createdAtMs: 0,
  modifiedAtMs: 0,
};

/** What `read` says of a file that is not UTF-8. */
const OTHER_ENCODING = 'but write makes UTF-8';

export class Files {
  /** Codex reads a file several times for one patch, and a person is to be asked once. */
  private readonly texts = new Map<string, string | Error>();
  /** Those whose text would not make the same file again. A change to one is safe, since it is an `edit`. */
  private readonly inexact = new Set<string>();
  private hasWrittenWhole = false;

  constructor(private readonly steps: Steps) {}

  async serve(method: string, params: unknown): Promise<unknown> {
    const { path, dataBase64 } = request.parse(params);
    switch (method) {
      case 'fs/canonicalize':
        return params;
      case 'fs/getMetadata':
        if (MARKERS.test(path)) throw new NotFound('There is no such file.');
        // It goes on to read the file, which fails if this is not so.
        return A_FILE;
      case 'fs/readFile':
        return { dataBase64: await this.read(path) };
      case 'fs/writeFile':
        return this.write(path, Buffer.from(dataBase64, 'base64').toString());
      case 'fs/remove':
        return this.remove(path);
      default:
        throw new Error(`${method} is not supported here. Use a command.`);
    }
  }

  /** For when a command may have changed them. */
  forget(): void {
    this.texts.clear();
  }

  private async read(file_path: string): Promise<string> {
    let text = this.texts.get(file_path);
    if (text === undefined) {
      const result = await this.steps.run('read', { file_path });
      const { block } = result;
      if (block && 'source' in block && typeof block.source === 'object' && block.source.type === 'base64')
        return block.source.data;
      if (result.notes.includes(OTHER_ENCODING)) this.inexact.add(file_path);
      text = result.isError ? errorIn(result) : result.text;
      this.texts.set(file_path, text);
    }
    if (text instanceof Error) throw text;
    return Buffer.from(text).toString('base64');
  }

  private async write(file_path: string, content: string): Promise<void> {
    const before = this.texts.get(file_path);
    if (before === content) return;
    this.hasWrittenWhole = typeof before !== 'string' || before === '';
    if (typeof before === 'string' && before !== '')
      await this.must('edit', { file_path, ...asOneEdit(before, content) });
    else await this.must('write', { file_path, content });
    this.texts.set(file_path, content);
  }

  private async remove(path: string): Promise<void> {
    // To move a file, Codex writes what it has read, and removes the original.
    if (this.inexact.has(path) && this.hasWrittenWhole)
      this.fail(
        `${path} was kept, since it is not UTF-8, and a copy that this patch made would be. Use mv or rm.`,
      );
    await this.must('bash', { command: `rm ${shellQuote(path)}` });
    this.texts.delete(path);
  }

  private async must(name: string, input: object): Promise<void> {
    const { isError, text } = await this.steps.run(name, input);
    if (isError) this.fail(text);
  }

  /** Codex itself would say only that it failed. */
  private fail(reason: string): never {
    this.steps.note(reason);
    throw new Error(reason);
  }
}

function errorIn({ text }: StepResult): Error {
  return text.includes(': no such file or directory') ? new NotFound(text) : new Error(text);
}
