import { fastSpread } from '../../base/fast-spread.js';
import type { CacheMark, Message } from '../../model/model.js';
import type { Logged, LoggedEvent } from '../../session/events.js';
import type { BuiltRequest, Hands, HarnessSession } from '../harness.js';
import type { Context, ContextStep, StepSource } from './context.js';
import { toGroups } from './groups.js';
import { checkMedia } from './media.js';
import { toRequest } from './messages.js';
import { contextSettingsOf } from './settings.js';
import { capSizes } from './size-caps.js';
import { applySummary, dropStaleThinking, markCache, trimOldImages, trimOldResults } from './steps.js';
import { checkTools, offerRecall } from './tools.js';

/** The steps to add, and those to run in place of the usual ones. */
export interface Variation {
  own?: ContextStep[];
  forInputs?: ContextStep[];
  forThinking?: ContextStep;
}

/** No step decides to trim or to compact. That is logged first, and the steps carry out what the log says. */
const stepsWith = ({
  own = [],
  forInputs = [offerRecall, checkTools],
  forThinking = dropStaleThinking,
}: Variation): ContextStep[] => [
  applySummary,
  trimOldResults,
  trimOldImages,
  ...own,
  checkMedia,
  capSizes,
  ...forInputs,
  forThinking,
  markCache,
];

/**
 * The context that a log amounts to. Pure, and valid for any log. A longer log gives the same
 * and then more, except after a trim or a compaction: that is what keeps the provider's cache warm.
 */
export function buildContext(
  events: readonly LoggedEvent[],
  agent: Pick<HarnessSession['agent'], 'system' | 'model' | 'metadata'>,
  hands: Pick<Hands, 'tools' | 'instructions'>,
  variation: Variation = {},
): Context {
  const system = [agent.system, hands.instructions].filter((part) => part?.trim()).join('\n\n');
  const given = { events, modelId: agent.model.id, settings: contextSettingsOf(agent.metadata) };
  return pass(stepsWith(variation), { system, tools: hands.tools }, given);
}

/** The conversation so far as a valid request, whichever harness wrote it. */
export function contextOf(...given: Parameters<typeof buildContext>): BuiltRequest {
  return toRequest(buildContext(...given));
}

/** The messages of a past request. Its system prompt and tools are logged as they were sent, so no step changes those. */
export function pastMessages(
  events: readonly LoggedEvent[],
  { model, system = '', tools = [] }: Logged<'model.inputs'>,
  mark: CacheMark | undefined,
): Message[] {
  const settings = { ...contextSettingsOf({}), cache: mark ? (mark.ttl ?? '5m') : 'off' } as const;
  return toRequest(
    pass(stepsWith({ forInputs: [] }), { system, tools }, { events, modelId: model, settings }),
  ).messages;
}

function pass(
  steps: ContextStep[],
  { system, tools }: Pick<Context, 'system' | 'tools'>,
  given: Omit<StepSource, 'trims'>,
): Context {
  const source = { trims: given.events.filter((event) => event.type === 'context.trimmed'), ...given };
  let context: Context = {
    system,
    tools,
    groups: toGroups(source.events),
    partial: false,
    rewrittenAt: source.trims.at(-1)?.position ?? 0,
    omitted: [],
  };
  for (const step of steps) context = fastSpread(context, step(context, source) ?? {});
  return context;
}
