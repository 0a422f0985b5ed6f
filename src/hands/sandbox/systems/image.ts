// An OCI image, wherever it came from: its settings, and its layers as plain tar files whose digests have been checked.

import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createWriteStream, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline as pipe, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import * as z from 'zod';
import { messageOf } from '../../../wire/errors.js';
import { SYSTEM_ID } from '../../../wire/systems.js';
import { bytesOf, type Extent, PIECE_BYTES, streamOf } from './tar-file.js';

/** This machine's, as images name it. */
export const ARCHITECTURE = process.arch === 'x64' ? 'amd64' : process.arch;

export const digest = z.string().regex(/^sha256:[0-9a-f]{64}$/);

const imageConfig = z.object({
  architecture: z.string(),
  os: z.string(),
  config: z.object({ Env: z.array(z.string()).nullish() }).nullish(),
  rootfs: z.object({ diff_ids: z.array(digest) }),
  /** In what `cuttle rootfs --save` wrote. It is not a label, since an image made from this one would inherit that. */
  cuttle: z.object({ id: z.string().regex(SYSTEM_ID).includes('@') }).optional(),
});

export interface Image {
  /** The same for two images with the same content. */
  identity: string;
  /** The id of the build that it is a copy of. */
  savedId?: string;
  env: Record<string, string>;
  layers: string[];
}

export function digestOf(bytes: Buffer | string): string {
  return `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
}

export function checkDigest(what: string, found: string, wanted: string): void {
  if (found !== wanted)
    throw new Error(`${what} is damaged. Its digest is ${found}, and should be ${wanted}.`);
}

export function parseJson<Value>(what: string, schema: z.ZodType<Value>, bytes: Buffer): Value {
  try {
    return schema.parse(JSON.parse(bytes.toString()));
  } catch (error) {
    const reason = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw new Error(`${what} cannot be read. ${reason}`);
  }
}

/** Takes the image's config, and the way to get each layer as it is stored. */
export async function imageOf(
  configBytes: Buffer,
  storedLayers: (() => Promise<Extent>)[],
  scratch: Scratch,
): Promise<Image> {
  const { os, architecture, config, rootfs, cuttle } = parseJson('Its config', imageConfig, configBytes);
  if (os !== 'linux' || architecture !== ARCHITECTURE)
    throw new Error(`It is for ${os}/${architecture}, and this machine is linux/${ARCHITECTURE}.`);
  if (rootfs.diff_ids.length !== storedLayers.length)
    throw new Error('Its config and its manifest list different layers.');

  const layers: string[] = [];
  for (const [index, get] of storedLayers.entries()) {
    const what = `Layer ${index + 1}`;
    const tar = await scratch.keep(what, decompressed(await get()));
    checkDigest(what, tar.digest, String(rootfs.diff_ids[index]));
    layers.push(tar.path);
  }
  const variables = (config?.Env ?? []).flatMap((line) => {
    const [, name, value = ''] = /^([^=\0]+)=([^\0]*)$/.exec(line) ?? [];
    return name ? [[name, value]] : [];
  });
  return { identity: digestOf(configBytes), savedId: cuttle?.id, env: Object.fromEntries(variables), layers };
}

export function compressionOf(file: Extent): 'gzip' | 'zstd' | undefined {
  const magic = bytesOf({ ...file, size: Math.min(file.size, 4) }).toString('hex');
  if (magic.startsWith('1f8b')) return 'gzip';
  return magic === '28b52ffd' ? 'zstd' : undefined;
}

export async function* decompressed(file: Extent): AsyncGenerator<Buffer> {
  const [compression, input] = [compressionOf(file), streamOf(file)];
  if (compression === 'zstd') yield* unzstd(input);
  else yield* compression ? pipe(input, createGunzip({ chunkSize: PIECE_BYTES }), () => {}) : input;
}

async function* unzstd(input: Readable): AsyncGenerator<Buffer> {
  const child = spawn('zstd', ['--decompress', '--stdout'], { stdio: ['pipe', 'pipe', 'ignore'] });
  await once(child, 'spawn').catch(() => {
    throw new Error('It is compressed with zstd, which this machine lacks: sudo apt-get install zstd');
  });
  pipe(input, child.stdin, () => {});
  // The digest shows whether it ended early.
  yield* child.stdout;
}

/** A folder for what an image is made from. It holds only so much, since a small layer can unpack to any size. */
export class Scratch {
  private count = 0;
  private bytes = 0;
  /** The system takes as much again. */
  private readonly room: number;

  constructor(
    private readonly folder: string,
    private readonly maxGb: number,
  ) {
    const { bavail, bsize } = statfsSync(folder);
    this.room = (bavail * bsize) / 2;
  }

  newPath(): string {
    return join(this.folder, `part-${++this.count}`);
  }

  async keep(what: string, pieces: AsyncIterable<Buffer>): Promise<Extent & { digest: string }> {
    const [path, hash] = [this.newPath(), createHash('sha256')];
    const [file, take] = [createWriteStream(path), (bytes: number): void => this.take(bytes)];
    async function* counted(): AsyncGenerator<Buffer> {
      for await (const piece of pieces) {
        take(piece.length);
        hash.update(piece);
        yield piece;
      }
    }
    await pipeline(counted, file).catch((error: unknown) => {
      throw new Error(`${what} cannot be read: ${messageOf(error)}`);
    });
    return { path, start: 0, size: file.bytesWritten, digest: `sha256:${hash.digest('hex')}` };
  }

  private take(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes > this.maxGb * 1e9)
      throw new Error(`the image takes more than ${this.maxGb} GB. If it should, raise --max-gb.`);
    if (this.bytes > this.room) throw new Error(`the disk that holds ${this.folder} has too little room.`);
  }
}
