import { hash } from 'node:crypto';
import { remembered } from '../base/remembered.js';
import type { Message, ToolDefinition } from './model.js';

/** Stands in the log for a request, or a part of one. */
export function digest(value: unknown): string {
  return hash('sha256', JSON.stringify(value), 'base64url');
}

const digestOfPart = remembered<object, string>(digest);

/** The digest of their digests, so that a message or a tool is read once, however many requests hold it. */
export function digestOfEach(parts: readonly (Message | ToolDefinition)[] = []): string {
  return hash('sha256', parts.map(digestOfPart).join(''), 'base64url');
}

/** A log of format 1 has the digest of their JSON. */
export function isDigestOf(messages: Message[], logged: string): boolean {
  return digestOfEach(messages) === logged || digest(messages) === logged;
}
