// A local folder as an archive: its files as they are, without what git ignores, and its history.

import { readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';
import { createGzip } from 'node:zlib';
import type Anthropic from '@anthropic-ai/sdk';
import { Mutex } from '../../base/mutex.js';
import { DAY_MS } from '../../base/units.js';
import type { UploadedFolder } from '../../wire/hands.js';
import { EXIT, Failure } from '../exit.js';
import { asText } from './git.js';
import { historyOf } from './history.js';
import { isWithin, type LocalFolder } from './local-folder.js';
import { type TarEntry, tarOf } from './tar.js';

/** A folder that is no repository and is over one of these was probably not meant. */
const PLAIN_LIMITS = { files: 50_000, bytes: 2 ** 30, listingMs: 10_000 };

/** What goes into an archive. Histories are still being packed while the files are sent. */
export interface FolderContents {
  files: TarEntry[];
  histories: Promise<TarEntry[]>[];
}

/** `without` is an absolute path that stays behind, whatever git says. */
export async function contentsOf(
  folder: LocalFolder,
  without: string,
  { withHistory = true } = {},
): Promise<FolderContents> {
  const contents: FolderContents = { files: [], histories: [] };
  const isPlain = folder.kind === 'plain';
  const deadline = isPlain ? AbortSignal.timeout(PLAIN_LIMITS.listingMs) : undefined;
  const tooLarge = new Failure(
    `--dir: ${folder.root} is no git repository, and has over 50,000 files or 1 GB. Name a project's folder, list what to leave out in its .gitignore, or run \`git init\` there.`,
    EXIT.usage,
  );
  let bytes = 0;
  const packing = new Mutex();

  const addHistory = (repository: LocalFolder, prefix: string): void => {
    const placed = async (): Promise<TarEntry[]> =>
      (await historyOf(repository)).map((each) => ({ ...each, path: prefix + each.path }));
    // If it fails, that is thrown in its turn.
    contents.histories.push(packing.run(placed));
  };
  const add = async (from: LocalFolder, prefix: string): Promise<void> => {
    if (withHistory) addHistory(from, prefix);
    const paths = await from
      .paths(deadline)
      .catch((error) => Promise.reject(deadline?.aborted ? tooLarge : error));
    const mayBeRead = parentCheck(from, without);
    for (const name of paths) {
      const stats = mayBeRead(name) ? from.stat(name) : undefined;
      const path = prefix + name;
      bytes += stats?.size ?? 0;
      if (isPlain && (bytes > PLAIN_LIMITS.bytes || contents.files.length > PLAIN_LIMITS.files))
        throw tooLarge;
      if (stats?.isFile()) contents.files.push({ type: 'file', path, source: from.at(name) });
      else if (stats?.isSymbolicLink())
        contents.files.push({ type: 'link', path, target: readlinkSync(from.at(name), 'latin1') });
      else if (stats?.isDirectory()) {
        contents.files.push({ type: 'folder', path });
        const inner = from.repositoryAt(name);
        if (inner) await add(inner, `${path}/`);
      }
    }
  };
  await add(folder, '');
  return contents;
}

/** git still lists the files of a folder that a link has replaced. */
function parentCheck(folder: LocalFolder, without: string): (path: string) => boolean {
  const verdicts = new Map<string, boolean>();
  return (path) => {
    const parent = path.slice(0, path.lastIndexOf('/') + 1);
    const verdict =
      verdicts.get(parent) ??
      (folder.obstacleOn(parent) === undefined && !isWithin(join(folder.root, asText(parent)), without));
    verdicts.set(parent, verdict);
    return verdict;
  };
}

/** Makes these the /workspace of a session that has had no message yet. */
export async function upload(
  client: Anthropic,
  sessionId: string,
  { files, histories }: FolderContents,
): Promise<UploadedFolder> {
  let localError: unknown;
  async function* archive(): AsyncGenerator<Buffer> {
    try {
      yield* tarOf(Readable.from([files, ...histories]));
    } catch (error) {
      localError = error;
      throw error;
    }
  }
  // Within one machine, compressing takes longer than it saves.
  const level = /^(127\.[\d.]+|localhost|\[::1\])$/.test(new URL(client.baseURL).hostname) ? 0 : 1;
  const body = pipeline(archive(), createGzip({ level, chunkSize: 2 ** 20 }), () => {});
  const options = { body, headers: { 'content-type': 'application/gzip' }, maxRetries: 0, timeout: DAY_MS };
  try {
    return await client.post<UploadedFolder>(`/v1/sessions/${sessionId}/workspace`, options);
  } catch (error) {
    throw localError ?? error;
  } finally {
    body.destroy();
  }
}
