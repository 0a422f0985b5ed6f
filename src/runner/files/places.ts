// The way into folders that the agent controls. The kernel is never left to follow a link there: beside a machine it
// would do so from the runner's root, and with the runner's power. Each step is taken from an open folder, so a link
// that is swapped in meanwhile leads nowhere.

import * as fs from 'node:fs';
import { hasMachine } from '../machine.js';
import { MACHINE } from '../machine-layout.js';

const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK, R_OK, W_OK, X_OK } = fs.constants;
/** Opens a folder without the right to list it. Node has no name for it. */
const O_PATH = 0o10000000;
const MAX_LINKS = 40;

/** A name in an open folder. */
export interface Place {
  /** From the root, with no link in it. */
  path: string;
  /** For a call that does not follow a link at the end of its path. It is void once the folder is closed. */
  handle: string;
  /** What was there a moment ago, if anything. */
  stats: fs.Stats | undefined;
}

interface Options {
  makesFolders?: boolean;
}

/** Finds an absolute path as the agent's shell would. */
export function asAgentSees<Result>(path: string, use: (place: Place) => Result, options?: Options): Result {
  return walk(hasMachine ? MACHINE.root : '/', path, use, { ...options, isAgents: true });
}

export function exists(path: string): boolean {
  return attempt(() => asAgentSees(path, ({ stats }) => stats)) !== undefined;
}

/** Finds a path within a folder that the agent cannot move, and follows no link. */
export function beneath<Result>(
  folder: string,
  path: string,
  use: (place: Place) => Result,
  options?: Options,
): Result {
  return walk(folder, path, use, { ...options, isAgents: false });
}

function walk<Result>(
  root: string,
  path: string,
  use: (place: Place) => Result,
  { makesFolders = false, isAgents }: Options & { isAgents: boolean },
): Result {
  const top = fs.openSync(root, O_PATH | O_DIRECTORY);
  const folders: { name: string; descriptor: number }[] = [];
  const leave = (count: number): void => {
    for (const { descriptor } of folders.splice(-count)) fs.closeSync(descriptor);
  };
  try {
    const names = namesIn(path);
    for (let links = 0; ; ) {
      const name = names.shift() ?? '.';
      if (name === '..') {
        leave(1);
        continue;
      }
      if (isAgents && name === 'proc' && folders.length === 0)
        throw new Error('What /proc holds depends on which process looks. Use bash for it.');
      const parent = folders.at(-1)?.descriptor ?? top;
      const handle = `/proc/self/fd/${parent}/${name}`;
      const stats = fs.lstatSync(handle, { throwIfNoEntry: false });
      if (isAgents && hasMachine) requireAccess(fs.fstatSync(parent), !stats && makesFolders ? W_OK : X_OK);
      if (isAgents && stats?.isSymbolicLink()) {
        if (++links > MAX_LINKS) throw systemError('ELOOP');
        const target = fs.readlinkSync(handle);
        if (target.startsWith('/')) leave(folders.length);
        names.unshift(...namesIn(target));
      } else if (names.length === 0) {
        const whole = [...folders.map((folder) => folder.name), ...(name === '.' ? [] : [name])];
        return use({ path: `/${whole.join('/')}`, handle, stats });
      } else {
        if (!stats && makesFolders) fs.mkdirSync(handle);
        folders.push({ name, descriptor: fs.openSync(handle, O_PATH | O_DIRECTORY | O_NOFOLLOW) });
      }
    }
  } finally {
    leave(folders.length);
    fs.closeSync(top);
  }
}

function namesIn(path: string): string[] {
  return path.split('/').filter((name) => name !== '' && name !== '.');
}

/** Opens nothing but a regular file, and never waits, as it would for a pipe. */
export function openFile({ handle, stats }: Place, flags = O_RDONLY): number {
  if (stats) requireFile(stats);
  const descriptor = fs.openSync(handle, flags | O_NOFOLLOW | O_NONBLOCK);
  try {
    const opened = fs.fstatSync(descriptor);
    requireFile(opened);
    requireAccess(opened, flags === O_RDONLY ? R_OK : W_OK);
    return descriptor;
  } catch (error) {
    fs.closeSync(descriptor);
    throw error;
  }
}

export function readFileAt(place: Place): Buffer {
  return closing(openFile(place), (descriptor) => fs.readFileSync(descriptor));
}

export function listFolderAt(place: Place): Buffer[] {
  return inFolderAt(place, (handle) => fs.readdirSync(handle, 'buffer'));
}

/** Gives a handle to which one name may be added. */
export function inFolderAt<Result>(place: Place, use: (handle: string) => Result): Result {
  return closing(fs.openSync(place.handle, O_PATH | O_DIRECTORY | O_NOFOLLOW), (descriptor) => {
    requireAccess(fs.fstatSync(descriptor), R_OK);
    return use(`/proc/self/fd/${descriptor}`);
  });
}

export function closing<Result>(descriptor: number, use: (descriptor: number) => Result): Result {
  try {
    return use(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

function requireFile(stats: fs.Stats): void {
  if (stats.isDirectory()) throw new Error('It is a folder. To see what it holds, use glob.');
  if (!stats.isFile()) throw new Error('It is not a regular file. Use bash for it.');
}

/** The agent has power over the files of the machine's users. To those of the runner's own, it is just another user. */
function requireAccess({ uid, mode }: fs.Stats, needed: number): void {
  if (hasMachine && uid === 0 && (mode & needed) !== needed) throw systemError('EACCES');
}

export function systemError(code: string): Error {
  return Object.assign(new Error(code), { code });
}

/** Code in the sandbox can get in the way of any step. */
export function attempt<Result>(step: () => Result): Result | undefined {
  try {
    return step();
  } catch {
    return undefined;
  }
}
