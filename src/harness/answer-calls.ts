import { type ModelResponse, toolUses, wasCutShort } from '../model/model.js';
import { isRecall, recall } from './context/recall.js';
import type { HarnessContext } from './harness.js';

export function wantsMore(response: ModelResponse): boolean {
  return toolUses(response).length > 0 || wasCutShort(response);
}

/** Takes every call of a response to its result, all at once. */
export async function answerCalls(context: HarnessContext, response: ModelResponse): Promise<void> {
  const { hands } = context;
  await Promise.all(
    toolUses(response).map((call) =>
      isRecall(call, hands) ? recall(context, call) : hands.execute(call.name, call.input, { key: call.id }),
    ),
  );
}
