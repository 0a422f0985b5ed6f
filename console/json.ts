// Values of no known shape, such as what a person has written as YAML.

export type JsonRecord = Record<string, unknown>;
export type Path = readonly (string | number)[];

export function isRecord(value: unknown): value is JsonRecord {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function recordOf(value: unknown): JsonRecord {
  return isRecord(value) ? value : {};
}

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function valueAt(root: unknown, [key, ...rest]: Path): unknown {
  if (key === undefined) return root;
  if (typeof key === 'number') return valueAt(listOf(root)[key], rest);
  return isRecord(root) && Object.hasOwn(root, key) ? valueAt(root[key], rest) : undefined;
}

/** A copy with this value at the path. `undefined` removes what is there. */
export function withValue(root: unknown, [key, ...rest]: Path, value: unknown): unknown {
  if (key === undefined) return value;
  const inner = withValue(valueAt(root, [key]), rest, value);
  if (typeof key === 'number') return listOf(root).toSpliced(key, 1, ...(inner === undefined ? [] : [inner]));
  const pairs = Object.entries({ ...recordOf(root), [key]: inner });
  return Object.fromEntries(pairs.filter(([, each]) => each !== undefined));
}

export function keysOfBoth(one: unknown, other: unknown): string[] {
  return Object.keys({ ...recordOf(one), ...recordOf(other) });
}

/** Whatever the order of their keys. */
export function isSame(one: unknown, other: unknown): boolean {
  if (Array.isArray(one) && Array.isArray(other))
    return one.length === other.length && one.every((item, index) => isSame(item, other[index]));
  if (isRecord(one) && isRecord(other))
    return keysOfBoth(one, other).every((key) => isSame(valueAt(one, [key]), valueAt(other, [key])));
  return one === other;
}
