// What calls do between their start and their result, which only the log's own stream tells.

import type Anthropic from '@anthropic-ai/sdk';
import { Stream } from '@anthropic-ai/sdk/core/streaming';
import type { HandPreparation } from '../../wire/diagnosis.js';
import { diagnosisOf, type PreparationListener } from './preparations.js';
import { RunningCalls, type RunningListener } from './running-calls.js';

export interface ProgressListeners {
  onPreparation: PreparationListener;
  /** With this, what running commands print is shown too. */
  onRunning?: RunningListener;
}

const ABOUT_CALLS = new Set<string | null>(['call.started', 'call.output', 'agent.tool_result']);

/** It reads the diagnosis whenever the log says that it may have changed. A failure only ends the watch. */
export async function watchProgress(
  client: Anthropic,
  sessionId: string,
  { onPreparation, onRunning }: ProgressListeners,
  signal: AbortSignal,
): Promise<void> {
  const running = onRunning && new RunningCalls(onRunning);
  let shown: HandPreparation | undefined;
  const show: PreparationListener = (preparation) => {
    if (preparation?.description !== shown?.description || preparation?.hand !== shown?.hand)
      onPreparation(preparation);
    shown = preparation;
  };
  const look = async (): Promise<void> => show((await diagnosisOf(client, sessionId, signal)).preparing[0]);
  try {
    const path = `/v1/sessions/${sessionId}/log/stream`;
    const response = await client.get(path, { signal, maxRetries: 0 }).asResponse();
    await look();
    await running?.catchUp(client, sessionId, signal);
    for await (const { event, data } of Stream.rawEvents(response)) {
      if (ABOUT_CALLS.has(event)) running?.take(JSON.parse(data));
      if (event === 'call.preparing' || (shown && event !== 'call.output')) await look();
    }
  } catch {
    // Whoever follows the session's events reports a lost server.
  }
  running?.close();
  show(undefined);
}
