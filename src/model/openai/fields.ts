// What the requests of Chat Completions and of Responses have in common.

import { isUtf8 } from 'node:buffer';
import * as z from 'zod';
import { textContent } from '../../wire/content.js';
import type { Demands } from '../cross-provider.js';
import type { Part } from './conversation.js';

export const kind = z.literal;
export const optionalText = z.string().nullish();
export const jsonSchema = z.record(z.string(), z.unknown());
export const grammar = z.object({ syntax: z.string(), definition: z.string() });

/** A field that would change what a request means. It may be there only to say that it is not wanted. */
export function refused(advice: string): z.ZodType {
  return z
    .unknown()
    .refine((value) => !value || (Array.isArray(value) && value.length === 0), `Not supported. ${advice}`)
    .optional();
}

/** The error of a union, for a member that it does not have. */
export function only(advice: string): { error: z.core.$ZodErrorMap } {
  return { error: ({ code }) => (code === 'invalid_union' ? `Not supported. ${advice}` : undefined) };
}

export const ONLY_OWN_TOOLS = only('Give only function and custom tools, which the harness runs itself.');
export const ONLY_SCHEMAS = only('Ask for text, or for a json_schema.');
export const ONLY_PARTS = only('Send text, images and files.');
export const noFileId = refused('No files are stored here. Send the content as a data URL.');

export const choiceMode = z
  .enum(['auto', 'none', 'required'])
  .transform((mode): Demands['tool_choice'] => ({ type: mode === 'required' ? 'any' : mode }));

export const textPart = (text: string): Part => ({ type: 'text', text });

export function partsOf(part: z.ZodType<Part>): z.ZodType<Part[]> {
  return z
    .union([z.string(), z.array(part)])
    .transform((content) => (typeof content === 'string' ? textContent(content) : content));
}

const WEB = /^https?:\/\//i;
const DATA = /^data:[^,]*;base64,/i;

export const imageUrl = z
  .string()
  .refine((url) => WEB.test(url) || DATA.test(url), 'Must be an http or https URL, or a data URL in base64');

export function imagePart(url: string): Part {
  return { type: 'image', source: sourceOf(url) };
}

/** `content` is a URL, a data URL or plain base64. */
export function filePart(content: string, title?: string | null): Part {
  const source = sourceOf(content);
  const bytes = source.type === 'base64' && Buffer.from(source.data, 'base64');
  const isText = bytes && bytes.toString('latin1', 0, 5) !== '%PDF-' && isUtf8(bytes);
  return {
    type: 'document',
    source: isText ? { type: 'text', media_type: 'text/plain', data: bytes.toString() } : source,
    title: title ?? undefined,
  };
}

/** The type of what it holds is taken from its bytes later. */
function sourceOf(
  url: string,
): { type: 'url'; url: string } | { type: 'base64'; media_type: string; data: string } {
  return WEB.test(url)
    ? { type: 'url', url }
    : { type: 'base64', media_type: '', data: url.replace(DATA, '') };
}
