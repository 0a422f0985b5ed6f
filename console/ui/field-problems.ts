// A refusal names fields by their paths in the request. This finds the control for each, and words it for a person.

import { valueAt } from '../json.js';

export interface FieldProblems {
  /** By what each control is `about`. */
  byField: ReadonlyMap<string, string>;
  /** Whether the refusal says more than that. */
  hasMore: boolean;
}

const REWORDINGS: [RegExp, string][] = [
  [/ \([a-z_]+\)$/, ''],
  [/^(Required|Must not be empty)$/, 'Fill this in'],
  [/^Too big: expected array to have <=(\d+) items$/, 'There can be at most $1'],
  [/^Too big: expected string to have <=(\d+) characters$/, 'Must be at most $1 characters'],
  [/^Too big: expected number to be <=(\d+)$/, 'Must be at most $1'],
  [/^Invalid input: expected string, .*/, 'Must be text'],
  [/^Unknown field$/, 'There is no such setting'],
  [/^Under limited networking, packages need .*/, 'To install packages, tick "Also package registries"'],
];

/** A problem goes to the field with the longest path that holds it. What is left of its path is said in words. */
export function fieldProblemsOf(error: unknown, fields: string[]): FieldProblems {
  const said = valueAt(error, ['error', 'error', 'message']);
  const byField = new Map<string, string>();
  if (typeof said !== 'string') return { byField, hasMore: true };
  const longestFirst = fields.toSorted((one, other) => other.length - one.length);
  let hasMore = false;
  for (const issue of said.split(/; (?=[a-z_]+(?:\.\S+)?: )/)) {
    const [, path = '', fault = ''] = /^(.+?): (.*)$/s.exec(issue) ?? [];
    const field = longestFirst.find((each) => `${path}.`.startsWith(`${each}.`));
    if (field === undefined) hasMore = true;
    else {
      const words = REWORDINGS.reduce((text, [from, to]) => text.replace(from, to), fault);
      const sentence = `${placeOf(path.slice(field.length + 1))}${words.replace(/\.?$/, '.')}`;
      byField.set(field, [byField.get(field), sentence].filter(Boolean).join(' '));
    }
  }
  return { byField, hasMore };
}

function placeOf(rest: string): string {
  if (/^\d+$/.test(rest)) return `Entry ${Number(rest) + 1}: `;
  return /^(id|name|sha)?$/.test(rest) ? '' : `${rest}: `;
}
