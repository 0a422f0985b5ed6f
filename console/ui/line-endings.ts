import { diffArrays } from 'diff';

const ENDING = /\r\n?|\n/g;
/** Beyond so many changed lines, the lines are paired by their numbers. */
const MAX_EDITS = 1000;

/** A text area turns every line ending into LF. This gives each line of `edited` the ending that it had in `original`. */
export function withEndingsOf(original: string, edited: string): string {
  if (!original.includes('\r')) return edited;
  const endings = original.match(ENDING) ?? [];
  const origins = originsOf(original.split(ENDING), edited.split(ENDING));
  let line = -1;
  return edited.replace(ENDING, () => endings[origins[++line] ?? line] ?? endings.at(-1) ?? '\n');
}

/** For each line after, the number of the line before that it is, replaces, or was put in front of. */
function originsOf(before: string[], after: string[]): number[] {
  const origins: number[] = [];
  let [next, replaced] = [0, 0];
  for (const { added, removed, count } of diffArrays(before, after, { maxEditLength: MAX_EDITS }) ?? []) {
    if (!removed) for (let line = 0; line < count; line++) origins.push((added ? replaced : next) + line);
    if (!added) next += count;
    if (!removed) replaced = next;
  }
  return origins;
}
