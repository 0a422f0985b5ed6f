import * as fs from 'node:fs';
import type { WriteInput } from '../protocol.js';
import { absolutePath } from './given-path.js';
import { asAgentSees, closing, openFile, type Place } from './places.js';

/** What only a shell could expand. */
const UNEXPANDED = /^(~[a-z][\w-]*|\$[A-Z_]+|\$\{\w+\})\//;

export function write({ file_path, content }: WriteInput): string {
  const path = absolutePath(file_path);
  if (path.endsWith('/')) throw new Error('It names a folder. Add the name of a file.');
  if (UNEXPANDED.test(file_path) && path.endsWith(file_path))
    throw new Error(
      'Only ~ and $HOME are expanded. Write the folder out, or start with ./ if that is its name.',
    );
  const bytes = Buffer.from(content);
  asAgentSees(path, (place) => overwrite(place, bytes), { makesFolders: true });
  return `wrote ${bytes.length} bytes to ${file_path}`;
}

/**
 * In place, as a shell writes, so the file keeps its mode, owner, links and inode.
 * What makes it longer goes first, so that a full disk leaves it as it was.
 */
export function overwrite(place: Place, bytes: Buffer): void {
  closing(openFile(place, fs.constants.O_WRONLY | fs.constants.O_CREAT), (descriptor) => {
    const { size } = fs.fstatSync(descriptor);
    const put = (start: number, end: number): void => {
      for (let at = start; at < end; ) at += fs.writeSync(descriptor, bytes, at, end - at, at);
    };
    try {
      put(size, bytes.length);
    } catch (error) {
      fs.ftruncateSync(descriptor, size);
      throw error;
    }
    put(0, Math.min(size, bytes.length));
    fs.ftruncateSync(descriptor, bytes.length);
  });
}
