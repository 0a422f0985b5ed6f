import { join, posix, relative, sep } from 'node:path';
import { isWithin, type LocalFolder } from '../folder/local-folder.js';

const WORKSPACE = '/workspace';

/** The folder that is open in the editor. Its files have one path there, and another in the sandbox. */
export class Project {
  constructor(
    /** As the editor spells it, which may be through a link. */
    private readonly cwd: string,
    readonly folder: LocalFolder,
  ) {}

  /** For a path as the file tools take it. Gives nothing for one outside the copy. */
  localPath(given: string): string | undefined {
    const path = posix.resolve(WORKSPACE, given.replace(/^file:\/\//, ''));
    const isInCopy = !/^(~|\$HOME)(\/|$)/.test(given) && isWithin(path, WORKSPACE);
    return isInCopy ? join(this.cwd, posix.relative(WORKSPACE, path)) : undefined;
  }

  sandboxPath(local: string): string | undefined {
    const root = [this.cwd, this.folder.root].find((each) => isWithin(local, each));
    return root && posix.join(WORKSPACE, ...relative(root, local).split(sep));
  }
}
