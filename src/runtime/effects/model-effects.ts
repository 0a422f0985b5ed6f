import { setTimeout as sleep } from 'node:timers/promises';
import { fastSpread } from '../../base/fast-spread.js';
import type { Metrics } from '../../base/metrics.js';
import { Mutex } from '../../base/mutex.js';
import type { Config } from '../../config/config.js';
import { contextOf } from '../../harness/context/pipeline.js';
import type { BuiltRequest, EffectOptions, Model, RequestBuilder } from '../../harness/harness.js';
import { digest, digestOfEach } from '../../model/digest.js';
import {
  ModelError,
  type ModelRequest,
  type ModelResponse,
  type Provider,
  type ResponseProgress,
  type SpentSoFar,
  toolUses,
} from '../../model/model.js';
import { costOf } from '../../model/prices.js';
import { withFallbacks } from '../../model/provider-config.js';
import { usageSoFar } from '../../model/token-estimate.js';
import type { LoggedEvent, RequestFingerprint } from '../../session/events.js';
import { isLight, lacksBytes, withBytes, withStreamedBytes } from '../../session/light-events.js';
import type { Feed } from '../../session/log/feed.js';
import { waitingFor } from '../../session/rules/draft.js';
import { wakeCoordinator } from '../../session/rules/threads.js';
import { endRequest, goRunning, takeMessages } from '../../session/rules/turns.js';
import type { Slice } from '../../session/session.js';
import {
  isAtBudget,
  noPriceFor,
  notLimitable,
  type Pricing,
  unpricedModel,
} from '../../session/state/budget.js';
import { nextTryOf } from '../../session/state/state.js';
import { isTaskCall } from '../../session/state/tasks.js';
import type { SessionError } from '../../wire/events.js';
import { checkRunaway } from '../failures.js';
import { asLogged, KeyConflictError, type Run } from '../run.js';
import { situationUpdate } from '../situation.js';
import { readNews, tellNews } from '../tasks/news.js';
import type { Toolbox } from '../toolbox.js';
import { tellOfVisits, visitedHands } from '../visit-notice.js';
import { chargeUnfinished } from './charges.js';
import { ModelOutput } from './model-output.js';
import { PreviewQueue } from './preview-queue.js';
import { RequestWriter } from './request-writer.js';
import { scheduleRetry } from './retries.js';

export interface ModelParts {
  provider: Provider;
  feed: Feed;
  config: Pick<Config, 'model' | 'turns'> & Pricing;
  metrics: Metrics;
}

/** What goes into the log with a response, to know it again. A request that is built from the log needs no digest. */
interface Identity {
  key: string;
  request?: string;
}

/** The model, as a harness sees it: each request has its span, its retries, and its output in the log. */
export class ModelEffects implements Model {
  /** A thread has one request in flight at a time. */
  private readonly requests = new Mutex();
  private readonly writer = new RequestWriter();

  constructor(
    private readonly run: Run,
    private readonly toolbox: Toolbox,
    private readonly parts: ModelParts,
    /** Whether the harness is known to send the conversation just as the log has it, so that no copy is needed. */
    private readonly followsLog: boolean,
  ) {}

  /** A fallback's smaller window must not cost the session its context while another model may yet answer. */
  get window(): number {
    const { thread, model, agent } = this.run;
    return this.parts.provider.windowOf(thread.fallback?.makesRoom ? model.id : agent.model.id);
  }

  respond: Model['respond'] = (given = this.conversation, options) => {
    const followsLog = this.followsLog || given === this.conversation;
    const responding = this.once('model.response', given, options, (identity) =>
      this.attempt(typeof given === 'function' ? given(this.run.events()) : given, identity, followsLog),
    );
    responding.then(
      (response) => this.run.unclaimed.push(...structuredClone(toolUses(response))),
      () => {},
    );
    return responding;
  };

  private readonly conversation: RequestBuilder = (events) => {
    const { definitions: tools, instructions } = this.toolbox;
    return contextOf(events, this.run.agent, { tools, instructions });
  };

  aside: Model['aside'] = (request, options) =>
    this.once('model.aside', request, options, (identity) => this.attemptAside(request, identity));

