// What a chunk of a stream can hold that the packages leave out.

import type { LanguageModelV3Usage } from '@ai-sdk/provider';
import * as z from 'zod';
import type { ModelError } from '../../model.js';
import { streamRefusal } from '../refusals.js';
import { inputFrom } from '../response.js';
import { usageFrom } from './chat.js';

interface Dropped {
  error?: ModelError;
  usage?: LanguageModelV3Usage;
  call?: { name: string; json: string };
  /** Set if the vendor withheld a call, and what it quotes of that cannot be read. */
  garbled?: boolean;
}

const extras = z.object({
  error: z.unknown().optional(),
  x_groq: z.object({ usage: z.unknown().optional() }).nullish(),
});

/** Groq checks a call against its schema, and sends this error in place of one that does not fit. */
const failedCall = z.object({
  code: z.literal('tool_use_failed'),
  failed_generation: z.string().default(''),
});
const writtenCall = z.object({ name: z.string().min(1), arguments: z.json() });

export function droppedFrom(chunk: unknown): Dropped {
  const { error, x_groq } = extras.safeParse(chunk).data ?? {};
  if (!error) return x_groq?.usage ? { usage: usageFrom(x_groq.usage) } : {};
  const failed = failedCall.safeParse(error).data;
  if (!failed) return { error: streamRefusal(JSON.stringify(chunk)) };
  // As a call, it gets a result that tells the model what was wrong.
  const call = writtenCall.safeParse(inputFrom(failed.failed_generation)).data;
  return call ? { call: { name: call.name, json: JSON.stringify(call.arguments) } } : { garbled: true };
}
