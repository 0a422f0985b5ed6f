import { count } from '../client/format.js';
import { err, type Style } from '../client/terminal.js';
import { EXIT, type ExitCode } from '../exit.js';
import { safeLine } from '../safe-text.js';
import type { Outcome } from './apply.js';
import { asText } from './git.js';

type Shown = Exclude<Outcome['type'], 'unchanged'>;

const LABELS: Record<Shown, [word: string, style: Style]> = {
  added: ['added', 'green'],
  changed: ['changed', 'green'],
  deleted: ['deleted', 'green'],
  merged: ['merged', 'green'],
  ignored: ['skipped', 'dim'],
  conflict: ['conflict', 'yellow'],
  not_applied: ['not applied', 'red'],
};
const NOTES: Partial<Record<Shown, string>> = { merged: 'with your changes', ignored: 'git ignores it here' };

/** As `--json` has it. */
export type AppliedFile = { path: string; result: Outcome['type']; reason?: string; copy?: string };

export function asJson(outcomes: Outcome[]): AppliedFile[] {
  return outcomes.map((each) => ({
    path: asText(each.path),
    result: each.type,
    reason: 'why' in each ? each.why : undefined,
    copy: 'copy' in each ? each.copy : undefined,
  }));
}

/** Says what became of each file, with the trouble last. */
export function reportOutcomes(outcomes: Outcome[], root: string): ExitCode {
  const of = (...types: string[]): Outcome[] => outcomes.filter(({ type }) => types.includes(type));
  for (const type of Object.keys(LABELS))
    for (const outcome of of(type)) if (outcome.type !== 'unchanged') printLine(outcome.type, outcome);

  const written = of('added', 'changed', 'deleted', 'merged').length;
  const [conflicts, left] = [of('conflict').length, of('not_applied').length];
  const sentences = [
    written > 0 &&
      `Applied ${count(written, 'file')} to ${root}, as uncommitted changes. Any commits that the agent made stay in the session.`,
    conflicts > 0 && `${count(conflicts, 'conflict')} to resolve. Nothing of yours was overwritten.`,
    left > 0 && `${count(left, 'file')} could not be applied.`,
  ];
  err.line(safeLine(sentences.filter(Boolean).join(' ') || `There is nothing new to apply to ${root}.`));
  if (left > 0) return EXIT.failed;
  return conflicts > 0 ? EXIT.conflict : EXIT.ok;
}

export function wordsFor(type: Shown, outcome: Outcome): { word: string; style: Style; note?: string } {
  const [word, style] = LABELS[type];
  if ('why' in outcome) return { word, style, note: outcome.why };
  return { word, style, note: outcome.copy ? `your uncommitted version is in ${outcome.copy}` : NOTES[type] };
}

function printLine(type: Shown, outcome: Outcome): void {
  const { word, style, note } = wordsFor(type, outcome);
  err.line(
    `  ${err.paint(style, word.padEnd(11))} ${safeLine(asText(outcome.path) + (note ? `: ${note}` : ''))}`,
  );
}