  private once(
    type: 'model.response' | 'model.aside',
    given: ModelRequest | RequestBuilder,
    options: EffectOptions | undefined,
    attempt: (identity: Identity) => Promise<ModelResponse>,
  ): Promise<ModelResponse> {
    return this.run.effect(options?.key, given, async (key) => {
      if (typeof given !== 'function' && !Array.isArray(given?.messages))
        throw new TypeError('A model request must be {system, tools, messages}, with a list of messages.');
      const identity = { key, request: typeof given === 'function' ? undefined : digest(given) };
      const known = this.run.logged(key);
      if (known?.type === type && known.request === identity.request) return known.response;
      if (known) throw new KeyConflictError(key);
      if (type === 'model.response' && this.run.thread.hasYielded) this.run.yieldTurn();
      return this.requests.run(() => this.withRetries(() => attempt(identity), typeof given === 'function'));
    });
  }

  private async withRetries(
    attempt: () => Promise<ModelResponse>,
    readsLog: boolean,
  ): Promise<ModelResponse> {
    const { run, parts } = this;
    for (;;) {
      await this.prepare(readsLog);
      await this.toolbox.refresh();
      this.checkPriced();
      if (isAtBudget(run.claim.head)) {
        await run.awaitBudget();
        continue;
      }
      run.signal.throwIfAborted();
      checkRunaway(run.thread, parts.config.turns);
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof ModelError)) throw error;
        const retrying = await run.commit((thread) => {
          const usage = chargeUnfinished(run, parts.config, thread);
          endRequest(thread, { isError: true, usage });
          const models = withFallbacks(parts.config.models, run.agent.model.id);
          return scheduleRetry(thread, { error, usage, models }, parts.config.model);
        });
        if (!retrying) throw error;
        parts.metrics.recovered('model');
      }
    }
  }

  /** Serves out a wait for a retry, closes a span that a crash left open, and takes up waiting messages and news if the request will show them. */
  private async prepare(readsLog: boolean): Promise<void> {
    const { run } = this;
    const retryAt = nextTryOf(run.thread);
    if (retryAt !== null)
      await sleep(Math.max(Date.parse(retryAt) - Date.now(), 0), undefined, { signal: run.signal });
    const takesNews = readsLog && run.thread.calls.every(isTaskCall);
    const news = takesNews && run.thread.news?.length ? await readNews(run) : [];
    const update = takesNews ? situationUpdate(run) : undefined;
    if (
      update === undefined &&
      news.length === 0 &&
      !(takesNews && visitedHands(run, run.thread).length > 0) &&
      retryAt === null &&
      run.thread.request === null &&
      waitingFor(run.claim.head, run.threadId).length === 0
    )
      return;
    await run.stage((thread) => {
      endRequest(thread, { isError: true });
      goRunning(thread);
      if (readsLog && thread.state.calls.every(isTaskCall)) takeMessages(thread);
      tellNews(thread, news);
      if (update) thread.append({ type: 'model.notice', text: update });
      if (takesNews) tellOfVisits(run, thread);
    });
  }

  private checkPriced(): void {
    const { run, parts } = this;
    const { definition, limit } = run.claim.head;
    const unpriced = (definition.budget || limit) && unpricedModel(parts.config, run.agent);
    if (!unpriced) return;
    const reason = limit
      ? notLimitable(limit, unpriced).message
      : `${noPriceFor(unpriced)}, or remove the budget.`;
    throw new ModelError('misconfigured', reason);
  }

  private async attemptAside(request: ModelRequest, identity: Identity): Promise<ModelResponse> {
    const { run, parts } = this;
    const { model } = run;
    const { messages, system, tools } = request;
    const sent = {
      ...this.fingerprintOf(request, this.atHand(), { messages, system, tools }),
      aside: { model: run.agent.model.id },
    };
    await run.commit((thread) => thread.append({ type: 'span.model_request_start', sent }));
    const response = await this.send(request, () => {});
    const cost = costOf(parts.config, model, response.usage);
    await run.stage((thread) => {
      thread.append({ type: 'model.aside', response, ...identity });
      thread.append({ type: 'model.usage', model: model.id, usage: response.usage, cost });
      endRequest(thread, { isError: false, usage: response.usage });
      run.unfinished = undefined;
    });
    return response;
  }

  private async send(
    request: ModelRequest,
    onProgress: (progress: ResponseProgress) => void,
  ): Promise<ModelResponse> {
    const { run, parts } = this;
    const { model, signal, bearer: holder } = run;
    const onSpent = (spent: SpentSoFar): void => {
      run.unfinished = () => ({ model: model.id, usage: usageSoFar(request, spent) });
    };
    const whole =
      this.followsLog && request.messages.some(lacksBytes) ? await this.withMedia(request) : request;
    const response = await parts.provider.respond(model, whole, { signal, holder, onProgress, onSpent });
    // It has been paid for, whatever keeps it from the log.
    onSpent({ usage: response.usage, characters: 0 });
    return response;
  }

  private async withMedia(request: ModelRequest): Promise<ModelRequest> {
    const { claim, model } = this.run;
    const fill = this.parts.provider.takesStreamedText?.(model.id) ? withStreamedBytes : withBytes;
    return { ...request, messages: await fill(request.messages, (position) => claim.wholeAt(position)) };
  }

  private async attempt(
    { omitted = [], ownTools, ...request }: BuiltRequest,
    identity: Identity,
    followsLog: boolean,
  ): Promise<ModelResponse> {
    const { run, parts } = this;
    const { claim, threadId, signal } = run;
    signal.throwIfAborted();
    const { model } = run;
    let askedAt = run.thread.askedAt;

    // The request does not wait for its start span. Everything that comes of it does.
    const started = this.logStart(request, omitted, followsLog);
    const output = new ModelOutput(run, this.toolbox, { tools: request.tools, ownTools });
    const previews = new PreviewQueue(started, (progress) => {
      if (signal.aborted) return;
      for (const preview of output.previews(progress))
        parts.feed.publish(claim.head.id, { type: 'preview', threadId, preview });
    });
    const onProgress = (progress: ResponseProgress): void => {
      if (askedAt !== null) parts.metrics.observe('first_token', Date.now() - Date.parse(askedAt));
      askedAt = null;
      previews.add(progress);
    };
    const answering = this.send(request, onProgress);
    // Even a request that fails at once has its span opened first, so that the failure can close it.
    const [answer] = await Promise.all([
      answering.finally(() => started.then(() => previews.flush())),
      started,
    ]);

    const response = output.withUsableCalls(answer);
    const cost = costOf(parts.config, model, response.usage);
    const events = await output.events(response);
    await run.stage((thread) => {
      thread.append({ type: 'model.response', response, cost, ...identity });
      for (const event of events) thread.append(event);
      endRequest(thread, { isError: false, usage: response.usage });
      wakeCoordinator(thread);
      run.unfinished = undefined;
    });
    return response;
  }

  private async logStart(request: ModelRequest, omitted: SessionError[], followsLog: boolean): Promise<void> {
    const { run } = this;
    const seen = this.atHand();
    // The request leaves on the next tick. So the model is at work while this is digested, in time for the same sync.
    await new Promise((resolve) => process.nextTick(resolve));
    // The model is the agent's even in a fallback, since the request was built for that one.
    const inputs = { model: run.agent.model.id, system: request.system, tools: request.tools };
    const { situation } = this.toolbox;
    const inputsDigest = digest({ ...inputs, tools: digestOfEach(inputs.tools) });
    const sent = this.fingerprintOf(request, seen, followsLog ? undefined : { messages: request.messages });
    const unreported = omitted
      .map((error) => ({ error, key: digest(error) }))
      .filter(({ key }) => !run.everLogged(key));
    await run.commit((thread) => {
      // A log of format 1 has the digest of their JSON. A second record would cost the model its earlier thinking.
      if (thread.state.inputs !== inputsDigest && thread.state.inputs !== digest(inputs))
        thread.append({ type: 'model.inputs', digest: inputsDigest, situation, ...asLogged(inputs) });
      for (const report of unreported) thread.append({ type: 'session.error', ...report });
      thread.append({ type: 'span.model_request_start', sent });
    });
  }

  private atHand(): Required<Slice> {
    const { claim, thread, threadId } = this.run;
    return { from: thread.horizon, to: (claim.eventsOf(threadId).at(-1)?.position ?? -1) + 1 };
  }

  /** `own` is the part of the request that the log does not imply. */
  private fingerprintOf(
    request: ModelRequest,
    seen: Required<Slice>,
    own?: ModelRequest,
  ): RequestFingerprint {
    const { run, writer } = this;
    // A quotation counts characters in the whole event, so a light copy cannot be quoted.
    const isQuotable = (event: LoggedEvent): boolean => event.position >= seen.from && !isLight(event);
    const content = own
      ? writer.write(own, run.events().filter(isQuotable), seen.from)
      : { digest: digestOfEach(request.messages) };
    return fastSpread(seen, { cache: request.cacheInputs, fallback: run.thread.fallback?.model, ...content });
  }
}
