import { mkdir, open, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

export interface ListedBlob {
  name: string;
  size: number;
  modifiedMs: number;
}

/** The store answered, and has no such blob. */
export class MissingBlobError extends Error {
  constructor(name: string) {
    super(`The blob ${name} is missing.`);
  }
}

/** Bytes by name. A blob is written again only to mend it. */
export interface Blobs {
  /** Resolves once the blob is durable. It is never seen in part. The caller may then reuse `bytes`. */
  put(name: string, bytes: Buffer): Promise<void>;
  /** Gives fewer bytes if the blob ends sooner. Throws a `MissingBlobError` if there is none. */
  read(name: string, offset: number, length: number): Promise<Buffer>;
  /** Harmless if there is no such blob. */
  delete(name: string): Promise<void>;
  list(): AsyncIterable<ListedBlob>;
}

export class FolderBlobs implements Blobs {
  constructor(private readonly folder: string) {}

  async put(name: string, bytes: Buffer): Promise<void> {
    const path = join(this.folder, name);
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    try {
      await writeFile(`${path}.part`, bytes, { flush: true, mode: 0o600 });
      await rename(`${path}.part`, path);
    } catch (error) {
      await rm(`${path}.part`, { force: true });
      throw error;
    }
    await syncPath(this.folder);
  }

  async read(name: string, offset: number, length: number): Promise<Buffer> {
    const file = await open(join(this.folder, name)).catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'ENOENT' ? new MissingBlobError(name) : error;
    });
    try {
      const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, offset);
      return buffer.subarray(0, bytesRead);
    } finally {
      await file.close();
    }
  }

  delete(name: string): Promise<void> {
    return rm(join(this.folder, name), { force: true });
  }

  async *list(): AsyncIterable<ListedBlob> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    for (const name of await readdir(this.folder)) {
      const stats = await stat(join(this.folder, name)).catch(() => undefined);
      if (stats?.isFile()) yield { name, size: stats.size, modifiedMs: stats.mtimeMs };
    }
  }
}

/** As much of a range as is left, which is nothing if the blob is missing. */
export function readRemains(
  blobs: Pick<Blobs, 'read'>,
  name: string,
  offset: number,
  length: number,
): Promise<Buffer> {
  return blobs
    .read(name, offset, length)
    .catch((error: unknown) => (error instanceof MissingBlobError ? Buffer.alloc(0) : Promise.reject(error)));
}

/** Flushes a file, or the names in a folder, to the disk. */
export async function syncPath(path: string): Promise<void> {
  const handle = await open(path);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}
