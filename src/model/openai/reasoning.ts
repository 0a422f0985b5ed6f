// A client sends encrypted reasoning back without reading it. So that is where a thinking block travels, signature and all.

import * as z from 'zod';
import { jsonOrNothing } from '../../wire/parse.js';
import type { Block } from '../model.js';
import type { Entry } from './conversation.js';

const thinking = z.discriminatedUnion('type', [
  z.object({ type: z.literal('thinking'), thinking: z.string(), signature: z.string() }),
  z.object({ type: z.literal('redacted_thinking'), data: z.string() }),
]);

export function packThinking(block: Block): string {
  return Buffer.from(JSON.stringify(block)).toString('base64');
}

/** Reasoning from anywhere else has no signature that a provider would take, and is left out. */
export function unpackThinking(packed: string | null | undefined): Entry[] {
  const block = thinking.safeParse(jsonOrNothing(Buffer.from(packed ?? '', 'base64').toString())).data;
  return block ? [{ type: 'thinking', block }] : [];
}
