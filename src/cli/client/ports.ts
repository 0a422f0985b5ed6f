// The ports that a session's sandboxes listen on, and links to their previews.

import type Anthropic from '@anthropic-ai/sdk';
import { MAIN_HAND } from '../../wire/hands.js';
import type { Page } from '../../wire/paging.js';
import type { HandPort, ListeningPort, PreviewLink } from '../../wire/ports.js';
import { safeLine } from '../safe-text.js';

export async function portsOf(client: Anthropic, sessionId: string): Promise<ListeningPort[]> {
  return (await client.get<Page<ListeningPort>>(`/v1/sessions/${sessionId}/ports`, { maxRetries: 0 })).data;
}

export function previewLink(
  client: Anthropic,
  sessionId: string,
  { hand, port }: HandPort,
): Promise<PreviewLink> {
  return client.post(`/v1/sessions/${sessionId}/preview_links`, { body: { hand, port } });
}

export function describePort({ hand, port }: HandPort): string {
  return safeLine(hand === MAIN_HAND ? `${port}` : `${port} of ${hand}`);
}
