// A file's content as chunks, and the fingerprints by which the runner knows those that a checkpoint has already.

import { createCipheriv } from 'node:crypto';
import { readSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { FINGERPRINT_KEY } from './handover.js';
import { CHUNK_BYTES } from './records.js';

/** For each file of several chunks, by its path: a fingerprint for each chunk that is full and not all zeros. */
export type Fingerprints = ReadonlyMap<string, readonly (string | undefined)[]>;

const NONCE = Buffer.alloc(12);
const ZEROS = Buffer.alloc(CHUNK_BYTES);

/** Only a full chunk is worth leaving out of a file that has changed. */
export function fingerprintIfFull(chunk: Buffer | undefined): string | undefined {
  return chunk?.length === CHUNK_BYTES ? fingerprintOf(chunk) : undefined;
}

/**
 * It is a GMAC, which is several times as fast as SHA-256. Under a secret key, two chunks have the same one with a
 * chance of 2^-112. One nonce serves for all, because no fingerprint is shown to anyone.
 */
export function fingerprintOf(chunk: Buffer): string {
  const cipher = createCipheriv('aes-128-gcm', FINGERPRINT_KEY, NONCE).setAAD(chunk);
  cipher.final();
  return cipher.getAuthTag().toString('latin1');
}

export function unlessZeros(chunk: Buffer): Buffer | undefined {
  return chunk.equals(ZEROS.subarray(0, chunk.length)) ? undefined : chunk;
}

/** All of a file that has one chunk. */
export function soleChunkOf(descriptor: number, size: number): Buffer {
  const chunk = Buffer.allocUnsafe(size);
  return chunk.subarray(0, readSync(descriptor, chunk, 0, size, 0));
}

/**
 * Each is overwritten once another is asked for. They are read on this thread and into one buffer, which stays in the
 * processor's cache: reading ahead on other threads takes half as much CPU again. Calls are served between chunks.
 */
export async function* chunksOf(descriptor: number, size: number): AsyncGenerator<Buffer> {
  const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
  for (let offset = 0; offset < size; offset += CHUNK_BYTES) {
    yield buffer.subarray(0, readSync(descriptor, buffer, 0, Math.min(size - offset, CHUNK_BYTES), offset));
    await setImmediate();
  }
}
