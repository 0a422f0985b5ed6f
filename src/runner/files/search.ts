// What glob and grep share. A search leaves out what is seldom wanted, but it looks there too before it says "no matches".

import picomatch from 'picomatch';
import { type GlobInput, type RunnerResult, SCRIPT_RESULT, scriptResult, textResult } from '../protocol.js';
import { asAgentSees, systemError } from './places.js';
import { runRipgrep } from './ripgrep.js';

const FIRST_PASS_MS = 60_000;
const LATER_PASS_MS = 5000;
const MAX_CHARACTERS = 30_000;
/** What only a later pass finds is seldom what was wanted, so little of it is shown. */
const LATER_PASS_LIMIT = 20;

export const NO_MATCHES = 'no matches';
export const TOO_MANY = `A script is given at most ${SCRIPT_RESULT.inWords}, and there are more matches than that. Narrow the path or the pattern, or work through them in a command.`;
const STOPPED = 'The search was stopped before its end. Give a narrower path.';

export interface Pass {
  flags: string[];
  /** Says what it found, where the passes before it had found nothing. */
  note?: string;
}

export function passesFor(includeIgnored: boolean | undefined): [Pass, Pass] {
  const all = ['--hidden', '--no-ignore', '--glob=!.git/'];
  return [
    { flags: includeIgnored ? all : ['--hidden', '--glob=!.git/', '--glob=!node_modules/'] },
    {
      flags: [...all, '--follow', '--binary'],
      note: 'These are ignored, binary or behind a link. Nothing else matches.',
    },
  ];
}

/** The lines of a result, up to a limit. */
export class Findings {
  readonly lines: string[] = [];
  /** Why something was left out, if it was. */
  cutBy: 'limit' | 'size' | undefined;
  private count = 0;
  private characters = 0;

  constructor(
    readonly limit: number,
    private readonly maxCharacters: number,
  ) {}

  get isEmpty(): boolean {
    return this.count === 0;
  }

  /** Says whether there may be room for more. */
  add(line: string, isMatch = true): boolean {
    this.characters += line.length + 1;
    if (isMatch && this.count === this.limit) this.cutBy = 'limit';
    else if (this.characters > this.maxCharacters) this.cutBy = 'size';
    if (this.cutBy) return false;
    this.lines.push(line);
    if (isMatch) this.count += 1;
    return true;
  }
}

interface Search {
  passes: Pass[];
  limit: number;
  /** Then nothing is left out but by `limit`: a search that cannot give the whole throws. */
  isForScript?: boolean;
  args: string[];
  separator?: number;
  /** Adds what a line of ripgrep's output holds, and says whether to go on. */
  take(line: Buffer, findings: Findings): boolean;
  /** Adds whatever had to wait for the end of the output. */
  finish?(findings: Findings): Promise<void>;
  signal: AbortSignal;
}

/** Gives what the first pass to find anything found, and then any notes. */
export async function search({
  passes,
  limit,
  isForScript,
  args,
  take,
  finish,
  ...run
}: Search): Promise<string[]> {
  const notes = new Set<string>();
  const bracketed = (): string[] => [...notes].map((note) => `[${note}]`);
  for (const [index, { flags, note }] of passes.entries()) {
    const isFirst = index === 0;
    const findings = isForScript
      ? new Findings(limit, SCRIPT_RESULT.bytes)
      : new Findings(isFirst ? limit : Math.min(limit, LATER_PASS_LIMIT), MAX_CHARACTERS);
    const { isLate, complaints } = await runRipgrep({
      ...run,
      args: [...flags, '--no-ignore-messages', ...args],
      take: (line) => take(line, findings),
      ms: isFirst ? FIRST_PASS_MS : LATER_PASS_MS,
    });
    await finish?.(findings);
    const complaint = isFirst && complaints !== '' && complaintAbout(complaints);
    if (isForScript) {
      if (findings.cutBy === 'size') throw new Error(TOO_MANY);
      if (complaint) throw new Error(`${complaint}\nGive a path that leaves it out, or search in a command.`);
      if (isLate && (isFirst || !findings.isEmpty)) throw new Error(STOPPED);
    }
    if (complaint) notes.add(complaint);
    if (isLate)
      notes.add(
        isFirst
          ? 'The search was stopped after a minute, before its end. Give a narrower path.'
          : 'Not all ignored files were searched. To search them, give their folder as the path.',
      );
    if (findings.isEmpty && isLate) break;
    if (findings.isEmpty) continue;
    if (note) notes.add(note);
    const canRaise = (isFirst || isForScript) && findings.cutBy === 'limit';
    if (findings.cutBy)
      notes.add(`There are more. Narrow the path or the pattern${canRaise ? ', or raise limit' : ''}.`);
    return [...findings.lines, ...bracketed()];
  }
  return [NO_MATCHES, ...bracketed()];
}

/** A script has no limit but its own. */
export function limitOf({ limit, isForScript }: GlobInput, usual: number): number {
  return limit ?? (isForScript ? Number.POSITIVE_INFINITY : usual);
}

/** A script is given only the findings. Each starts with an absolute path, and each note with a bracket. */
export function listing(lines: string[], { isForScript }: GlobInput, ending = ''): RunnerResult {
  if (!isForScript) return textResult(lines.join('\n') + ending, false);
  const isNote = (line: string): boolean => line.startsWith('[');
  const found = lines.filter((line) => line !== NO_MATCHES && !isNote(line));
  return scriptResult(found.join('\n'), lines.filter(isNote));
}

/** A complaint about a file starts with its path. Any other is about the search itself. */
function complaintAbout(complaints: string): string {
  const lines = complaints.split('\n').map((line) => line.replace(/^rg: /, ''));
  if (lines[0]?.startsWith('/')) return `Not everything could be read. ${lines[0]}`;
  if (lines[0]?.includes('"\\n"'))
    throw new Error('A match cannot span lines. Search for one, with context.');
  throw new Error(
    `${lines.join('\n')}\nTo match a character such as ( or [ itself, put a backslash before it.`,
  );
}

/** The real path of where to search. */
export function searchRoot(path: string): { root: string; isFolder: boolean } {
  return asAgentSees(path, ({ path: root, stats }) => {
    if (!stats) throw systemError('ENOENT');
    if (!stats.isDirectory() && !stats.isFile())
      throw new Error('It is neither a folder nor a regular file.');
    return { root, isFolder: stats.isDirectory() };
  });
}

/** Parentheses stand for themselves, as in `app/(shop)/`, unless they make an extended pattern. */
export function matcherOf(pattern: string): (path: string) => boolean {
  const isExtended = /[@!+*?]\(/.test(pattern);
  const isMatch = picomatch(isExtended ? pattern : pattern.replace(/(?<!\\)[()]/g, '[$&]'), {
    dot: true,
    posix: true,
  });
  return (path) => isMatch(path);
}

/** Spares ripgrep the files whose names cannot match. Its own `--glob` would bring ignored files back. */
export function nameFlags(pattern: string): string[] {
  const name = pattern.slice(pattern.lastIndexOf('/') + 1);
  const isPlain =
    /^[\w.*-]+(\{\w+(,\w+)+\})?$/.test(name) && !name.includes('**') && !pattern.startsWith('!');
  return isPlain ? [`--type-add=wanted:${name}`, '--type=wanted'] : [];
}
