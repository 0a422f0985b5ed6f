// The parts of a response as the AI SDK streams them, and the blocks that they become.

import type { Block } from '../../model.js';
import { inputFrom } from '../response.js';
import { toSignature, type VendorMetadata } from './signatures.js';

export interface Piece {
  type: 'text' | 'thinking' | 'tool_use';
  id: string;
  name?: string;
  /** For a call, its input. */
  written: string;
  /** Whether any of it is more than white space. */
  hasBegun: boolean;
  metadata: VendorMetadata;
}

export function hasReasoning(pieces: Piece[]): boolean {
  return pieces.some(({ type }) => type === 'thinking');
}

export function toBlocks(
  { type, id, name = '', written, hasBegun, metadata }: Piece,
  hasReasoned: boolean,
): Block[] {
  if (type === 'thinking') return [{ type, thinking: written, signature: toSignature(metadata) }];
  if (type === 'text' && !hasBegun) return [];
  const block: Block =
    type === 'text' ? { type, text: written } : { type, id, name, input: inputFrom(written) };
  // An item's id matters only as the link to the reasoning before it.
  const fields = Object.values(metadata).flatMap((each) => Object.keys(each));
  const isWanted = fields.some((field) => hasReasoned || field !== 'itemId');
  return isWanted ? [{ type: 'redacted_thinking', data: toSignature(metadata) }, block] : [block];
}
