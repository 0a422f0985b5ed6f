import { latestTurn } from '../../session/events.js';
import type { ContextStep } from '../context/context.js';
import { contextSettingsOf } from '../context/settings.js';
import type { Harness, HarnessContext } from '../harness.js';
import { answerCalls, wantsMore } from './calls.js';
import { nextResponse } from './next-response.js';

export const nativeHarness = nativeHarnessWith('native', []);

/** The native harness under another name, with more steps in the making of its context. */
export function nativeHarnessWith(name: string, steps: ContextStep[]): Harness {
  return { name, checkMetadata: contextSettingsOf, run: (context) => loop(context, steps) };
}

/** Asks the model, runs the tools that it calls, and goes round until it has nothing more to do. */
async function loop(context: HarnessContext, steps: ContextStep[]): Promise<void> {
  // After a crash or a wait this picks up where the log ends. Calls that have a result just return it.
  const turn = latestTurn(context.session.recentEvents());
  let response = turn.findLast((event) => event.type === 'model.response')?.response;

  while (!response || wantsMore(response)) {
    if (response) await answerCalls(context, response);
    response = await nextResponse(context, steps);
  }
}
