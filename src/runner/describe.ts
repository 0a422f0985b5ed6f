// The records that describe one entry, with its content.

import * as fs from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import {
  chunksOf,
  type Fingerprints,
  fingerprintIfFull,
  fingerprintOf,
  soleChunkOf,
  unlessZeros,
} from './chunks.js';
import { isFile, isFolder, isFresh, TICK_MS, unlessGone, WHITEOUT } from './entries.js';
import { FOLDERS_ID } from './handover.js';
import type { Entry } from './listing.js';
import { isInSystem, lendPermissions, onDisk } from './paths.js';
import { CHUNK_BYTES, type Framed } from './records.js';
import { ownerOf, replacesFolder } from './system-changes.js';

/** The files for which equal metadata would not prove that they are unchanged. Some have the fingerprint of what was sent. */
export type UnsureFiles = Map<string, string | undefined>;

export interface Sending {
  /** The ids that restored files came with, by inode. */
  links: ReadonlyMap<number, string>;
  /** The first path of each id in this scan. */
  sent: Map<string, string>;
  unsure: UnsureFiles;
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
  if (isFresh(entry)) unsure.set(path, undefined);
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
    unsure.set(path, undefined);
    return yield [{ type: 'removed', path }];
  }
  try {
    if (link) sent.set(link, path);
    if (size <= CHUNK_BYTES) {
      const content = soleChunkOf(descriptor, size);
      if (unsure.has(path) && !link) unsure.set(path, fingerprintOf(content));
      return yield [file, unlessZeros(content)];
    }
    const found: (string | undefined)[] = [];
    for await (const chunk of chunksOf(descriptor, size)) {
      const header = found.length === 0 ? file : ({ type: 'more' } as const);
      const body = unlessZeros(chunk);
      const fingerprint = fingerprintIfFull(body);
      if (fingerprint && fingerprint === stored.get(path)?.[found.length]) yield [{ ...header, kept: true }];
      else yield [header, body && Buffer.from(body)];
      found.push(fingerprint);
    }
    fingerprints.set(path, found);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Whether a file of one chunk still has the content that was sent. */
export function stillHolds(path: string, { mode, size }: Entry, fingerprint: string): boolean {
  const descriptor = open(path, mode);
  if (descriptor === undefined) return false;
  try {
    return unlessGone(() => fingerprintOf(soleChunkOf(descriptor, size))) === fingerprint;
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
