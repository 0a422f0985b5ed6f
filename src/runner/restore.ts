import * as fs from 'node:fs';
import { type Fingerprints, fingerprintOf } from './chunks.js';
import { isCovered } from './mount-points.js';
import { isInSystem, toWrite } from './paths.js';
import { CHUNK_BYTES, type FileRecord, type Framed } from './records.js';
import { idsToRestore } from './system-changes.js';

type Described = Extract<FileRecord, { mode: number }>;

/** A file is made without the bits of the umask, and a write or a new owner clears its set-id bits. */
const UNSURE_BITS = process.umask() | 0o7000;

interface Restored {
  /** The ids of the files that have several names, by inode. */
  links: Map<number, string>;
  fingerprints: Fingerprints;
}

/** Writes a checkpoint's records into the folders of a new sandbox. */
export async function restoreFiles(records: AsyncIterable<Required<Framed>>): Promise<Restored> {
  const fingerprints = new Map<string, (string | undefined)[]>();
  const folders: Described[] = [];
  const links = new Map<number, string>();
  let writing: (Described & { size: number; descriptor: number; offset: number; end: number }) | undefined;

  const finishFile = (): void => {
    if (!writing) return;
    const { descriptor, mode, mtime, size, end } = writing;
    const ids = idsToRestore(writing);
    writing = undefined;
    if (end !== size) fs.ftruncateSync(descriptor, size);
    if (ids) fs.fchownSync(descriptor, ...ids);
    if (mode & UNSURE_BITS) fs.fchmodSync(descriptor, mode);
    fs.futimesSync(descriptor, seconds(mtime), seconds(mtime));
    fs.closeSync(descriptor);
  };

  for await (const [record, body] of records) {
    if (record.type !== 'more') finishFile();
    if ('mode' in record && isCovered(record.path)) continue;
    if ('mode' in record) makeWayFor(record);

    if (record.type === 'folder') {
      fs.mkdirSync(toWrite(record.path), { recursive: true });
      folders.push(record);
    } else if (record.type === 'removed') {
      if (!isCovered(record.path)) fs.rmSync(toWrite(record.path), { force: true });
    } else if (record.type === 'symlink') {
      fs.symlinkSync(Buffer.from(record.target, 'latin1'), toWrite(record.path));
      fs.lutimesSync(toWrite(record.path), seconds(record.mtime), seconds(record.mtime));
      giveOwner(record);
    } else if (record.type === 'file' && record.sameAs) {
      link(record.sameAs, record.path);
      const ofTwin = fingerprints.get(record.sameAs);
      if (ofTwin) fingerprints.set(record.path, ofTwin);
    } else if (record.type === 'file') {
      // The spread is last for speed: see `base/fast-spread.ts`.
      writing = {
        descriptor: fs.openSync(toWrite(record.path), 'wx', record.mode),
        offset: 0,
        end: 0,
        ...record,
      };
      if (record.size > CHUNK_BYTES) fingerprints.set(record.path, []);
      if (record.link) links.set(fs.fstatSync(writing.descriptor).ino, record.link);
    }
    if (!writing) continue;
    fingerprints.get(writing.path)?.push(fingerprintOf(body));
    for (let done = 0; done < body.length; writing.end = writing.offset + done) {
      done += fs.writeSync(writing.descriptor, body, done, body.length - done, writing.offset + done);
    }
    writing.offset += CHUNK_BYTES;
  }
  finishFile();

  // Last, and innermost first, since a folder's mode may forbid the writing, and the writing changes its time.
  for (const folder of folders.reverse()) {
    const { path, mode, mtime } = folder;
    giveOwner(folder);
    fs.utimesSync(toWrite(path), seconds(mtime), seconds(mtime));
    fs.chmodSync(toWrite(path), mode);
  }
  return { links, fingerprints };
}

/** A new sandbox comes with its system and a folder for outputs, and the agent may have put other things in their place. */
function makeWayFor(record: Described): void {
  if (!isInSystem(record.path) && record.path !== 'session/outputs') return;
  const there = fs.lstatSync(toWrite(record.path), { throwIfNoEntry: false });
  const stays = there?.isDirectory() && record.type === 'folder' && !record.replaces;
  if (there?.isDirectory() && !stays) fs.rmSync(toWrite(record.path), { recursive: true });
  else if (there && !stays) fs.unlinkSync(toWrite(record.path));
}

function giveOwner(record: Described): void {
  const ids = idsToRestore(record);
  if (ids) fs.lchownSync(toWrite(record.path), ...ids);
}

/** A mount point may have come between the two names, or over the first. */
function link(first: string, path: string): void {
  if (isCovered(first)) return;
  try {
    fs.linkSync(toWrite(first), toWrite(path));
  } catch {
    fs.copyFileSync(toWrite(first), toWrite(path), fs.constants.COPYFILE_EXCL);
  }
}

/** As text, because Node reads a negative number as "now". */
function seconds(millis: number): string {
  return String(millis / 1000);
}
