import { hash } from 'node:crypto';
import { remembered } from '../base/remembered.js';
import type { Message } from './model.js';

/** Stands in the log for a request, or a part of one. */
export function digest(value: unknown): string {
  return hash('sha256', JSON.stringify(value), 'base64url');
}

const digestOfMessage = remembered<Message, string>(digest);

/** The digest of their digests, so that a message is read once, however many requests hold it. */
export function digestOfMessages(messages: Message[]): string {
  return hash('sha256', messages.map(digestOfMessage).join(''), 'base64url');
}

/** A log of format 1 has the digest of their JSON. */
export function isDigestOf(messages: Message[], logged: string): boolean {
  return digestOfMessages(messages) === logged || digest(messages) === logged;
}
