// Which images and PDFs a provider takes: each alone, and in one request.

import { imageMeta } from 'image-meta';
import type { MediaBlock, TextBlock } from '../wire/content.js';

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

export type Problem = {
  type:
    | 'file_not_found_error'
    | 'media_processing_failed_error'
    | 'image_dimensions_too_large_error'
    | 'media_rejected_error';
  reason: string;
};
export type Accepted = { block: MediaBlock; size: number; large: boolean };

interface MediaFacts {
  size: number;
  /** Whether its base64 is as providers take it: padded, with no prefix and no line breaks. */
  isTidy: boolean;
  isPdf: boolean;
  image?: { type: ImageType; side: number };
}

/** Stands for bytes that are in the log, in the block at `index` of the event at `position`. */
export interface StoredBytes extends MediaFacts {
  position: number;
  index: number;
}

export function isImageType(type: string): type is ImageType {
  return Object.values<string>(IMAGE_TYPES).includes(type);
}

export function fits(shown: Accepted[], fraction: number): boolean {
  const maxCount = shown.some(({ large }) => large) ? MANY : MAX_COUNT;
  const size = shown.reduce((total, media) => total + media.size, 0);
  return shown.length <= maxCount * fraction && size <= MAX_TOTAL_SIZE * fraction;
}

/** Goes by the bytes, whatever type was declared. */
export function judge(block: MediaBlock): Accepted | Problem {
  if (block.source.type === 'file')
    return { type: 'file_not_found_error', reason: 'its file does not exist, or has expired' };
  if (block.source.type !== 'base64') return { block, size: 0, large: block.type === 'image' };
  const unreadable = (reason: string): Problem => ({ type: 'media_processing_failed_error', reason });
  const stored = storedBytesOf(block.source);
  const { facts, data } = stored ? { facts: stored, data: '' } : examine(block.source.data);
  const { size, isPdf, image } = facts;
  const accept = (media_type: string, large: boolean): Accepted => ({
    block: { ...block, source: { type: 'base64', media_type, data, ...(stored && { stored }) } },
    size,
    large,
  });

  if (block.type === 'document') {
    if (!isPdf)
      return unreadable('file_id' in block ? 'it is neither a PDF nor text in UTF-8' : 'it is not a PDF');
    return size > MAX_TOTAL_SIZE ? unreadable('it is over 20 MB') : accept('application/pdf', false);
  }
  if (!image) return unreadable('it is not a PNG, JPEG, GIF or WebP image');
  if (size > MAX_IMAGE_SIZE) return unreadable('it is over 5 MB as base64');
  if (image.side > MAX_SIDE) {
    return {
      type: 'image_dimensions_too_large_error',
      reason: `a side of ${image.side} pixels is over ${MAX_SIDE}`,
    };
  }
  return accept(image.type, image.side > MAX_SIDE_AMONG_MANY);
}

/** What is known of some base64, and its tidy form. */
export function examine(given: string): { facts: MediaFacts; data: string } {
  const bytes = Buffer.from(given.replace(/^data:[^,]{0,100},/, ''), 'base64');
  const data = bytes.toString('base64');
  const isPdf = bytes.toString('latin1', 0, 5) === '%PDF-';
  return { facts: { size: data.length, isTidy: data === given, isPdf, image: measure(bytes) }, data };
}

/** Only a source that comes from a light event has this. Its `data` is then empty. */
export function storedBytesOf(source: { type: string; stored?: StoredBytes }): StoredBytes | undefined {
  return source.stored;
}

function measure(bytes: Buffer): MediaFacts['image'] {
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

export function note(block: MediaBlock, reason: string): TextBlock {
  return { type: 'text', text: `[The ${block.type} here was left out: ${reason}.]` };
}
