// How a text becomes the words that a session is found by. No database has a say in it, so they all find the same.

import { hash } from 'node:crypto';
import type { Term } from '../../store/word-index.js';
import type { SessionDefinition } from '../session.js';

/** Scripts that put no space between words, or none before an ending. They are indexed by pairs of characters. */
const UNSPACED = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar']
  .map((script) => `\\p{scx=${script}}`)
  .join('');
const WORD = /[\p{L}\p{N}][\p{L}\p{M}\p{N}]*/gu;
const RUN = new RegExp(`(?<unspaced>[${UNSPACED}]+)|[^${UNSPACED}]+`, 'gu');
/** Accents, the vowel points of Hebrew and Arabic, the soft hyphen, and the selectors of a character's variant. */
const IGNORED = /[\u0300-\u036f]|[\u05b0-\u05bd]|[\u064b-\u0652]|\u00ad|\p{Variation_Selector}/gu;
/** Letters that Unicode does not take apart. */
const PLAIN: Record<string, string> = { ø: 'o', ł: 'l', đ: 'd', æ: 'ae', œ: 'oe', ß: 'ss', ı: 'i', ς: 'σ' };
const NOT_PLAIN = new RegExp(`[${Object.keys(PLAIN).join('')}]`, 'g');

/** In characters. A longer word counts as its beginning, and a shorter beginning would match nearly everything. */
const [LONGEST_WORD, SHORTEST_PREFIX] = [64, 3];

/** Ends with a word if it can. The character after it is captured too, so that no pair is lost where it cannot. */
const PIECE = /(.{1,4000}(?![\p{L}\p{M}\p{N}])|.{1,4000})(?=(.?))/gsu;

/** The words of a text, a few hundred at a time. */
export function* wordsIn(text: string): Generator<string[]> {
  for (const [, piece = '', next = ''] of text.matchAll(PIECE)) {
    yield runsIn(piece + next).flatMap(({ characters, isUnspaced }) =>
      isUnspaced ? pairsOf(characters) : wordOf(characters),
    );
  }
}

/** What a session must all have, to be found by a query. */
export function termsOf(query: string): Term[] {
  const terms = runsIn(query).flatMap(({ characters, isUnspaced }): Term[] => {
    if (isUnspaced && characters.length > 1)
      return pairsOf(characters)
        .slice(0, -1)
        .map((word) => ({ word, isPrefix: false }));
    return [{ word: wordOf(characters), isPrefix: isUnspaced || characters.length >= SHORTEST_PREFIX }];
  });
  return [...new Map(terms.map((term) => [term.word, term])).values()];
}

/** Stands for `key=value`. No query can match it, since it does not begin with a letter or a digit. */
export function metadataTerm(pair: string): Term {
  return { word: `§${hash('sha256', pair).slice(0, 32)}`, isPrefix: false };
}

/** The words that can change: those of the title, and one for each pair of the metadata. */
export function labelsOf({ title, metadata }: SessionDefinition): string[] {
  const pairs = Object.entries(metadata).map(([key, value]) => metadataTerm(`${key}=${value}`).word);
  return [...new Set([...wordsIn(title ?? '')].flat()), ...pairs];
}

function runsIn(text: string): { characters: string[]; isUnspaced: boolean }[] {
  const folded = text
    .normalize('NFKD')
    .toLowerCase()
    .replace(IGNORED, '')
    .replace(NOT_PLAIN, (letter) => PLAIN[letter] ?? letter)
    .normalize('NFC');
  return (folded.match(WORD) ?? [])
    .flatMap((word) => [...word.matchAll(RUN)])
    .map((run) => ({ characters: [...run[0]], isUnspaced: run.groups?.unspaced !== undefined }));
}

function wordOf(characters: string[]): string {
  return characters.slice(0, LONGEST_WORD).join('');
}

/** The last character stands alone, so that every one of them begins a word. */
function pairsOf(characters: string[]): string[] {
  return characters.map((character, index) => character + (characters[index + 1] ?? ''));
}
