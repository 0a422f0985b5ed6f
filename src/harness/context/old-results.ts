import { textContent, textIn } from '../../wire/content.js';
import type { Step } from './context.js';
import type { Group, Result } from './groups.js';
import { isMedia } from './media.js';

/** A result that is shorter than this saves too little to be worth its loss. */
const SHORT = 400;

/** Puts a pointer in place of each long result that a trim covers. The call stays, so the model still knows what it did. */
export const trimOldResults: Step = ({ groups }, { trims }) => {
  const before = trims.findLast((trim) => trim.drop === 'results')?.before;
  if (before === undefined) return undefined;
  return {
    groups: groups.map((group) => ((group.reply?.position ?? 0) < before ? withoutResults(group) : group)),
    partial: true,
  };
};

export function withoutResults(group: Group): Group {
  return { ...group, results: group.results.map((result) => (isLong(result) ? pointerTo(result) : result)) };
}

function isLong({ blocks }: Result): boolean {
  return blocks.some(isMedia) || blocks.reduce((total, block) => total + textIn(block).length, 0) > SHORT;
}

function pointerTo(result: Result): Result {
  const { position } = result;
  return {
    ...result,
    blocks: textContent(`[Trimmed. To read it, use get_events with from: ${position}, to: ${position + 1}]`),
  };
}
