// What a model may have meant by a path or a text that is not there. It is only ever shown: a guess must not be acted on.

import { posix } from 'node:path';
import { WORKSPACE } from '../protocol.js';
import { absolutePath } from './given-path.js';
import { excerpt, numbered } from './lines.js';
import { asAgentSees, attempt, exists, listFolderAt } from './places.js';

const ALIKE = 0.5;
const MAX_SHOWN_LINES = 12;
const MAX_COMPARED_CHARACTERS = 1000;
const MAX_PROJECTS = 100;

export function nearestPath(given: string): string | undefined {
  // As in a message, a stack trace or on Windows.
  const bare = given
    .trim()
    .replace(/^[@"'`]+|["'`]+$|(:\d+){1,2}$/g, '')
    .replaceAll('\\ ', ' ')
    .replaceAll('\\', '/');
  const path = posix.normalize(absolutePath(bare));
  const inner = posix.normalize(`/${bare}`).replace(/^\/workspace\//, '/');
  const projects = namesIn(WORKSPACE).slice(0, MAX_PROJECTS);
  const elsewhere = ['', ...projects].map((project) => posix.join(WORKSPACE, project, inner));
  return [path, ...elsewhere].find(exists) ?? respelt(path);
}

/** Puts the most alike in the place of each name that is missing. */
function respelt(path: string): string | undefined {
  if (path === '/' || exists(path)) return path;
  const folder = respelt(posix.dirname(path));
  if (folder === undefined) return undefined;
  const names = namesIn(folder);
  const name = names[mostAlike(posix.basename(path), names)];
  return name && posix.join(folder, name);
}

const namesIn = (folder: string): string[] =>
  attempt(() => asAgentSees(folder, listFolderAt).map(String)) ?? [];

/** Shows the lines of `text` that are most like `wanted`, and where they first differ. */
export function nearestText(text: string, wanted: string): string | undefined {
  const [lines, wantedLines] = [text.split('\n'), wanted.replace(/^\n+|\n+$/g, '').split('\n')];
  const start = likeliestStart(lines, wantedLines);
  if (start === undefined) return undefined;
  const found = lines.slice(start, start + wantedLines.length);
  const isSame = (line: string, index: number): boolean =>
    index === 0 ? line.endsWith(wantedLines[0] ?? '') : line === wantedLines[index];
  const differing = found.findIndex((line, index) => !isSame(line, index));
  const from = Math.max(differing - MAX_SHOWN_LINES / 2, 0);
  const shown = found.slice(from, from + MAX_SHOWN_LINES);
  const quoted = (line = ''): string => JSON.stringify(excerpt(line)).replace(/[^\S ]|\p{Cf}/gu, escaped);
  return [
    'The nearest text is:',
    ...shown.map((line, index) => numbered(start + from + index + 1, excerpt(line))),
    ...(differing === -1
      ? []
      : [
          `Line ${start + differing + 1} is ${quoted(found[differing])}, where old_string has ${quoted(wantedLines[differing])}.`,
        ]),
  ].join('\n');
}

const escaped = (character: string): string => `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** Each line that the two share votes for a start. If they share none, the longest that is wanted decides. */
function likeliestStart(lines: string[], wanted: string[]): number | undefined {
  const offsets = new Map(wanted.map((line, index) => [line.trim(), index]));
  const votes = new Map<number, number>();
  let best: number | undefined;
  for (const [index, line] of lines.entries()) {
    const words = line.trim();
    const offset = offsets.get(words);
    if (offset === undefined || !/[\p{L}\d]/u.test(words)) continue;
    const start = Math.max(index - offset, 0);
    votes.set(start, (votes.get(start) ?? 0) + words.length);
    if (best === undefined || (votes.get(start) ?? 0) > (votes.get(best) ?? 0)) best = start;
  }
  if (best !== undefined) return best;
  const longest = wanted.reduce((a, b) => (b.trim().length > a.trim().length ? b : a));
  const index = mostAlike(longest, lines);
  return index === -1 ? undefined : Math.max(index - wanted.indexOf(longest), 0);
}

/** The index of the candidate that shares the most pairs of letters with `wanted`, or -1 if none is alike. */
function mostAlike(wanted: string, candidates: string[]): number {
  const pairs = pairsIn(wanted);
  let best = { index: -1, likeness: ALIKE };
  for (const [index, candidate] of candidates.entries()) {
    if (candidate === wanted) return index;
    const own = pairsIn(candidate);
    const likeness = (2 * [...own].filter((pair) => pairs.has(pair)).length) / (own.size + pairs.size);
    if (likeness > best.likeness) best = { index, likeness };
  }
  return best.index;
}

function pairsIn(text: string): Set<string> {
  const plain = ` ${text.slice(0, MAX_COMPARED_CHARACTERS).trim().normalize('NFKD').toLowerCase()} `;
  return new Set(Array.from({ length: plain.length - 1 }, (_, index) => plain.slice(index, index + 2)));
}
