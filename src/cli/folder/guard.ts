// Which paths of a folder a change may touch. It is decided from the folder alone, as it was before the first write.

import { lstatSync, readdirSync, readlinkSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { foldersAbove } from '../../base/paths.js';
import { asText, itemsOf, OR_NOTHING } from './git.js';
import { isWithin, type LocalFolder } from './local-folder.js';

const MAX_LINKS = 40;

export type Verdict = 'allowed' | 'ignored' | 'invalid' | 'reserved';

interface Repository {
  folder: LocalFolder;
  /** Its place in the outermost folder, which is empty or ends in a slash. */
  prefix: string;
  paths: string[];
}

export interface GuardOptions {
  /** Absolute paths that are not git's, and are to be left alone all the same. */
  reserved?: string[];
  /** From `ignoredFiles`, before earlier changes. So a change to a .gitignore does not open them to the next. */
  onceIgnored?: string[];
  /** Those that earlier changes were allowed to touch, even if in such a folder. */
  onceAllowed?: string[];
}

/** Gives the verdict on each of these paths. */
export async function verdictsOn(
  folder: LocalFolder,
  paths: string[],
  { reserved = [], onceIgnored = [], onceAllowed }: GuardOptions,
): Promise<Map<string, Verdict>> {
  const repositories = await repositoriesIn(folder);
  const gits = await Promise.all(repositories.map((each) => placesOfGit(each.folder)));
  const places = [...reserved, ...gits.flat()]
    .flatMap((place) => stepsTo(place))
    .filter((place) => isWithin(folded(place), folded(folder.root)))
    .map(folded);
  const visible = new Set(repositories.flatMap(({ prefix, paths }) => paths.map((path) => prefix + path)));
  const [hidden, touched] = [new Set(onceIgnored), new Set(onceAllowed)];

  const verdictOn = (path: string): Verdict | undefined => {
    const names = asText(path).split('/');
    if (names.some((name) => /^\.{0,2}$|\0/.test(name))) return 'invalid';
    const absolute = folded(join(folder.root, ...names));
    if (
      names.some(isDotGit) ||
      places.some((place) => isWithin(absolute, place) || isWithin(place, absolute))
    )
      return 'reserved';
    const present = folder.obstacleOn(path) === undefined ? folder.stat(path) : undefined;
    if (!present || present.isDirectory()) return undefined;
    const wasIgnored = [path, ...foldersAbove(path).map((above) => `${above}/`)].some((each) =>
      hidden.has(each),
    );
    return visible.has(path) && (!wasIgnored || touched.has(path)) ? 'allowed' : 'ignored';
  };
  const verdicts = new Map<string, Verdict>();
  const absent = new Map<Repository | undefined, string[]>(repositories.map((each) => [each, []]));
  for (const path of paths) {
    const verdict = attempt(() => verdictOn(path), 'invalid');
    verdicts.set(path, verdict ?? 'allowed');
    if (!verdict && !visible.has(path))
      absent.get(repositories.findLast(({ prefix }) => path.startsWith(prefix)))?.push(path);
  }
  for (const repository of repositories)
    for (const path of await wouldBeIgnored(repository, absent.get(repository) ?? []))
      verdicts.set(path, 'ignored');
  return verdicts;
}

/** The ignored files that are there. A folder that holds only such files is one path, with a slash at its end. */
export async function ignoredFiles(folder: LocalFolder): Promise<string[]> {
  const lists = (await repositoriesIn(folder)).map(async ({ folder: { git }, prefix }) => {
    const listed = await git([
      'ls-files',
      '-z',
      '--others',
      '--ignored',
      '--exclude-standard',
      '--directory',
    ]);
    return itemsOf(listed).map((path) => prefix + path);
  });
  return (await Promise.all(lists)).flat();
}

/** Each comes before those within it. */
async function repositoriesIn(folder: LocalFolder, prefix = ''): Promise<Repository[]> {
  const paths = await folder.paths();
  const found = [{ folder, prefix, paths }];
  for (const path of paths) {
    const inner = folder.repositoryAt(path);
    if (inner && folder.obstacleOn(path) === undefined)
      found.push(...(await repositoriesIn(inner, `${prefix}${path}/`)));
  }
  return found;
}

async function wouldBeIgnored({ folder, prefix }: Repository, paths: string[]): Promise<string[]> {
  if (paths.length === 0) return [];
  // git takes no path that leads through a link.
  const asked = (path: string): string =>
    `./${folder.obstacleOn(path.slice(prefix.length)) ?? path.slice(prefix.length)}`;
  const input = paths.map((path) => `${asked(path)}\0`).join('');
  const matched = new Set(
    itemsOf(await folder.git(['check-ignore', '-z', '--no-index', '--stdin'], { ...OR_NOTHING, input })),
  );
  return paths.filter((path) => matched.has(asked(path)));
}

/** Wherever they are: its own folders, its hooks, and the files of its configuration. */
async function placesOfGit({ root, git }: LocalFolder): Promise<string[]> {
  const [folders, origins, top] = await Promise.all([
    git(['rev-parse', '--git-path', 'hooks', '--git-dir', '--git-common-dir']),
    git(['config', '--list', '-z', '--show-origin']),
    git(['rev-parse', '--show-toplevel']),
  ]);
  const [hooks = '', ...own] = itemsOf(asText(folders), '\n').map((place) => resolve(root, place));
  const settings = [...asText(origins).matchAll(/file:([^\0]*)\0([^\n\0]*)\n?([^\0]*)\0/g)];
  const files = settings.flatMap(([, origin = '', key = '', value = '']) => {
    const file = resolve(asText(top).slice(0, -1), origin);
    // A file that is included counts even if it is empty, or not there yet.
    return /^include(if\..*)?\.path$/.test(key) ? [file, resolve(dirname(file), value)] : [file];
  });
  const eachHook = attempt(() => readdirSync(hooks), []).map((name) => join(hooks, name));
  return [hooks, ...eachHook, ...new Set(files), ...own];
}

/** Every link on the way to a place, and where the way ends. */
function stepsTo(place: string, links: string[] = []): string[] {
  const ways = [...foldersAbove(place).slice(1), place];
  const link = ways.find((way) => attempt(() => lstatSync(way).isSymbolicLink(), false));
  if (!link || links.length === MAX_LINKS) return [...links, place];
  const next = resolve(dirname(link), readlinkSync(link), `.${sep}${place.slice(link.length)}`);
  return stepsTo(next, [...links, link]);
}

/** The same for names that some file system takes for the same. */
function folded(path: string): string {
  return path
    .normalize()
    .toLowerCase()
    .replace(/\p{Cf}/gu, '');
}

/** Also as Windows and macOS read a name. */
function isDotGit(name: string): boolean {
  return /(^|\\)(\.git|git~1)[. ]*($|[:\\])/.test(folded(name));
}

function attempt<Value>(work: () => Value, otherwise: Value): Value {
  try {
    return work();
  } catch {
    return otherwise;
  }
}
