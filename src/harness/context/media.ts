import { remembered } from '../../base/remembered.js';
import { type Accepted, fits, judge, note, type Problem } from '../../model/media.js';
import type { MediaBlock, ResultBlock } from '../../wire/content.js';
import type { SessionError } from '../../wire/events.js';
import type { ContextStep } from './context.js';
import type { Group, Passage } from './groups.js';

const REFUSED: Problem = {
  type: 'media_rejected_error',
  reason: "the model's provider refused a request that held it",
};

interface Shown extends Accepted {
  drop(): void;
}

/** Puts a note in place of media that the provider would refuse: alone, or, oldest first, in total. */
export const checkMedia: ContextStep = (context, { trims }) => {
  const omitted = [...context.omitted];
  const shown: Shown[] = [];
  let { rewrittenAt, partial } = context;

  const check = <Content extends Passage>(said: Content): Content => {
    if (!hasMedia(said)) return said;
    const blocks = [...said.blocks];
    for (const [index, block] of said.blocks.entries()) {
      if (!isMedia(block)) continue;
      const inspected = inspect(block);
      const refused = trims.some(
        (trim) => trim.drop === 'media' && trim.from <= said.position && said.position < trim.position,
      );
      const verdict = refused && !('reason' in inspected) ? REFUSED : inspected;
      const leaveOut = (reason: string): void => {
        blocks[index] = note(block, reason);
      };
      if ('reason' in verdict) {
        leaveOut(verdict.reason);
        omitted.push(omission(verdict, said, index));
        continue;
      }
      blocks[index] = verdict.block;
      shown.push({
        ...verdict,
        drop: () => leaveOut(`newer media needed its room. It is at position ${said.position}`),
      });
      if (fits(shown, 1)) continue;
      // Making room breaks the cached prefix, so make a lot of it at once.
      while (shown.length > 1 && !fits(shown, 0.5)) shown.shift()?.drop();
      rewrittenAt = Math.max(rewrittenAt, said.position);
      partial = true;
    }
    return { ...said, blocks };
  };

  const groups = context.groups.map((group) =>
    showsMedia(group)
      ? { ...group, results: group.results.map(check), input: group.input.map(check) }
      : group,
  );
  return { groups, omitted, rewrittenAt, partial };
};

export function isMedia(block: ResultBlock): block is MediaBlock {
  return (block.type === 'image' || block.type === 'document') && block.source.type !== 'text';
}

const showsMedia = remembered(({ results, input }: Group) => results.some(hasMedia) || input.some(hasMedia));

function hasMedia({ blocks }: Passage): boolean {
  return blocks.some(isMedia);
}

/** Every request checks every block again, and decoding one can take milliseconds. */
const verdicts = new WeakMap<MediaBlock, Accepted | Problem>();

function inspect(block: MediaBlock): Accepted | Problem {
  const verdict = verdicts.get(block) ?? judge(block);
  verdicts.set(block, verdict);
  return verdict;
}

function omission({ type, reason }: Problem, said: Passage, index: number): SessionError {
  return {
    type,
    message: `The agent went on without this block: ${reason}.`,
    event_id: said.eventId,
    content_index: index,
    retry_status: { type: 'retrying' },
  };
}
