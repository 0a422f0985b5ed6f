// What a pure function makes of data that cannot change is worked out once, and kept for as long as that data is.

import { frozen } from './frozen.js';

/** Anything that is not frozen to its full depth is worked on anew each time, so no result can go stale. */
export function remembered<Given extends object, Result>(
  work: (given: Given) => Result,
  keep: (result: Result) => Result = (result) => result,
): (given: Given) => Result {
  const results = new WeakMap<Given, Result>();
  return (given) => {
    const known = results.get(given);
    if (known !== undefined) return known;
    const result = work(given);
    if (isFixed(given)) results.set(given, keep(result));
    return result;
  };
}

/** The same, where the result is JSON data too. It is frozen, so that what is made of it can be remembered in turn. */
export function derived<Given extends object, Result>(
  work: (given: Given) => Result,
): (given: Given) => Result {
  return remembered(work, frozen);
}

export function isFixed(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return Object.isFrozen(value) && Object.values(value).every(isFixed);
}
