import { type ModelResponse, type ToolUse, toolUses, wasCutShort } from '../model/model.js';
import { isRecall, recall } from './context/recall.js';
import type { HarnessContext } from './harness.js';

export function wantsMore(response: ModelResponse): boolean {
  return toolUses(response).length > 0 || wasCutShort(response);
}

/** Takes each call to its result, all at once. */
export async function answerCalls(context: HarnessContext, calls: ToolUse[]): Promise<void> {
  const { hands } = context;
  await Promise.all(
    calls.map((call) =>
      isRecall(call, hands) ? recall(context, call) : hands.execute(call.name, call.input, { key: call.id }),
    ),
  );
}
