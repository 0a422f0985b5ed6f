import { posix } from 'node:path';
import { type GrepInput, type RunnerResult, WORKSPACE } from '../protocol.js';
import { decode, readable } from './encodings.js';
import { absolutePath } from './given-path.js';
import { excerpt } from './lines.js';
import { MAX_LINE_BYTES } from './ripgrep.js';
import {
  type Findings,
  limitOf,
  listing,
  matcherOf,
  NO_MATCHES,
  nameFlags,
  passesFor,
  search,
  searchRoot,
} from './search.js';

const DEFAULT_LIMIT = 100;
/** Look-around and back-references, which only the slower engine has. */
const NEEDS_PCRE = /\(\?<?[=!]|\\[1-9]/;
/** After a path and a NUL: a match's line and column, or the line of some context. */
const POSITION = /^(\d+)(?::(\d+):|-)/;

export async function grep(input: GrepInput, signal: AbortSignal): Promise<RunnerResult> {
  const { pattern, glob, context = 0, files_only, isForScript } = input;
  const { root } = searchRoot(absolutePath(input.path ?? ''));
  const isWanted = glob ? fileFilter(glob, root) : () => true;
  const where = [...(glob ? nameFlags(glob) : []), '--', root];
  const [usual, wide] = passesFor(input.include_ignored);
  const latin = { flags: [...usual.flags, '--encoding=latin1'], note: 'These files are not UTF-8.' };
  const takePath = (line: Buffer, findings: Findings): boolean =>
    !isWanted(textOf(line)) || findings.add(textOf(line));

  const lines = await search({
    passes: /\P{ASCII}/u.test(pattern) ? [usual, latin, wide] : [usual, wide],
    limit: limitOf(input, DEFAULT_LIMIT),
    isForScript,
    args: [
      ...['--null', '--crlf', '--sort=path', '--line-buffered', '--with-filename', '--no-heading'],
      ...(files_only
        ? ['--files-with-matches']
        : ['--column', `--context=${context}`, '--no-context-separator']),
      ...(isForScript ? [] : [`--max-columns=${MAX_LINE_BYTES / 2}`]),
      ...(input.ignore_case ? ['--ignore-case'] : []),
      ...(NEEDS_PCRE.test(pattern) ? ['--engine=auto'] : []),
      ...['--regexp', pattern, ...where],
    ],
    separator: files_only ? 0 : undefined,
    take: files_only ? takePath : (line, findings) => takeLine(line, findings, isWanted, isForScript),
    signal,
  });
  if (lines[0] !== NO_MATCHES) return listing(lines, input, '\n');
  if (glob) {
    const args = ['--files', '--null', ...where];
    const [file] = await search({
      passes: [usual, wide],
      limit: 1,
      args,
      separator: 0,
      take: takePath,
      signal,
    });
    if (file === NO_MATCHES) lines.push(`[No file matches the glob ${glob}]`);
  }
  return listing(lines, input);
}

const textOf = (bytes: Buffer): string => readable(decode(bytes));

function takeLine(
  line: Buffer,
  findings: Findings,
  isWanted: (path: string) => boolean,
  isWhole = false,
): boolean {
  const split = line.indexOf(0);
  // What ripgrep says of a binary file has no NUL.
  if (split === -1)
    return !isWanted(textOf(line).replace(/: .*/s, '')) || findings.add(textOf(line).trimEnd());
  const path = textOf(line.subarray(0, split));
  if (!isWanted(path)) return true;
  const [position = '', number, column] = POSITION.exec(line.toString('latin1', split + 1, split + 40)) ?? [];
  const bytes = line.subarray(split + 1 + position.length);
  const index = column ? decode(bytes.subarray(0, Number(column) - 1)).length : 0;
  const text = textOf(bytes).replace(/\r$/, '');
  const mark = column ? ':' : '-';
  const shown = isWhole ? text : excerpt(text, Math.min(index, text.length));
  return findings.add([path, number, shown].join(mark), column !== undefined);
}

/** With no slash, a pattern is for a file's name. With one, it may start from the path, the workspace or the root. */
function fileFilter(glob: string, root: string): (path: string) => boolean {
  const excludes = /^!(?!\()/.test(glob);
  const pattern = glob.slice(excludes ? 1 : 0).replace(/\/$/, '/**');
  const isMatch = matcherOf(pattern);
  const namesOf = (path: string): string[] =>
    pattern.includes('/')
      ? [posix.relative(root, path), posix.relative(WORKSPACE, path), path]
      : [posix.basename(path)];
  return (path) => namesOf(path).some(isMatch) !== excludes;
}
