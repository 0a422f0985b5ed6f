// What an eval must hold to beyond its schema. The server and the command line both check it.

import { invalid, quote } from './errors.js';
import type { EvalCase } from './evals.js';

export function requireDistinct(field: string, items: { name: string }[]): void {
  const seen = new Set<string>();
  for (const [index, { name }] of items.entries()) {
    if (seen.has(name)) throw invalid(`${field}.${index}.name: An earlier one is also named ${quote(name)}.`);
    seen.add(name);
  }
}

export function checkCase(field: string, given: Partial<Record<keyof EvalCase, unknown>>): void {
  const refuseAny = (names: (keyof EvalCase)[], why: string): void => {
    const name = names.find((each) => given[each] != null);
    if (name) throw invalid(`${field}.${name}: ${why}`);
  };
  if (given.check) refuseAny(['rubric'], 'A case is judged by a check or by a rubric, and not by both.');
  else if (given.rubric) refuseAny(['check_files', 'check_folder'], 'Only a case with a check takes this.');
  else throw invalid(`${field}.check: A case needs a check or a rubric.`);
  if (given.from)
    refuseAny(
      ['files', 'folder', 'resources', 'environment'],
      'A case that goes on from an event has the files and the environment of that session.',
    );
  else if (given.prompt == null) throw invalid(`${field}.prompt: A case needs a prompt, or "from".`);
}
