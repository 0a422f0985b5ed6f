// The .git folder of a copy. It is made anew from what the branches, the tags and the index reach. So it stands alone
// whatever the original borrows, and has no hook, reflog, stash or forgotten object.

import { existsSync, lstatSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { asBytes, asText, type Git, gitIn, itemsOf, newScratchFolder, OR_NOTHING } from './git.js';
import { configFile, type Setting, settingsOf } from './git-config.js';
import type { LocalFolder } from './local-folder.js';
import type { TarEntry } from './tar.js';

const COPIED = ['index', 'shallow', 'info/exclude', 'info/attributes', 'info/sparse-checkout', 'MERGE_HEAD'];
const REFS = ['refs/heads', 'refs/tags', 'refs/remotes'];

/** Its paths begin with `.git`. */
export async function historyOf({ kind, root, git }: LocalFolder): Promise<TarEntry[]> {
  if (kind === 'plain') return [];
  const settings = settingsOf(git, kind === 'top');
  const source = kind === 'top' ? { root, git } : repositoryOfPart(root, git);
  const entries = await copyOf(...(await Promise.all([source, settings])));
  return entries.map((entry) => ({ ...entry, path: `.git/${entry.path}` }));
}

async function copyOf(
  { root, git }: Pick<LocalFolder, 'root' | 'git'>,
  settings: Setting[],
): Promise<TarEntry[]> {
  const [branch, tips, listed, places] = await Promise.all([
    git(['symbolic-ref', '--quiet', 'HEAD'], OR_NOTHING),
    Promise.all(
      ['HEAD', 'MERGE_HEAD'].map((name) => git(['rev-parse', '--quiet', '--verify', name], OR_NOTHING)),
    ),
    git(['for-each-ref', '--format=%(objectname) %(refname) %(symref)', ...REFS]),
    git(['rev-parse', ...COPIED.flatMap((name) => ['--git-path', name]), '--shared-index-path']),
  ]);
  const refs = itemsOf(listed, '\n').map((line) => line.split(' '));
  const made = (path: string, content: string): TarEntry => ({ type: 'made', path, content });
  const packed = refs.flatMap(([id, name, target]) => (target ? [] : `${id} ${name}\n`));
  const isPartial = settings.some(([key]) => /\.(promisor|partialclone)$/.test(key));
  return [
    { type: 'folder', path: 'refs' },
    { type: 'folder', path: 'objects' },
    made('HEAD', branch ? `ref: ${branch}` : (tips[0] ?? '')),
    made('config', configFile(settings)),
    made('packed-refs', packed.join('')),
    ...refs.flatMap(([, name = '', target]) => (target ? made(name, `ref: ${target}\n`) : [])),
    ...itemsOf(asText(places), '\n').flatMap((place, index): TarEntry[] => {
      const source = resolve(root, place);
      return existsSync(source)
        ? [{ type: 'file', path: COPIED[index] ?? basename(place), source: realpathSync(source) }]
        : [];
    }),
    ...(await packOf(git, [...tips, ...refs.map(([id]) => `${id}\n`)].join(''), isPartial)),
  ];
}

/** Deltas that exist are kept, and no time goes into finding more. */
async function packOf(git: Git, tips: string, isPartial: boolean): Promise<TarEntry[]> {
  const missing = isPartial ? ['--missing=allow-promisor'] : [];
  const reach = ['--objects', '--no-object-names', '--single-worktree', '--indexed-objects', ...missing];
  const input = await git(['rev-list', ...reach, '--stdin'], {
    input: tips,
    env: { GIT_NO_REPLACE_OBJECTS: '1' },
  });
  if (input === '') return [];
  // git writes a pack in its own folder first, which must not be the user's.
  const folder = newScratchFolder();
  const env = { GIT_OBJECT_DIRECTORY: folder, GIT_ALTERNATE_OBJECT_DIRECTORIES: await objectsOf(git) };
  const quickly = ['--quiet', '--window=0', '--compression=1', '--delta-base-offset'];
  const names = await git(['pack-objects', ...quickly, join(folder, 'pack')], { input, env });
  return itemsOf(names, '\n').flatMap((name) => [
    ...['pack', 'idx'].map((ending): TarEntry => {
      const file = `pack-${name}.${ending}`;
      return { type: 'file', path: `objects/pack/${file}`, source: join(folder, file) };
    }),
    ...(isPartial
      ? [{ type: 'made', path: `objects/pack/pack-${name}.promisor`, content: '' } as const]
      : []),
  ]);
}

/** The folder, quoted as git takes it in a list of alternates. */
async function objectsOf(git: Git): Promise<string> {
  const objects = await git(['rev-parse', '--path-format=absolute', '--git-path', 'objects']);
  return JSON.stringify(asText(objects).slice(0, -1));
}

/** A repository with the current branch as if it had never held more than this folder. The rest stays private. */
async function repositoryOfPart(part: string, git: Git): Promise<Pick<LocalFolder, 'root' | 'git'>> {
  const [branch, format, staged, commits, objects] = await Promise.all([
    git(['branch', '--show-current']),
    git(['rev-parse', '--show-object-format']),
    git(['ls-files', '-z', '--stage']),
    commitsOfPart(git),
    objectsOf(git),
  ]);
  const root = newScratchFolder();
  const own = gitIn(root);
  const name = asText(branch.trim()) || 'main';
  await own([
    'init',
    '--quiet',
    '--template=',
    `--object-format=${format.trim()}`,
    `--initial-branch=${name}`,
  ]);
  writeFileSync(join(root, '.git/objects/info/alternates'), `${objects}\n`);
  mkdirSync(join(root, '.git/info'));
  writeFileSync(join(root, '.git/info/exclude'), await rulesFromAbove(part, git), 'latin1');
  await own(['fast-import', '--quiet'], { input: importOf(commits, `refs/heads/${asBytes(name)}`) });
  await own(['update-index', '-z', '--index-info'], { input: staged });
  return { root, git: own };
}

/** The rules of the .gitignore files above a part that hold at any depth, or that name the way to it. */
async function rulesFromAbove(part: string, git: Git): Promise<string> {
  const names = (await git(['rev-parse', '--show-prefix'])).split('/').slice(0, -1);
  const rules = names.flatMap((_, depth) => {
    const way = names.slice(depth);
    const file = join(part, ...way.map(() => '..'), '.gitignore');
    const isFile = lstatSync(file, { throwIfNoEntry: false })?.isFile();
    return (isFile ? readFileSync(file, 'latin1').split(/\r?\n/) : []).flatMap((line) => {
      const [, negation = '', pattern = ''] = /^(!?)([^#].*)/s.exec(line) ?? [];
      if (/^(\*\*\/.+|[^/]+\/?)$/s.test(pattern)) return line;
      const steps = pattern.replace(/^\//, '').split('/');
      const isOnTheWay =
        steps[way.length] && way.every((name, index) => [name, '*'].includes(steps[index] ?? ''));
      return isOnTheWay ? `${negation}/${steps.slice(way.length).join('/')}` : [];
    });
  });
  return rules.map((rule) => `${rule}\n`).join('');
}

interface Commit {
  id: string;
  parents: string[];
  /** Its lines for the author and the committer. */
  people: string;
  message: string;
  /** Unset if the folder was not there. */
  tree: string | undefined;
}

/** Oldest first. */
async function commitsOfPart(git: Git): Promise<Commit[]> {
  const format = '--format=%H %P%nauthor %an <%ae> %ad%ncommitter %cn <%ce> %cd%n%B';
  const order = ['--reverse', '--topo-order', '--parents', '--no-follow', '--no-show-signature'];
  const log = await git([
    'log',
    '-z',
    ...order,
    '--date=raw',
    '--encoding=UTF-8',
    format,
    '--ignore-missing',
    'HEAD',
    '--',
    '.',
  ]);
  const commits = itemsOf(log).map((item) => {
    const [ids = '', author, committer, ...message] = item.split('\n');
    const [id = '', ...parents] = ids.trim().split(' ');
    return { id, parents, people: `${author}\n${committer}\n`, message: message.join('\n') };
  });
  const input = commits.map(({ id }) => `${id}:./\n`).join('');
  const trees = itemsOf(await git(['cat-file', '--batch-check'], { input }), '\n');
  return commits.map((commit, index) => ({ ...commit, tree: /^(\w+) tree /.exec(trees[index] ?? '')?.[1] }));
}

/** In the language of `git fast-import`. */
function importOf(commits: Commit[], ref: string): string {
  const marks = new Map(commits.map(({ id }, index) => [id, `:${index + 1}`]));
  return commits
    .flatMap(({ id, parents, people, message, tree }) => [
      `reset ${ref}\ncommit ${ref}\nmark ${marks.get(id)}\n${people}data ${message.length}\n${message}\n`,
      ...parents.map((parent, index) => `${index === 0 ? 'from' : 'merge'} ${marks.get(parent)}\n`),
      tree ? `M 040000 ${tree} ""\n\n` : 'deleteall\n\n',
    ])
    .join('');
}
