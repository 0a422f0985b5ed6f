// When the context needs room, and how to make it. Pure. Each way breaks the provider's cache, so each frees a lot at once.

import { sum } from '../../base/sum.js';
import { DENSE } from '../../model/token-estimate.js';
import type { Trim } from '../../session/events.js';
import { textIn } from '../../wire/content.js';
import type { Context } from '../context/context.js';
import type { Group } from '../context/groups.js';
import type { ContextSettings } from '../context/settings.js';
import { toolImagesIn, withoutResults, withoutThinking } from '../context/steps.js';
import { guessGroup, guessInputs } from './context-size.js';

// Fractions of the room, which is what the system prompt and the tools leave of the window.
/** The rest is for the model's answer. */
const FULL = 0.85;
/** Of the threshold that was passed: the recent end that stays as it is, and the least that a trim must free. */
const KEPT = 0.3;
const WORTH_TRIMMING = 0.25;
/** A last group that is larger than the first could not stand beside a summary, and is cut to the second. */
const [TOO_LARGE, CUT_TO] = [0.6, 0.45];
/** In guessed tokens. With less room than this, no summary would help. */
const LEAST_ROOM = 300;
/**
 * Of images from tools. They take few tokens for their bytes, so they would fill a request long before a window.
 * With more than the first, providers also take only smaller ones.
 */
const [MOST_IMAGES, KEPT_IMAGES, IMAGES_WORTH_TRIMMING] = [20, 5, 10];

/** Summarises all before the reply at `from`, or, with none, everything. `room` is in guessed tokens. */
export interface CompactionPlan {
  type: 'compact';
  from: number | undefined;
  room: number;
}

export type ShrinkPlan = Trim | CompactionPlan;

/** `window` is in guessed tokens. `tried` are the plans that were carried out since the model last answered. */
export function planShrink(
  context: Context,
  window: number,
  settings: ContextSettings,
  tried: ShrinkPlan[],
): ShrinkPlan | undefined {
  const { groups } = context;
  const mayTrimImages =
    Number.isFinite(settings.trimResults) && !tried.some((plan) => 'drop' in plan && plan.drop === 'images');
  const images = mayTrimImages && planImageTrim(groups);
  if (images) return images;

  const room = window - guessInputs(context);
  const sizes = groups.map((group) => guessGroup(group) / room);
  const used = sum(sizes);
  const full = Math.min(settings.compaction, FULL);
  if (room < LEAST_ROOM || used < Math.min(settings.trimResults, settings.trimThinking, full))
    return undefined;

  const freed = (among: Group[], without: (group: Group) => Group): number =>
    sum(among.map((group) => guessGroup(group) - guessGroup(without(group)))) / room;
  if (used > settings.trimResults) {
    const old = groups.slice(0, recentStart(sizes, settings.trimResults));
    const before = groups[old.length]?.reply?.position;
    if (before && freed(old, withoutResults) > settings.trimResults * WORTH_TRIMMING)
      return { type: 'context.trimmed', drop: 'results', before };
  }
  if (used > settings.trimThinking && freed(groups, withoutThinking) > settings.trimThinking * WORTH_TRIMMING)
    return { type: 'context.trimmed', drop: 'thinking' };
  if (used <= full) return undefined;

  if ((sizes.at(-1) ?? 0) > TOO_LARGE && used > FULL) {
    const characters = Math.floor(CUT_TO * room * DENSE.bytesPerToken * charactersPerByte(groups.at(-1)));
    const isNew = !tried.some((plan) => 'characters' in plan && plan.characters <= characters * 1.1);
    if (isNew) return { type: 'context.trimmed', drop: 'excess', characters };
  }
  // The first group may be only the last summary, which is no gain to summarise.
  const kept = recentStart(sizes, full);
  const compactions = tried.filter((plan) => plan.type === 'compact');
  if (kept > 0 && sum(sizes.slice(0, kept)) > full * WORTH_TRIMMING && compactions.length === 0)
    return { type: 'compact', from: groups[kept]?.reply?.position, room };
  const hopeless = compactions.some((plan) => plan.from === undefined && plan.room <= room * 1.1);
  return used <= FULL || hopeless ? undefined : { type: 'compact', from: undefined, room };
}

/** The images that the calls of one reply gave stay or go together, so none goes before the model has seen it. */
function planImageTrim(groups: Group[]): Trim | undefined {
  const counts = groups.map(toolImagesIn);
  const total = sum(counts);
  if (total <= MOST_IMAGES) return undefined;
  let [start, kept] = [groups.length, 0];
  while (kept < KEPT_IMAGES) kept += counts[--start] ?? 0;
  const before = groups[start]?.reply?.position;
  return before && total - kept >= IMAGES_WORTH_TRIMMING
    ? { type: 'context.trimmed', drop: 'images', before }
    : undefined;
}

/** Whether the model would still be shown all that it has been told since its last reply. */
export function keepsLatest(plan: ShrinkPlan): boolean {
  return plan.type === 'compact' ? plan.from !== undefined : plan.drop !== 'excess';
}

/** The index at which the recent end starts. It always has the last group. */
function recentStart(sizes: number[], threshold: number): number {
  let start = sizes.length - 1;
  for (let size = sizes[start] ?? 0; start > 0; start--) {
    size += sizes[start - 1] ?? 0;
    if (size > threshold * KEPT) break;
  }
  return start;
}

function charactersPerByte(group: Group | undefined): number {
  const texts = [...(group?.results ?? []), ...(group?.input ?? [])].flatMap(({ blocks }) =>
    blocks.map(textIn),
  );
  const text = texts.join('');
  return text === '' ? 1 : text.length / Buffer.byteLength(JSON.stringify(text));
}
