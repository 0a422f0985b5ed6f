import { setTimeout as sleep } from 'node:timers/promises';
import type Anthropic from '@anthropic-ai/sdk';
import { hasEnded } from '../../wire/dream-facts.js';
import type { Dream } from '../../wire/dreams.js';
import { follow } from '../client/follow.js';
import { showStatus } from '../client/terminal.js';
import { TranscriptPrinter } from '../client/transcript.js';
import { Failure } from '../exit.js';

/** A dream has no stream until its session starts, so until then it is asked for again. */
const ASK_EVERY_MS = 250;

export interface WaitFlags {
  wait?: boolean;
  follow?: boolean;
  json?: boolean;
}

export async function untilEnded(client: Anthropic, first: Dream, flags: WaitFlags): Promise<Dream> {
  let [dream, hasFollowed] = [first, false];
  while (!hasEnded(dream)) {
    if (dream.session_id !== null && !hasFollowed) {
      await followSession(client, dream.session_id, flags);
      hasFollowed = true;
    } else {
      showStatus('Preparing the dream');
      await sleep(ASK_EVERY_MS);
    }
    dream = await client.get<Dream>(`/v1/dreams/${dream.id}`);
  }
  showStatus();
  if (flags.follow && !hasFollowed && dream.session_id !== null)
    await followSession(client, dream.session_id, flags);
  return dream;
}

export function requireCompleted({ id, status, error }: Dream): void {
  if (status === 'completed') return;
  throw new Failure(
    error ? `The dream ${id} failed (${error.type}). ${error.message}` : `The dream ${id} was canceled.`,
  );
}

async function followSession(client: Anthropic, sessionId: string, flags: WaitFlags): Promise<void> {
  const transcript = flags.follow ? new TranscriptPrinter() : undefined;
  const label = transcript ? undefined : 'Dreaming';
  showStatus(label);
  for await (const item of follow(client, sessionId)) {
    if (item.type === 'link') showStatus(item.isUp ? label : 'The server is away. Reconnecting');
    else transcript?.show(item);
  }
}
