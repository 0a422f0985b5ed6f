import { isThinking } from '../../model/model.js';
import type { Step } from './context.js';
import type { Group } from './groups.js';

/**
 * A thinking block is signed together with everything before it, and is refused if any of that has
 * changed. Those after the last change go back untouched, and the others not at all.
 */
export const dropStaleThinking: Step = ({ groups, system, tools, rewrittenAt }, { events, modelId }) => {
  if (!groups.some(({ reply }) => reply?.blocks.some(isThinking))) return undefined;
  const logged = events.findLast((event) => event.type === 'model.inputs');
  const sameInputs =
    logged?.model === modelId &&
    logged.system === system &&
    JSON.stringify(logged.tools) === JSON.stringify(tools);
  const changedAt = sameInputs ? Math.max(logged.position, rewrittenAt) : Number.POSITIVE_INFINITY;
  return {
    groups: groups.map((group) =>
      (group.reply?.position ?? 0) > changedAt ? group : withoutThinking(group),
    ),
  };
};

export function withoutThinking(group: Group): Group {
  const { reply } = group;
  return reply?.blocks.some(isThinking)
    ? { ...group, reply: { ...reply, blocks: reply.blocks.filter((block) => !isThinking(block)) } }
    : group;
}
