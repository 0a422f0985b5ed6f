import { sum } from '../../base/sum.js';
import { ModelError, type ModelResponse, toolUses } from '../../model/model.js';
import { type LoggedEvent, latestTurn } from '../../session/events.js';
import { answerCalls, wantsMore } from '../answer-calls.js';
import type { Context, ContextStep } from '../context/context.js';
import { toRequest } from '../context/messages.js';
import { buildContext } from '../context/pipeline.js';
import { repairsFor, withoutNewPdfs } from '../context/repair.js';
import { contextSettingsOf } from '../context/settings.js';
import type { BuiltRequest, Harness, HarnessContext } from '../harness.js';
import { compact } from './compaction.js';
import { guessGroup, guessInputs, measuredScale } from './context-size.js';
import { keepsLatest, planShrink, type ShrinkPlan } from './shrink.js';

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
    if (response) await answerCalls(context, toolUses(response));
    response = await nextResponse(context, steps);
  }
}

/** After an overflow, there is taken to be room for at most this much of the conversation that was refused. */
const AFTER_OVERFLOW = 0.8;

/** Stops a request that should not be sent as it is. */
class NeedsShrinking extends Error {
  constructor(readonly plan: ShrinkPlan) {
    super('The context needs room.');
  }
}

/** Gets the model's next response, making room and mending refused requests for as long as there is a way. */
async function nextResponse(
  { session, hands, model }: HarnessContext,
  steps: ContextStep[],
): Promise<ModelResponse> {
  const settings = contextSettingsOf(session.agent.metadata);
  const key = `after ${session.recentEvents().at(-1)?.position}`;
  const tried: ShrinkPlan[] = [];
  let context: Context | undefined;
  let [scale, refusedAt] = [1, Number.POSITIVE_INFINITY];

  const planFor = (crowd: Context): ShrinkPlan | undefined =>
    planShrink(crowd, Math.min(Math.min(model.window, settings.window) / scale, refusedAt), settings, tried);

  const build = (events: readonly LoggedEvent[]): BuiltRequest => {
    context = buildContext(events, session.agent, hands, { own: steps });
    scale = measuredScale(context, events) ?? scale;
    const plan = planFor(context);
    if (plan) throw new NeedsShrinking(plan);
    return toRequest(context);
  };

  const afterOverflow = (crowd: Context): ShrinkPlan | undefined => {
    const before = refusedAt;
    refusedAt = guessInputs(crowd) + sum(crowd.groups.map(guessGroup)) * AFTER_OVERFLOW;
    const plan = planFor(crowd);
    const pdfs = plan && keepsLatest(plan) ? undefined : withoutNewPdfs(session.recentEvents());
    if (pdfs) refusedAt = before;
    return pdfs ?? plan;
  };

  const remedies = (error: unknown): ShrinkPlan[] => {
    if (error instanceof NeedsShrinking) return [error.plan];
    if (!(error instanceof ModelError && context)) return [];
    const repairs = repairsFor(error, session.recentEvents());
    if (repairs.length > 0 || error.failure !== 'overflow') return repairs;
    const plan = afterOverflow(context);
    return plan ? [plan] : [];
  };

  const carryOut = async (plan: ShrinkPlan): Promise<void> => {
    const events = session.recentEvents();
    const summariser = Number.isFinite(settings.compaction) ? model : undefined;
    const record = plan.type === 'compact' ? await compact(events, plan, summariser) : plan;
    await session.emitEvent(record, { key: `room ${events.at(-1)?.position}` });
    tried.push(plan);
  };

  for (;;) {
    try {
      return await model.respond(build, { key });
    } catch (error) {
      const plans = remedies(error);
      if (plans.length === 0) throw error;
      for (const plan of plans) await carryOut(plan);
    }
  }
}
