// What a jail sees of the host, as options for bubblewrap. All is mounted at its real path, and the links that lead
// there are made again, so there is no second way to something that is hidden.

import { lstatSync, readFileSync, readlinkSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import {
  coversFor,
  entriesOf,
  outermostFirst,
  type PlacedMount,
  readOnlyBind,
  sameLink,
  sealed,
} from '../../confinement/covers.js';
import { PRIVATE_IN_USR } from '../../confinement/host-folders.js';
import { isPrivate } from './private-files.js';

export interface View {
  /** Files and folders that it can read, at their own paths. */
  shown?: readonly string[];
  /** What to leave out of those. One that is itself shown is not left out. */
  hidden?: readonly string[];
}

export interface ServerFiles {
  /** No jail sees these, whatever it is shown. */
  own: readonly string[];
  /** Folders in which its operator is likely to keep secrets. */
  near: readonly string[];
}

const SYSTEM = ['/usr', '/bin', '/lib', '/lib64', '/etc/alternatives', '/etc/ld.so.cache'];

export function mountsFor(
  { shown: wanted = [], hidden: unwanted = [] }: View,
  server: ServerFiles,
): string[] {
  const asked = [...SYSTEM, ...nodeFiles(), ...wanted];
  const shown = new Set(asked.flatMap(realPathOf));
  const own = server.own.flatMap(realPathOf);
  const clash = own.find((path) => shown.has(path));
  if (clash)
    throw new Error(`${clash} is the server's own, so no harness may see it. Keep the harness elsewhere.`);
  const likely = [...PRIVATE_IN_USR, homedir(), ...server.near.flatMap(privateIn), ...unwanted];
  const hidden = new Set([...own, ...likely.flatMap(realPathOf).filter((path) => !shown.has(path))]);

  const isVisible = (path: string): boolean =>
    shown.has(path) || (!hidden.has(path) && path !== '/' && isVisible(dirname(path)));
  const isInView = (path: string): boolean => isVisible(dirname(path));

  const binds = [...shown]
    .filter((path) => !isInView(path))
    .map((path): PlacedMount => [path, readOnlyBind(path)]);
  const links = [...new Set(asked.flatMap(linksTo))].filter((path) => !isInView(path));
  const covers = coversFor([...hidden].filter(isInView));
  return [...outermostFirst([...binds, ...covers]), ...links.flatMap(sameLink), ...sealed(covers)];
}

/** Every link that is followed on the way to a path. */
function linksTo(path: string): string[] {
  const [parent] = realPathOf(dirname(path));
  if (path === '/' || !parent || realPathOf(path).length === 0) return [];
  const entry = join(parent, basename(path));
  const onward = lstatSync(entry).isSymbolicLink()
    ? [entry, ...linksTo(resolve(parent, readlinkSync(entry)))]
    : [];
  return [...linksTo(dirname(path)), ...onward];
}

/** Nothing, if it is missing or out of this user's reach. */
export function realPathOf(path: string): string[] {
  try {
    return [realpathSync.native(path)];
  } catch {
    return [];
  }
}

function privateIn(folder: string): string[] {
  return entriesOf(folder).flatMap((entry) => (isPrivate(entry) ? join(folder, entry.name) : []));
}

let node: string[] | undefined;

/** The server's Node, and the folders of its libraries if it brings its own, as conda's does. */
function nodeFiles(): string[] {
  const libraries = join(process.execPath, '../../lib');
  node ??= readFileSync('/proc/self/maps', 'utf8').includes(` ${libraries}/lib`)
    ? [process.execPath, libraries]
    : [process.execPath];
  return node;
}
