// What is being done to get a session's sandboxes ready. The SDK's stream has no word of it.

import type Anthropic from '@anthropic-ai/sdk';
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import type { Diagnosis, HandPreparation } from '../../wire/diagnosis.js';
import { MAIN_HAND } from '../../wire/hands.js';
import { safeLine } from '../safe-text.js';
import { err, showStatus } from './terminal.js';

/** Is given the step that has lasted longest whenever that changes, and nothing once none is under way. */
export type PreparationListener = (preparation: HandPreparation | undefined) => void;

export function diagnosisOf(client: Anthropic, sessionId: string, signal?: AbortSignal): Promise<Diagnosis> {
  return client.get(`/v1/sessions/${sessionId}/diagnosis`, { signal });
}

/** Reads the diagnosis whenever the log says that it may have changed. A failure only ends the watch. */
export async function watchPreparations(
  client: Anthropic,
  sessionId: string,
  listener: PreparationListener,
  signal: AbortSignal,
): Promise<void> {
  let shown: HandPreparation | undefined;
  const show: PreparationListener = (preparation) => {
    if (preparation?.description !== shown?.description || preparation?.hand !== shown?.hand)
      listener(preparation);
    shown = preparation;
  };
  const look = async (): Promise<void> => show((await diagnosisOf(client, sessionId, signal)).preparing[0]);
  try {
    const path = `/v1/sessions/${sessionId}/log/stream`;
    const response = await client.get(path, { signal, maxRetries: 0 }).asResponse();
    await look();
    for await (const { event } of Stream.rawEvents(response))
      if (event === 'call.preparing' || shown) await look();
  } catch {
    // Whoever follows the session's events reports a lost server.
  }
  show(undefined);
}

export function describePreparation({ hand, description }: HandPreparation): string {
  return safeLine(hand === MAIN_HAND ? description : `${hand}: ${description}`);
}

/** A terminal has it beside the spinner, with its time. Anything else gets a line for each step. */
export function showPreparation(preparation: HandPreparation): void {
  const text = describePreparation(preparation);
  if (err.isTerminal) showStatus(text, Date.parse(preparation.since));
  else err.line(`· ${text}`);
}
