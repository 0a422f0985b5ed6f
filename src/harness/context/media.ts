import { imageMeta } from 'image-meta';
import type { MediaBlock, ResultBlock, TextBlock } from '../../wire/content.js';
import type { SessionError } from '../../wire/events.js';
import type { ContextStep } from './context.js';
import type { Passage } from './groups.js';

const IMAGE_TYPES = { png: 'image/png', jpg: 'image/jpeg', gif: 'image/gif', webp: 'image/webp' } as const;
type ImageType = (typeof IMAGE_TYPES)[keyof typeof IMAGE_TYPES];

// The provider's limits. Sizes are of base64 text, and leave room for the rest of a 32 MB request.
const MAX_IMAGE_SIZE = 5 * 1024 * 1024;
const MAX_TOTAL_SIZE = 27 * 1024 * 1024;
const MAX_COUNT = 100;
const MAX_SIDE = 8000;
/** A request with more than this many images may hold none with a side over `MAX_SIDE_AMONG_MANY`. */
const MANY = 20;
const MAX_SIDE_AMONG_MANY = 2000;

type Problem = {
  type:
    | 'file_not_found_error'
    | 'media_processing_failed_error'
    | 'image_dimensions_too_large_error'
    | 'media_rejected_error';
  reason: string;
};
type Accepted = { block: MediaBlock; size: number; large: boolean };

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
    group.results.some(hasMedia) || group.input.some(hasMedia)
      ? { ...group, results: group.results.map(check), input: group.input.map(check) }
      : group,
  );
  return { groups, omitted, rewrittenAt, partial };
};

export function isImageType(type: string): type is ImageType {
  return Object.values<string>(IMAGE_TYPES).includes(type);
}

export function isMedia(block: ResultBlock): block is MediaBlock {
  return (block.type === 'image' || block.type === 'document') && block.source.type !== 'text';
}

function hasMedia({ blocks }: Passage): boolean {
  return blocks.some(isMedia);
}

function fits(shown: Shown[], fraction: number): boolean {
  const maxCount = shown.some(({ large }) => large) ? MANY : MAX_COUNT;
  const size = shown.reduce((total, media) => total + media.size, 0);
  return shown.length <= maxCount * fraction && size <= MAX_TOTAL_SIZE * fraction;
}

/** Every request checks every block again, and decoding one can take milliseconds. */
const verdicts = new WeakMap<MediaBlock, Accepted | Problem>();

function inspect(block: MediaBlock): Accepted | Problem {
  const verdict = verdicts.get(block) ?? judge(block);
  verdicts.set(block, verdict);
  return verdict;
}

/** Goes by the bytes, whatever type was declared. */
function judge(block: MediaBlock): Accepted | Problem {
  if (block.source.type === 'file')
    return { type: 'file_not_found_error', reason: 'its file does not exist, or has expired' };
  if (block.source.type !== 'base64') return { block, size: 0, large: block.type === 'image' };
  const unreadable = (reason: string): Problem => ({ type: 'media_processing_failed_error', reason });
  const bytes = Buffer.from(block.source.data.replace(/^data:[^,]{0,100},/, ''), 'base64');
  const data = bytes.toString('base64');
  const accept = (media_type: string, large: boolean): Accepted => ({
    block: { ...block, source: { type: 'base64', media_type, data } },
    size: data.length,
    large,
  });

  if (block.type === 'document') {
    if (bytes.toString('latin1', 0, 5) !== '%PDF-')
      return unreadable('file_id' in block ? 'it is neither a PDF nor text in UTF-8' : 'it is not a PDF');
    return data.length > MAX_TOTAL_SIZE ? unreadable('it is over 20 MB') : accept('application/pdf', false);
  }
  const image = measure(bytes);
  if (!image) return unreadable('it is not a PNG, JPEG, GIF or WebP image');
  if (data.length > MAX_IMAGE_SIZE) return unreadable('it is over 5 MB as base64');
  if (image.side > MAX_SIDE) {
    return {
      type: 'image_dimensions_too_large_error',
      reason: `a side of ${image.side} pixels is over ${MAX_SIDE}`,
    };
  }
  return accept(image.type, image.side > MAX_SIDE_AMONG_MANY);
}

function measure(bytes: Buffer): { type: ImageType; side: number } | undefined {
  // Only the four formats that the provider takes are given to the parser.
  if (!/^(\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP)/s.test(bytes.toString('latin1', 0, 12))) return undefined;
  try {
    const { type, width, height } = imageMeta(bytes);
    const known = Object.entries(IMAGE_TYPES).find(([extension]) => extension === type);
    return known && width && height ? { type: known[1], side: Math.max(width, height) } : undefined;
  } catch {
    return undefined;
  }
}

function note(block: MediaBlock, reason: string): TextBlock {
  return { type: 'text', text: `[The ${block.type} here was left out: ${reason}.]` };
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
