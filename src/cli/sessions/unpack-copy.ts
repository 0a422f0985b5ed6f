// Writes the tar of a copy from a sandbox, which may be hostile. Paths here are bytes, one to a character.

import { randomBytes } from 'node:crypto';
import {
  createWriteStream,
  linkSync,
  lstatSync,
  mkdirSync,
  renameSync,
  type Stats,
  symlinkSync,
} from 'node:fs';
import { dirname, sep } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract, type Header } from 'tar-stream';
import { quote } from '../../wire/errors.js';
import { err } from '../client/terminal.js';
import { Failure } from '../exit.js';
import { asBytes, asText } from '../folder/git.js';
import { safeLine } from '../safe-text.js';
import { markTemporary } from '../temporary.js';

const bytesOf = (path: string): Buffer => Buffer.from(path, 'latin1');
const shown = (path: string): string => quote(asText(path));
const statOf = (path: string): Stats | undefined => lstatSync(bytesOf(path), { throwIfNoEntry: false });

/** The tar holds the file or folder `name`, or with no name a folder's contents. That becomes `root`, and nothing else is touched. */
export async function unpackCopy(
  tar: AsyncIterable<Buffer>,
  name: string | undefined,
  root: string,
): Promise<void> {
  const target = new CopyTarget(name && asBytes(name), asBytes(root));
  // The library's types lack its option for names.
  const options = { filenameEncoding: 'latin1', highWaterMark: 2 ** 20 };
  const entries = extract(options);
  const writing = async (): Promise<void> => {
    for await (const entry of entries) {
      await target.write(entry.header, entry);
      entry.resume();
    }
  };
  const [written, read] = await Promise.allSettled([writing(), pipeline(tar, entries)]);
  for (const step of [written, read]) if (step.status === 'rejected') throw step.reason;
}

class CopyTarget {
  private readonly files = new Set<string>();

  constructor(
    private readonly name: string | undefined,
    private readonly root: string,
  ) {}

  async write(
    { name, type, linkname, mode = 0o644 }: Header,
    content: AsyncIterable<unknown>,
  ): Promise<void> {
    const place = this.placeOf(name);
    if (type === 'directory') {
      const present = statOf(place);
      if (!present) mkdirSync(bytesOf(place), (mode & 0o777) | 0o700);
      else if (!present.isDirectory())
        throw new Failure(`${shown(place)} is a file or a link, so a folder cannot go there.`);
    } else if (type === 'file') {
      await this.replace(place, (draft) =>
        pipeline(content, createWriteStream(draft, { flags: 'wx', mode: mode & 0o777 })),
      );
      this.files.add(place);
    } else if (type === 'symlink') {
      // The next copy to this target would go wherever it led.
      if (place === this.root)
        throw new Failure('The sandbox sent a link in place of what was asked for. The copy was stopped.');
      await this.replace(place, (draft) => symlinkSync(bytesOf(linkname ?? ''), draft));
    } else if (type === 'link') {
      const twin = this.placeOf(linkname ?? '');
      if (!this.files.has(twin) || !statOf(twin)?.isFile()) throw outside(linkname ?? '');
      await this.replace(place, (draft) => linkSync(bytesOf(twin), draft));
    } else err.line(`Left out ${safeLine(shown(name))}, which is no file, folder or link.`);
  }

  /** Every folder on the way from the root is a real one. */
  private placeOf(given: string): string {
    // A character that is no byte could become a slash after the check.
    const path = bytesOf(given).toString('latin1');
    const parts = path.split('/').filter((part) => part !== '' && part !== '.');
    const isWithin = this.name === undefined || parts.shift() === this.name;
    if (!isWithin || parts.some((part) => part === '..' || part.includes(sep))) throw outside(path);
    return parts.reduce((folder, part) => {
      if (!statOf(folder)?.isDirectory())
        throw new Failure(`${shown(folder)} is not a real folder, so ${shown(path)} was not written.`);
      return folder + sep + part;
    }, this.root);
  }

  /** A rename follows no link, and a copy that breaks off leaves the old file whole. */
  private async replace(place: string, make: (draft: Buffer) => unknown): Promise<void> {
    if (statOf(place)?.isDirectory())
      throw new Failure(`${shown(place)} is a folder, so a file cannot go there.`);
    const draft = bytesOf(`${dirname(place)}${sep}.cuttle-cp.${randomBytes(6).toString('hex')}`);
    const removeDraft = markTemporary(draft);
    try {
      await make(draft);
      renameSync(draft, bytesOf(place));
    } finally {
      removeDraft();
    }
  }
}

function outside(path: string): Failure {
  return new Failure(
    `The sandbox sent ${shown(path)}, which is no part of what was asked for. The copy was stopped.`,
  );
}
