// What is being done to get a session's sandboxes ready. The SDK's stream has no word of it.

import type Anthropic from '@anthropic-ai/sdk';
import type { Diagnosis, HandPreparation } from '../../wire/diagnosis.js';
import { MAIN_HAND } from '../../wire/hands.js';
import { safeLine } from '../safe-text.js';
import { err, showStatus } from './terminal.js';

/** Is given the step that has lasted longest whenever that changes, and nothing once none is under way. */
export type PreparationListener = (preparation: HandPreparation | undefined) => void;

export function diagnosisOf(client: Anthropic, sessionId: string, signal?: AbortSignal): Promise<Diagnosis> {
  return client.get(`/v1/sessions/${sessionId}/diagnosis`, { signal });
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
