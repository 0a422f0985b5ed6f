// The patterns of a .gitignore. A sandbox wrote them, so none becomes a regular expression, which could run for ever.

const MAX_PATTERN = 1024;
const ANY_NUMBER = Symbol('any number of items');

type Pattern<Item> = (typeof ANY_NUMBER | ((item: Item) => boolean))[];

export interface IgnoreRule {
  isNegated: boolean;
  /** `names` lead from the folder of the .gitignore to the entry. */
  matches(names: string[], isFolder: boolean): boolean;
}

const TOKEN = /\\.|\[[!^]?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|./gs;
const MEMBER = /\[:(?<kind>\w+):\]|\\?(?<low>.)(?:-\\?(?<high>.))?/gs;
const KINDS = new Map(
  Object.entries({
    alnum: /[a-z\d]/i,
    alpha: /[a-z]/i,
    blank: /[ \t]/,
    cntrl: /[^ -~\x80-\xff]/,
    digit: /\d/,
    graph: /[!-~]/,
    lower: /[a-z]/,
    print: /[ -~]/,
    punct: /[!-/:-@[-`{-~]/,
    space: /[ \t\n\r]/,
    upper: /[A-Z]/,
    xdigit: /[a-f\d]/i,
  }),
);

/** The text is bytes, one to a character, as a checkpoint's names are. */
export function parseIgnoreRules(text: string): IgnoreRule[] {
  return text
    .replace(/^\xef\xbb\xbf/, '')
    .split(/\r?\n/)
    .filter((line) => line.length <= MAX_PATTERN && !line.startsWith('#'))
    .map((line) => line.replace(/(?<!\\) +$/, ''))
    .filter((line) => line !== '')
    .map(ruleOf);
}

function ruleOf(line: string): IgnoreRule {
  const glob = line.replace(/^!/, '').replace(/\/$/, '');
  const isAnchored = glob.includes('/');
  const isForFolders = line.endsWith('/');
  const pattern = glob
    .replace(/^\//, '')
    // At the end, two stars stand for what is in a folder, and not for the folder.
    .replace(/(^|\/)\*\*$/, '$1**/*')
    .split('/')
    .map((part) => (part === '**' ? ANY_NUMBER : nameTest(part)));
  return {
    isNegated: line.startsWith('!'),
    matches: (names, isFolder) =>
      (isFolder || !isForFolders) && fits(pattern, isAnchored ? names : names.slice(-1)),
  };
}

function nameTest(glob: string): (name: string) => boolean {
  const pattern = (glob.match(TOKEN) ?? []).map((token) => (token === '*' ? ANY_NUMBER : byteTest(token)));
  return (name) => fits(pattern, name);
}

function byteTest(token: string): (byte: string) => boolean {
  if (token === '?') return () => true;
  if (token.length <= 2) return (byte) => byte === token.at(-1);
  const isNegated = /^\[[!^]/.test(token);
  const members = [...token.slice(isNegated ? 2 : 1, -1).matchAll(MEMBER)].map(({ groups }) => groups ?? {});
  return (byte) =>
    isNegated !==
    members.some(({ kind, low = '', high = low }) =>
      kind ? KINDS.get(kind)?.test(byte) : low <= byte && byte <= high,
    );
}

/** Only the last wildcard is ever tried again, so this takes at most the product of the two lengths. */
function fits<Item>(pattern: Pattern<Item>, items: ArrayLike<Item>): boolean {
  let [step, taken] = [0, 0];
  let retry: { step: number; taken: number } | undefined;
  for (let item = items[taken]; item !== undefined; item = items[taken]) {
    const test = pattern[step++];
    if (test === ANY_NUMBER) retry = { step, taken };
    else if (test?.(item)) taken++;
    else if (retry) [step, taken] = [retry.step, ++retry.taken];
    else return false;
  }
  return pattern.slice(step).every((test) => test === ANY_NUMBER);
}
