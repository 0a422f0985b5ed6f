// What a vendor wants back with a part of its reply: encrypted reasoning, a signature, an id. The log keeps it as thinking,
// so it goes only to its maker and is dropped when thinking is. Reasoning has it in its signature. Text or a call has it
// in a `redacted_thinking` block just before it.

import type { SharedV3ProviderMetadata } from '@ai-sdk/provider';
import * as z from 'zod';
import { chatReasoning } from './chat.js';

export type VendorMetadata = SharedV3ProviderMetadata;

const signature = z.union([
  // Format 1 has only this, with nothing around it.
  chatReasoning.transform((reasoning) => ({ reasoning })),
  z.record(z.string(), z.record(z.string(), z.json())),
]);

export function toSignature(metadata: VendorMetadata): string {
  return JSON.stringify(metadata);
}

/** An imported log can hold anything here. */
export function fromSignature(text: string): VendorMetadata | undefined {
  try {
    return signature.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** What comes later is added to what came before. A value that is empty takes nothing away. */
export function addMetadata(metadata: VendorMetadata, more: VendorMetadata | undefined): void {
  for (const [vendor, fields] of Object.entries(more ?? {})) {
    const given = Object.entries(fields).filter(([, value]) => value != null);
    if (given.length > 0) metadata[vendor] = { ...metadata[vendor], ...Object.fromEntries(given) };
  }
}
