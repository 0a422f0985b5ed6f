// The records that describe one entry, with its content.

import * as fs from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { chunksOf, type Fingerprints, fingerprintOf, soleChunkOf, unlessZeros } from './chunks.js';
import { isFile, isFolder, isFresh, TICK_MS, unlessGone, WHITEOUT } from './entries.js';
import { FOLDERS_ID } from './handover.js';
import type { Entry } from './listing.js';
import { isInSystem, lendPermissions, onDisk } from './paths.js';
import { CHUNK_BYTES, type Framed } from './records.js';
import { ownerOf, replacesFolder } from './system-changes.js';

export interface Sending {
  /** The ids that restored files came with, by inode. */
  links: ReadonlyMap<number, string>;
  /** The first path of each id in this scan. */
  sent: Map<string, string>;
  unsure: Set<string>;
  /** Those of the checkpoint that the server builds on. */
  stored: Fingerprints;
  fingerprints: Map<string, readonly (string | undefined)[]>;
}

export async function* describe(
  path: string,
  entry: Entry,
  { links, sent, unsure, stored, fingerprints }: Sending,
): AsyncGenerator<Framed> {
  const { size, inode } = entry;
  const described = {
    path,
    mode: entry.mode & 0o7777,
    mtime: entry.mtime,
    owner: unlessGone(() => ownerOf(path)),
  };
  if (entry.mode === WHITEOUT.mode) return yield [{ type: 'hidden', path, mode: 0, mtime: 0 }];
  if (isFolder(entry)) {
    const replaces = isInSystem(path) && unlessGone(() => replacesFolder(path));
    return yield [{ type: 'folder', ...described, replaces: replaces || undefined }];
  }

  // For a large file, the rest of a tick costs less than sending it all again.
  if (size > CHUNK_BYTES && isFresh(entry)) await setTimeout(TICK_MS);
  if (isFresh(entry)) unsure.add(path);
  const target = isFile(entry) ? undefined : unlessGone(() => fs.readlinkSync(onDisk(path), 'latin1'));
  if (target !== undefined) return yield [{ type: 'symlink', ...described, target }];

  const link = entry.links > 1 ? (links.get(inode) ?? `${FOLDERS_ID}${inode}`) : undefined;
  const file = { type: 'file', ...described, size, link, sameAs: link && sent.get(link) } as const;
  if (file.sameAs) {
    const ofTwin = fingerprints.get(file.sameAs);
    if (ofTwin) fingerprints.set(path, ofTwin);
    return yield [file];
  }

  const descriptor = isFile(entry) ? open(path, entry.mode) : undefined;
  if (descriptor === undefined) {
    unsure.add(path);
    return yield [{ type: 'removed', path }];
  }
  try {
    if (link) sent.set(link, path);
    if (size <= CHUNK_BYTES) return yield [file, unlessZeros(soleChunkOf(descriptor, size))];
    const found: (string | undefined)[] = [];
    for await (const chunk of chunksOf(descriptor, size)) {
      const header = found.length === 0 ? file : ({ type: 'more' } as const);
      const body = unlessZeros(chunk);
      const fingerprint = fingerprintOf(body);
      if (fingerprint && fingerprint === stored.get(path)?.[found.length]) yield [{ ...header, kept: true }];
      else yield [header, body && Buffer.from(body)];
      found.push(fingerprint);
    }
    fingerprints.set(path, found);
  } finally {
    fs.closeSync(descriptor);
  }
}

function open(path: string, mode: number): number | undefined {
  const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;
  const giveBack = lendPermissions(path, mode, 0o400);
  try {
    return unlessGone(() => fs.openSync(onDisk(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  } finally {
    giveBack?.();
  }
}
