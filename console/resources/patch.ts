// What an edit sends, and whether it would undo someone else's.

import {
  isRecord,
  isSame,
  type JsonRecord,
  keysOfBoth,
  type Path,
  recordOf,
  valueAt,
  withValue,
} from '../json.js';

/** The objects of which an update keeps whatever it leaves out. Any other value is replaced whole. */
const MERGED = ['metadata', 'config', 'config.packages', 'auth', 'auth.injection_location'];
/** Those of them whose update must say which kind they are. */
const TYPED = ['config', 'auth'];

export function changedPaths(before: unknown, after: unknown, parent: Path = []): Path[] {
  return keysOfBoth(before, after).flatMap((key) => {
    const [path, old, current] = [[...parent, key], valueAt(before, [key]), valueAt(after, [key])];
    if (isSame(old, current)) return [];
    const isMerged = MERGED.includes(path.join('.')) && isRecord(current ?? {});
    return isMerged ? changedPaths(old, current, path) : [path];
  });
}

/** As the API takes an update, in which null clears a field. */
export function patchOf(after: JsonRecord, changed: Path[]): JsonRecord {
  const types = TYPED.filter((key) => changed.some(([first]) => first === key)).map((key) => [key, 'type']);
  const add = (patch: unknown, path: Path): unknown => withValue(patch, path, valueAt(after, path) ?? null);
  return recordOf([...types, ...changed].reduce(add, {}));
}

/** Those of an edit's paths at which someone else has made a change too. */
export function clashesOf(changed: Path[], opened: unknown, latest: unknown): Path[] {
  return changed.filter((path) => !isSame(valueAt(opened, path), valueAt(latest, path)));
}
