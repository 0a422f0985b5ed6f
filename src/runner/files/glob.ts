import { lstatSync } from 'node:fs';
import { posix } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import type { GlobInput, RunnerResult } from '../protocol.js';
import { decode, readable } from './encodings.js';
import { absolutePath } from './given-path.js';
import { nearestPath } from './near-misses.js';
import { asAgentSees, attempt, inFolderAt } from './places.js';
import {
  limitOf,
  listing,
  matcherOf,
  NO_MATCHES,
  nameFlags,
  passesFor,
  search,
  searchRoot,
  TOO_MANY,
} from './search.js';

const DEFAULT_LIMIT = 200;
const MAX_SORTED = 100_000;
/** The folders that a pattern starts with. They are entered, not matched, so one may be a link or be ignored. */
const NAMED_FOLDERS = /^(?!!)((\$\{HOME\}|[^*?[{(/]*)\/)*/;

export async function glob(input: GlobInput, signal: AbortSignal): Promise<RunnerResult> {
  const { root: folder, isFolder } = searchRoot(absolutePath(input.path ?? ''));
  if (!isFolder) throw new Error('It is a file, and path must be a folder.');
  const whole = input.pattern.replaceAll('\\', '/').replace(/\/$/, '/**');
  const named = NAMED_FOLDERS.exec(whole)?.[0] ?? '';
  const start = absolutePath(named, folder);
  const found = attempt(() => searchRoot(start));
  if (!found?.isFolder) {
    const near = nearestPath(start);
    return listing(
      [NO_MATCHES, `[There is no folder ${start}.${near ? ` Did you mean ${near}?` : ''}]`],
      input,
    );
  }

  const list = (pattern: string, limit: number, isForScript?: boolean): Promise<string[]> => {
    const isMatch = matcherOf(pattern);
    const depth = /\*\*|^!/.test(pattern) ? [] : [`--max-depth=${pattern.split('/').length}`];
    const prefix = posix.join(found.root, '/').length;
    const paths: string[] = [];
    return search({
      passes: passesFor(input.include_ignored),
      limit,
      isForScript,
      args: ['--files', '--null', ...depth, ...nameFlags(pattern), '--', found.root],
      separator: 0,
      take(line) {
        const path = readable(decode(line));
        if (isMatch(path.slice(prefix))) paths.push(path);
        return paths.length < MAX_SORTED;
      },
      async finish(findings) {
        if (isForScript && paths.length >= MAX_SORTED) throw new Error(TOO_MANY);
        for (const path of await newestFirst(paths)) if (!findings.add(path)) return;
      },
      signal,
    });
  };
  const pattern = whole.slice(named.length);
  const lines = await list(pattern, limitOf(input, DEFAULT_LIMIT), input.isForScript);
  if (lines[0] !== NO_MATCHES || /\*\*|^!/.test(pattern)) return listing(lines, input);
  const [deeper] = await list(`**/${pattern}`, 1);
  const hint =
    deeper === NO_MATCHES ? [] : [`[${named}**/${pattern} also looks in folders, and finds ${deeper}]`];
  return listing([...lines, ...hint], input);
}

/** ripgrep could sort them only on one thread, and only if its own file had a name. */
async function newestFirst(paths: string[]): Promise<string[]> {
  const byFolder = new Map<string, { path: string; time: number }[]>();
  const files = paths.sort().map((path) => ({ path, time: 0 }));
  for (const file of files) {
    const folder = posix.dirname(file.path);
    const siblings = byFolder.get(folder) ?? [];
    byFolder.set(folder, siblings);
    siblings.push(file);
  }
  for (const [folder, siblings] of byFolder) {
    const date = (handle: string): void => {
      for (const file of siblings)
        file.time = attempt(() => lstatSync(`${handle}/${posix.basename(file.path)}`).mtimeMs) ?? 0;
    };
    attempt(() => asAgentSees(folder, (place) => inFolderAt(place, date)));
    await setImmediate();
  }
  return files.sort((a, b) => b.time - a.time).map(({ path }) => path);
}
