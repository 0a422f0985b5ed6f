// The short steps of the pipeline, in the order that they run. Those for media, sizes and tools have files of their own.

import { fastSpread } from '../../base/fast-spread.js';
import { derived, remembered } from '../../base/remembered.js';
import { digestOfEach } from '../../model/digest.js';
import { type CacheMark, isThinking } from '../../model/model.js';
import { latestCompaction } from '../../session/events.js';
import { textContent } from '../../wire/content.js';
import type { ContextStep } from './context.js';
import { type CallResult, type Group, type Passage, toGroups } from './groups.js';
import { isMedia } from './media.js';
import { lengthOf, outputsOf } from './size-caps.js';

/** Puts the latest summary in place of all that it covers. */
export const applySummary: ContextStep = ({ rewrittenAt }, { events }) => {
  const compaction = latestCompaction(events);
  if (!compaction) return undefined;
  const { id: eventId, position, from, summary, system = [] } = compaction;
  const [first, ...rest] = toGroups(events.filter((event) => event.position >= from));
  const opening: Group = {
    results: [],
    input: [{ eventId, position, blocks: textContent(summary) }, ...(first?.input ?? [])],
    system: [...system, ...(first?.system ?? [])],
  };
  return { groups: [opening, ...rest], partial: true, rewrittenAt: Math.max(rewrittenAt, position) };
};

/** A result that is shorter than this saves too little to be worth its loss. */
const SHORT = 400;

/** Puts a pointer in place of each long result that a trim covers. The call stays, so the model still knows what it did. */
export const trimOldResults: ContextStep = ({ groups }, { trims }) => {
  const before = trims.findLast((trim) => trim.drop === 'results')?.before;
  if (before === undefined) return undefined;
  return {
    groups: groups.map((group) => ((group.reply?.position ?? 0) < before ? withoutResults(group) : group)),
    partial: true,
  };
};

export const withoutResults = derived(
  (group: Group): Group => ({
    ...group,
    results: group.results.map((result) => (isLong(result) ? pointerTo(result) : result)),
  }),
);

function isLong(result: CallResult): boolean {
  return result.blocks.some(isMedia) || lengthOf(result) > SHORT;
}

function pointerTo(result: CallResult): CallResult {
  const { position } = result;
  return {
    ...result,
    blocks: textContent(`[Trimmed. To read it, use get_events with from: ${position}, to: ${position + 1}]`),
  };
}

/** Puts a pointer in place of each image from a tool that a trim covers. What a user attached stays. */
export const trimOldImages: ContextStep = ({ groups }, { trims }) => {
  const before = trims.findLast((trim) => trim.drop === 'images')?.before;
  if (before === undefined) return undefined;
  return {
    groups: groups.map((group) =>
      (group.reply?.position ?? 0) < before && toolImagesIn(group) > 0 ? withoutToolImages(group) : group,
    ),
    partial: true,
  };
};

export const toolImagesIn = remembered((group: Group): number => {
  let count = 0;
  for (const { blocks } of outputsOf(group)) for (const { type } of blocks) if (type === 'image') count++;
  return count;
});

const withoutToolImages = derived(
  (group: Group): Group => ({
    ...group,
    results: group.results.map(withoutImages),
    input: group.input.map((said) => (said.isOutput ? withoutImages(said) : said)),
  }),
);

function withoutImages<Content extends Passage>(said: Content): Content {
  const { position, blocks } = said;
  const text = `[An image was trimmed. To see it, use get_events with from: ${position}, to: ${position + 1}]`;
  return {
    ...said,
    blocks: blocks.map((block) => (block.type === 'image' ? { type: 'text', text } : block)),
  };
}

/**
 * A thinking block is signed together with everything before it, and is refused if any of that has
 * changed. Those after the last change go back untouched, and the others not at all.
 */
export const dropStaleThinking: ContextStep = (
  { groups, system, tools, rewrittenAt },
  { events, modelId },
) => {
  if (!groups.some((group) => withoutThinking(group) !== group)) return undefined;
  const logged = events.findLast((event) => event.type === 'model.inputs');
  const sameInputs =
    logged?.model === modelId &&
    logged.system === system &&
    digestOfEach(logged.tools) === digestOfEach(tools);
  const changedAt = sameInputs ? Math.max(logged.position, rewrittenAt) : Number.POSITIVE_INFINITY;
  return { groups: withThinkingAfter(changedAt, groups) };
};

/** For a harness whose system prompt and tools are its own, and which checks the rest of its thinking against those. */
export const dropRewrittenThinking: ContextStep = ({ groups, rewrittenAt }) => ({
  groups: withThinkingAfter(rewrittenAt, groups),
});

function withThinkingAfter(position: number, groups: Group[]): Group[] {
  return groups.map((group) => ((group.reply?.position ?? 0) > position ? group : withoutThinking(group)));
}

export const withoutThinking = derived((group: Group): Group => {
  const { reply } = group;
  return reply?.blocks.some(isThinking)
    ? { ...group, reply: { ...reply, blocks: reply.blocks.filter((block) => !isThinking(block)) } }
    : group;
});

/**
 * Marks the system prompt, for every session of the agent; the end of this request, to write the cache; and the end
 * of the one before, to read it. The provider looks only 20 blocks back from a mark, and parallel calls can add more.
 */
export const markCache: ContextStep = ({ groups }, { settings: { cache } }) => {
  if (cache === 'off') return undefined;
  const mark: CacheMark = { type: 'ephemeral', ...(cache === '1h' && { ttl: cache }) };
  return {
    cacheInputs: mark,
    groups: [...groups.slice(0, -2), ...groups.slice(-2).map((group) => fastSpread(group, { mark }))],
  };
};
