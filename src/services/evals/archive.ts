// One gzipped tar, from a case's folder and its files.

import { pipeline, Readable } from 'node:stream';
import { createGunzip, createGzip } from 'node:zlib';
import type { Pack } from 'tar-stream';
import { foldersAbove } from '../../base/paths.js';
import { atMost } from '../../base/size-limits.js';
import { ApiError, invalid, messageOf, quote } from '../../wire/errors.js';

const KINDS = ['file', 'directory', 'symlink', 'link'];

/** A file takes the place of the folder's own at its path. Reading it throws if the folder is not a sound archive. */
export async function* archiveOf(
  folder: AsyncIterable<Buffer> | undefined,
  files: Record<string, string>,
  maxBytes: number,
): AsyncGenerator<Buffer> {
  const clash = Object.keys(files).find((path) =>
    foldersAbove(path).some((each) => Object.hasOwn(files, each)),
  );
  if (clash !== undefined) throw invalid(`${quote(clash)} is under another of the files.`);
  const pack = (await import('tar-stream')).default.pack();
  const fill = async (): Promise<void> => {
    if (folder) await copyEntries(folder, pack, (path) => !Object.hasOwn(files, path), maxBytes);
    for (const [name, text] of Object.entries(files))
      pack.entry({ name, mode: text.startsWith('#!') ? 0o755 : 0o644 }, text).on('error', () => {});
    pack.finalize();
  };
  const gzip = pipeline(pack, createGzip(), () => {});
  fill().catch((error: unknown) =>
    gzip.destroy(
      error instanceof ApiError
        ? error
        : invalid(`Not a whole gzipped tar, such as \`tar cz\` makes (${messageOf(error)}).`),
    ),
  );
  yield* gzip;
}

async function copyEntries(
  folder: AsyncIterable<Buffer>,
  pack: Pack,
  isWanted: (path: string) => boolean,
  maxBytes: number,
): Promise<void> {
  const tar = (await import('tar-stream')).default.extract();
  const tooLarge = (): ApiError =>
    new ApiError(413, `The files are larger than a sandbox's disk limit of ${maxBytes / 2 ** 20} MB.`);
  const limited = (pieces: AsyncIterable<Buffer>): AsyncIterable<Buffer> =>
    atMost(pieces, maxBytes, tooLarge);
  pipeline(Readable.from(folder), createGunzip(), limited, tar, (error) => error && tar.destroy(error));
  for await (const entry of tar) {
    const { name, type, size, mode, mtime, linkname } = entry.header;
    const names = name.split('/').filter((each) => each !== '' && each !== '.');
    if (name.startsWith('/') || names.includes('..'))
      throw invalid(`${quote(name)} leads out of the folder.`);
    if (!KINDS.includes(type ?? '')) throw invalid(`${quote(name)} is not a file, a folder or a link.`);
    const header = { name, type, size, mode, mtime, linkname };
    if (type === 'file' && isWanted(names.join('/'))) {
      await new Promise<void>((copied, failed) =>
        pipeline(entry, pack.entry(header), (error) => (error ? failed(error) : copied())),
      );
      continue;
    }
    if (type !== 'file' && isWanted(names.join('/'))) pack.entry(header).on('error', () => {});
    entry.resume();
  }
}
