import type { ObjectStore } from '../../../hands/checkpoint/objects.js';
import { findEntry, findPath, type TreeEntry } from '../../../hands/checkpoint/trees.js';
import { bytesOf } from './change.js';
import { trackedPaths } from './git-index.js';
import { type IgnoreRule, parseIgnoreRules } from './ignore-rules.js';

/** A larger file is not read. Without its rules, more is shown. */
const MAX_RULES_BYTES = 128 * 1024;
const MAX_INDEX_BYTES = 64 * 2 ** 20;

interface Scope {
  /** The way here from the top of the repository, or from the top of the checkpoint outside of any. */
  names: string[];
  /** The .gitignore files on that way, the nearest first. */
  ruleFiles: { depth: number; rules: IgnoreRule[] }[];
  isIgnored: boolean;
  tracked?(): Promise<Set<string>>;
}

const TOP: Scope = { names: [], ruleFiles: [], isIgnored: false };

/** One folder of one checkpoint, as git would see it: which of its entries are ignored, and not tracked all the same. */
export class GitView {
  constructor(
    private readonly store: ObjectStore,
    private readonly scope = TOP,
  ) {}

  /** The repository's index is read only once a rule has matched. */
  async hides(name: string, isFolder: boolean): Promise<boolean> {
    const { names, tracked } = this.scope;
    return this.ignores(name, isFolder) && !(await tracked?.())?.has([...names, name].join('/'));
  }

  /** A folder that `isAskedFor` is shown even if it is ignored. */
  async enter(name: string, tree: string | null, isAskedFor = false): Promise<GitView> {
    const { store } = this;
    const [git, ruleFile] = await Promise.all([
      findEntry(store, tree, '.git'),
      findEntry(store, tree, '.gitignore'),
    ]);
    const scope = git
      ? this.repository(git)
      : {
          ...this.scope,
          names: [...this.scope.names, name],
          isIgnored: !isAskedFor && this.ignores(name, true),
        };
    const excluded = git?.type === 'folder' ? await findPath(store, git.tree, 'info/exclude') : undefined;
    const texts = await Promise.all([excluded, ruleFile].map((file) => this.read(file, MAX_RULES_BYTES)));
    const rules = texts.flatMap((text) => parseIgnoreRules(text.toString('latin1')));
    const own = rules.length > 0 ? [{ depth: scope.names.length, rules }] : [];
    return new GitView(store, { ...scope, ruleFiles: [...own, ...scope.ruleFiles] });
  }

  private ignores(name: string, isFolder: boolean): boolean {
    const { names, ruleFiles, isIgnored } = this.scope;
    if (isIgnored) return true;
    for (const { depth, rules } of ruleFiles) {
      const path = [...names.slice(depth), name];
      const rule = rules.findLast(({ matches }) => matches(path, isFolder));
      if (rule) return !rule.isNegated;
    }
    return false;
  }

  private repository(git: TreeEntry): Scope {
    let paths: Promise<Set<string>> | undefined;
    const tracked = (): Promise<Set<string>> => {
      paths ??= findEntry(this.store, git.type === 'folder' ? git.tree : null, 'index')
        .then((index) => this.read(index, MAX_INDEX_BYTES))
        .then(trackedPaths);
      return paths;
    };
    return { ...TOP, tracked };
  }

  private async read(entry: TreeEntry | undefined, maxBytes: number): Promise<Buffer> {
    return entry?.type === 'file' && entry.size <= maxBytes ? bytesOf(this.store, entry) : Buffer.alloc(0);
  }
}
