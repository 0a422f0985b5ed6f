import { accessSync, constants, existsSync, lstatSync, realpathSync, type Stats, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, relative, sep } from 'node:path';
import { foldersAbove } from '../../base/paths.js';
import { codeOf } from '../../wire/errors.js';
import { EXIT, Failure } from '../exit.js';
import { asBytes, asText, type Git, gitIn, itemsOf, newScratchFolder, OR_NOTHING } from './git.js';

/** `top` is a repository's working tree, `part` is a folder in one, and `plain` has no repository. */
export type FolderKind = 'top' | 'part' | 'plain';

/** A folder of the user's, as git sees it. Paths within it are relative, and are bytes, one to a character. */
export class LocalFolder {
  private readonly prefix: string;

  private constructor(
    /** With no link in it. */
    readonly root: string,
    readonly kind: FolderKind,
    /** In a plain folder it has an empty repository elsewhere, so that the rules of ignoring still hold. */
    readonly git: Git,
  ) {
    this.prefix = asBytes(root + sep);
  }

  static async open(given: string): Promise<LocalFolder> {
    const refuse = (why: string): never => {
      throw new Failure(`--dir: ${given} ${why}.`, EXIT.usage);
    };
    if (!existsSync(given)) refuse('does not exist');
    if (!statSync(given).isDirectory()) refuse('is not a folder. For one file, use --file');
    const root = realpathSync.native(given);
    accessSync(root, constants.R_OK | constants.X_OK);
    if (existsSync(homedir()) && isWithin(realpathSync.native(homedir()), root))
      refuse("holds your home folder, with its keys. Name a project's folder");

    const git = gitIn(root);
    const place = await git(['rev-parse', '--is-inside-work-tree', '--show-prefix']).catch(
      (error: unknown) =>
        /not a git repository \(or any/.test(String(error)) ? undefined : Promise.reject(error),
    );
    if (place?.startsWith('false')) refuse("is git's own folder. Name a working tree");
    if (place === 'true\n\n') return new LocalFolder(root, 'top', git);
    // What the repository around it ignores is no part of that.
    if (place && !(await git(['check-ignore', `../${root.split(sep).at(-1)}`], OR_NOTHING)))
      return new LocalFolder(root, 'part', git);
    const empty = newScratchFolder();
    await gitIn(empty)(['init', '--quiet', '--bare', '--template=']);
    return new LocalFolder(root, 'plain', gitIn(root, { GIT_DIR: empty, GIT_WORK_TREE: root }));
  }

  /** For the functions of `node:fs`. */
  at(path: string): Buffer {
    return Buffer.from(this.prefix + path, 'latin1');
  }

  /** A link at the end of the path is not followed. */
  stat(path: string): Stats | undefined {
    try {
      return lstatSync(this.at(path), { throwIfNoEntry: false });
    } catch (error) {
      if (codeOf(error) === 'ENOTDIR') return undefined;
      throw error;
    }
  }

  /** The first link or file that stands where the path has a folder. */
  obstacleOn(path: string): string | undefined {
    return foldersAbove(path).find((folder) => this.stat(folder)?.isDirectory() === false);
  }

  /** The submodule or other repository at this path, if there is one. */
  repositoryAt(path: string): LocalFolder | undefined {
    if (!this.stat(path)?.isDirectory() || !this.stat(`${path}/.git`)) return undefined;
    const root = join(this.root, asText(path));
    return new LocalFolder(root, 'top', gitIn(root, { GIT_DIR: join(root, '.git'), GIT_WORK_TREE: root }));
  }

  /** What git tracks or would offer to. A repository within is one path, and a tracked file may be gone. */
  async paths(signal?: AbortSignal): Promise<string[]> {
    const listed = await this.git(['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
      signal,
    });
    return [...new Set(itemsOf(listed).map((path) => path.replace(/\/$/, '')))];
  }
}

/** Both are absolute. A folder is within itself. */
export function isWithin(path: string, folder: string): boolean {
  return relative(folder, path).split(sep)[0] !== '..';
}
