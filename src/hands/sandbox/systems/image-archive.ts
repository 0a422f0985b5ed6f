// An image in one file, as `docker save` and `podman save` write it. `cuttle rootfs --save` writes the same.

import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { rename, rm, stat } from 'node:fs/promises';
import { posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import * as z from 'zod';
import { messageOf } from '../../../wire/errors.js';
import {
  ARCHITECTURE,
  checkDigest,
  compressionOf,
  decompressed,
  digestOf,
  type Image,
  imageOf,
  parseJson,
  type Scratch,
} from './image.js';
import { runOnSystemFiles } from './own-files.js';
import type { System } from './systems.js';
import { bytesOf, type Extent, entriesOf, PIECE_BYTES } from './tar-file.js';
import { type TarMember, writeTar } from './tree-tar.js';

const MANIFEST = 'manifest.json';
const LAYER = 'layer.tar.gz';

/** The config's name holds its digest. */
const manifest = z.tuple([z.object({ Config: z.string(), Layers: z.array(z.string()) })], {
  error: 'It must list exactly one image.',
});

export async function loadImage(path: string, scratch: Scratch): Promise<Image> {
  const given = { path, start: 0, size: (await stat(path)).size };
  const tar = compressionOf(given) ? await scratch.keep('The file', decompressed(given)) : given;
  const entries = await entriesOf(tar.path, 10_000).catch((error: unknown) => {
    throw new Error(`It is not a whole tar file. ${messageOf(error)}`);
  });
  const named = (name: string) =>
    entries.find((entry) => posix.normalize(entry.name) === posix.normalize(name));
  const member = (name: string): Extent => {
    const entry = named(name);
    // Docker stores a layer that comes twice as a link.
    const file = entry?.type === 'symlink' ? named(posix.join(name, '..', entry.linkname)) : entry;
    if (file?.type === 'file') return file.content;
    throw new Error(`It has no ${name}. Make it with cuttle rootfs --save, docker save or podman save.`);
  };

  const [{ Config, Layers }] = parseJson(`Its ${MANIFEST}`, manifest, bytesOf(member(MANIFEST)));
  const config = bytesOf(member(Config));
  checkDigest('Its config', digestOf(config), `sha256:${posix.basename(Config, '.json')}`);
  const layers = Layers.map((name) => async () => member(name));
  return imageOf(config, layers, scratch);
}

/** The file appears only once it is whole. */
export async function saveImage({ id, root, env }: System, path: string, scratch: Scratch): Promise<void> {
  const [layerPath, hash] = [scratch.newPath(), createHash('sha256')];
  await runOnSystemFiles(['tar', '--create', '--numeric-owner', '--directory', root, '.'], (_, output) =>
    pipeline(
      output.on('data', (piece) => hash.update(piece)),
      createGzip({ level: 1, chunkSize: PIECE_BYTES }),
      createWriteStream(layerPath),
    ),
  );
  const config = JSON.stringify({
    architecture: ARCHITECTURE,
    os: 'linux',
    config: { Env: Object.entries(env).map((variable) => variable.join('=')) },
    rootfs: { type: 'layers', diff_ids: [`sha256:${hash.digest('hex')}`] },
    cuttle: { id },
  });
  const configName = `${digestOf(config).replace('sha256:', '')}.json`;
  const members: TarMember[] = [
    [{ name: MANIFEST }, Buffer.from(JSON.stringify([{ Config: configName, Layers: [LAYER] }]))],
    [{ name: configName }, Buffer.from(config)],
    [{ name: LAYER }, { path: layerPath, start: 0, size: (await stat(layerPath)).size }],
  ];
  const unfinished = `${path}.${process.pid}.part`;
  try {
    await writeTar(members, createWriteStream(unfinished, { flags: 'wx', flush: true }));
    await rename(unfinished, path);
  } finally {
    await rm(unfinished, { force: true });
  }
}
