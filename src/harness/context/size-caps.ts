import { derived } from '../../base/remembered.js';
import { fairShares, firstCharacters, lastCharacters } from '../../runner/shorten.js';
import { textContent, textIn } from '../../wire/content.js';
import type { ContextStep, StepSource } from './context.js';
import type { Group, Passage } from './groups.js';

/** In characters: what one result, and what the results of one reply together, may put in the context. */
const RESULT_CAP = 100_000;
const BATCH_CAP = 300_000;
/** A cut to less than this would be mostly its own note. */
const LEAST = 200;

/** Cuts results that are too long for any window, and whatever a trim found too long for this one. */
export const capSizes: ContextStep = ({ groups, partial }, { trims }) => {
  const cuts = trims.filter(({ drop }) => drop === 'excess');
  const cutAt = cuts.at(-1)?.position ?? -1;
  const capped = groups.map((group) =>
    (group.reply?.position ?? 0) <= cutAt ? cap(group, cuts) : capForAnyWindow(group),
  );
  return { groups: capped, partial: partial || capped.some((group, index) => group !== groups[index]) };
};

const capForAnyWindow = derived((group: Group) => cap(group, []));

/** What came from tools. */
export function outputsOf({ results, input }: Group): Passage[] {
  return input.length === 0 ? results : [...results, ...input.filter(({ isOutput }) => isOutput)];
}

function cap(group: Group, trims: StepSource['trims']): Group {
  const { results, input } = group;
  const allowed = new Map<Passage, number>();
  const share = (among: Passage[], total: number, each = total): void => {
    const shares = fairShares(
      among.map((said) => Math.min(lengthOf(said), each)),
      total,
    );
    for (const [index, said] of among.entries()) {
      const characters = Math.max(shares[index] ?? 0, LEAST);
      if (characters < (allowed.get(said) ?? lengthOf(said))) allowed.set(said, characters);
    }
  };
  share(outputsOf(group), BATCH_CAP, RESULT_CAP);
  for (const trim of trims) {
    if (trim.drop === 'excess')
      share(
        [...results, ...input].filter(({ position }) => position < trim.position),
        trim.characters,
      );
  }
  if (allowed.size === 0) return group;
  return {
    ...group,
    results: results.map((result) => cut(result, allowed.get(result), 0)),
    // A long message often ends with its question.
    input: input.map((said) => cut(said, allowed.get(said), 0.25)),
  };
}

export function lengthOf({ blocks }: Passage): number {
  return blocks.reduce((total, block) => total + textIn(block).length, 0);
}

function cut<Content extends Passage>(
  said: Content,
  characters: number | undefined,
  fromTheEnd: number,
): Content {
  if (characters === undefined) return said;
  const text = said.blocks.map(textIn).filter(Boolean).join('\n');
  const end = lastCharacters(text, Math.floor(characters * fromTheEnd));
  const start = firstCharacters(text, characters - end.length);
  const note = `[Cut here, of ${text.length} characters. For the rest, use get_events with from: ${said.position}, offset: ${start.length}, to: ${said.position + 1}]`;
  const media = said.blocks.filter((block) => textIn(block) === '');
  return { ...said, blocks: [...textContent([start, note, end].filter(Boolean).join('\n')), ...media] };
}
