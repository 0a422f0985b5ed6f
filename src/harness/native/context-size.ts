// How many tokens a context takes: an estimate, corrected by what the provider has counted.

import { remembered } from '../../base/remembered.js';
import { sum } from '../../base/sum.js';
import { DENSE, estimateTokens } from '../../model/token-estimate.js';
import type { LoggedEvent } from '../../session/events.js';
import { promptTokens } from '../../wire/tokens.js';
import type { Context } from '../context/context.js';
import type { Group, Passage } from '../context/groups.js';
import { isMedia } from '../context/media.js';

/** For what wraps a result or a message. */
const FRAME_TOKENS = 25;

/** As text, since what looks like an image in a call's input is text to the model. */
const weigh = remembered((value: object): number => estimateTokens(JSON.stringify(value), DENSE));

export function guessInputs({ system, tools }: Context): number {
  return estimateTokens(system, DENSE) + sum(tools.map((tool) => weigh(tool)));
}

export const guessGroup = remembered(({ reply, results, input, system }: Group): number => {
  let tokens = 0;
  for (const block of reply?.blocks ?? []) tokens += weigh(block);
  for (const block of system) tokens += weigh(block);
  for (const said of results) tokens += guessPassage(said);
  for (const said of input) tokens += guessPassage(said);
  return tokens;
});

function guessPassage({ blocks }: Passage): number {
  return blocks.reduce(
    (tokens, block) => tokens + (isMedia(block) ? DENSE.tokensPerMedia : weigh(block)),
    FRAME_TOKENS,
  );
}

/** Real tokens for each guessed one, if the provider has counted a request that this context still begins with. */
export function measuredScale(context: Context, events: readonly LoggedEvent[]): number | undefined {
  const { groups, rewrittenAt } = context;
  const last = events.findLast((event) => event.type === 'model.response');
  if (!last || last.position < rewrittenAt || last.position !== groups.at(-1)?.reply?.position)
    return undefined;
  const counted = promptTokens(last.response.usage);
  const known = guessInputs(context) + sum(groups.slice(0, -1).map(guessGroup));
  // Some servers count nothing, or only what they had not cached.
  if (counted / known < 0.4) return undefined;
  const scale = Math.min(counted / known, 4);
  // What has come since may be denser than what was counted, so it gets no discount.
  const added = sum(groups.slice(-1).map(guessGroup));
  return (known * scale + added * Math.max(scale, 1)) / (known + added);
}
