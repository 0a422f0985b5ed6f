// What an update changes, field by field.

import { isDeepStrictEqual } from 'node:util';
import { structuredPatch } from 'diff';
import { isMapping } from '../../config/yaml-file.js';
import { fit } from '../client/format.js';
import { out } from '../client/terminal.js';
import { safe, safeJson, safeLine } from '../safe-text.js';

/** A dry run cannot know the ids and versions that others will get, so it names those that a field `follows`. */
export type FieldChange = { field: string } & (
  | { from: unknown; to: unknown }
  | { follows: string[] }
  | { file: 'added' | 'changed' | 'removed' }
);

/** The server keeps these itself. */
const DERIVED = /^(updated_at|version|status|paused_reason|schedule\.(last_run_at|upcoming_runs_at))$/;
const WIDEST_VALUE = 100;
const DIFF_MS = 1000;

export function changesBetween(from: unknown, to: unknown, path: string[] = []): FieldChange[] {
  const field = path.join('.');
  if (DERIVED.test(field) || isDeepStrictEqual(from ?? null, to ?? null)) return [];
  if (isMapping(from) && isMapping(to)) {
    const [before, after] = [new Map(Object.entries(from)), new Map(Object.entries(to))];
    const keys = [...new Set([...before.keys(), ...after.keys()])];
    return keys.flatMap((key) => changesBetween(before.get(key), after.get(key), [...path, key]));
  }
  if (Array.isArray(from) && Array.isArray(to) && [...from, ...to].every(isMapping))
    return (from.length > to.length ? from : to).flatMap((_, index) =>
      changesBetween(from[index], to[index], [...path, `${index}`]),
    );
  return [{ field, from: declared(from, field), to: declared(to, field) }];
}

/** A whole value that comes or goes, without what the server keeps in it. */
function declared(value: unknown, field: string): unknown {
  if (!isMapping(value)) return value ?? null;
  return Object.fromEntries(Object.entries(value).filter(([key]) => !DERIVED.test(`${field}.${key}`)));
}

export function printChange(change: FieldChange): void {
  const label = `    ${safeLine(change.field)}:`;
  if ('follows' in change) {
    out.line(`${label} takes up the new ${safeLine(change.follows.join(', '))}`);
    return;
  }
  if ('file' in change) {
    out.line(`${label} ${change.file}`);
    return;
  }
  const { from, to } = change;
  const [before, after] = [from, to].map((value) => (value === null ? 'none' : safeJson(value)));
  if (`${before}${after}`.length <= WIDEST_VALUE) {
    out.line(`${label} ${out.paint('red', `${before}`)} → ${out.paint('green', `${after}`)}`);
    return;
  }
  out.line(label);
  const [old = '', next = ''] = [from, to].map(linesOf);
  const patch = structuredPatch('', '', old, next, '', '', { context: 1, timeout: DIFF_MS });
  for (const line of patch?.hunks.flatMap(({ lines }) => lines) ?? [' (rewritten)']) {
    const style = line.startsWith('+') ? 'green' : line.startsWith('-') ? 'red' : 'dim';
    out.line(`      ${out.paint(style, fit(`${line[0]} ${safe(line.slice(1))}`, out.columns - 6))}`);
  }
}

function linesOf(value: unknown): string {
  if (value === null) return '';
  return `${typeof value === 'string' ? value.replace(/\n$/, '') : JSON.stringify(value, null, 2)}\n`;
}
