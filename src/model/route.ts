import { hash } from 'node:crypto';
import type { Logger } from 'pino';
import { fastSpread } from '../base/fast-spread.js';
import { timeSlice } from '../base/time-slices.js';
import type { ModelConfig } from '../wire/agents.js';
import { type Capabilities, capabilitiesOf, isClaude } from './capabilities.js';
import { listedLimits } from './catalogue.js';
import { ownThinkingFor, stamped, withMarkOnLastBlock } from './cross-provider.js';
import { ModelLimits } from './limits.js';
import {
  type Message,
  ModelError,
  type ModelRequest,
  type ModelResponse,
  type RespondOptions,
  unhonoured,
} from './model.js';
import type { ModelEntry, ProviderConfig } from './provider-config.js';
import type { ModelInfo, Target, Upstream } from './providers/upstream.js';
import { type Quirk, quirksIn, quirksOf } from './quirks.js';
import { countedOrEstimated, estimateRequest } from './token-estimate.js';

const DESCRIBE_TIMEOUT_MS = 10_000;
/** How a gateway, or an account with no right to it, answers a request to count tokens. */
const CANNOT_COUNT = [403, 404, 405, 501];

export interface Endpoint {
  type: ProviderConfig['type'];
  /** Differs for any two that could not read each other's signatures. It holds no secret. */
  identity: string;
  /** That of its `base_url`, if it has one. */
  host: string | undefined;
  hasSearch: boolean;
  /** Loads its protocol, the first time. */
  upstream(): Promise<Upstream>;
}

/** The way to one model id: its provider, its name there, and its limits. */
export class ModelRoute {
  private readonly name: string;
  private readonly claude: boolean;
  private readonly capabilities: Capabilities;
  private quirks: ReadonlySet<Quirk>;
  private readonly stamp: string;
  private readonly withOwnThinking: (messages: Message[]) => Message[];
  private readonly usualWindow: number;
  readonly limits: ModelLimits;

  constructor(
    private readonly id: string,
    entry: ModelEntry & { name: string },
    private readonly endpoint: Endpoint,
    private readonly logger: Logger,
  ) {
    this.name = entry.name.toWellFormed();
    // An ARN does not say which model it stands for, so then the id does.
    const known = this.name.startsWith('arn:') && !isClaude(this.name) ? id : this.name;
    this.claude = isClaude(known);
    this.capabilities = capabilitiesOf(known);
    this.quirks = quirksOf(this.name);
    this.usualWindow =
      (this.claude ? undefined : listedLimits(endpoint.type, this.name).window) ?? this.capabilities.window;
    this.stamp = `${hash('sha256', `${endpoint.identity} ${this.name}`).slice(0, 12)}:`;
    this.withOwnThinking = ownThinkingFor(this.stamp);
    this.limits = new ModelLimits(entry, () => this.describe());
  }

  get hasSearch(): boolean {
    return this.endpoint.hasSearch;
  }

  /** These write their own requests. The AI SDK, which writes the others', needs every string whole. */
  get takesStreamedText(): boolean {
    return ['anthropic', 'bedrock', 'vertex'].includes(this.endpoint.type);
  }

  get window(): number {
    return this.limits.window ?? this.usualWindow;
  }

  async respond(model: ModelConfig, given: ModelRequest, options: RespondOptions): Promise<ModelResponse> {
    const upstream = await this.endpoint.upstream();
    // One commit can start the requests of many sessions.
    await timeSlice();
    const { controls } = given;
    const request = controls
      ? this.withUsableMarks(given)
      : { ...given, messages: this.withOwnThinking(given.messages) };
    if (upstream.truncates) this.checkFit(request);
    const response = controls
      ? await this.asAsked(model, request, (target) => upstream.respond(target, request, options))
      : await this.attempt(upstream, model, request, options);
    if (upstream.truncates) {
      // Only now is the model sure to be loaded, and so to have a window.
      await this.limits.refresh();
      this.checkFit(request);
    }
    const content = controls ? response.content : response.content.map((block) => stamped(block, this.stamp));
    return { ...response, content, usage: countedOrEstimated(request, response) };
  }

  async countTokens(
    model: ModelConfig,
    given: ModelRequest,
    signal: AbortSignal,
  ): Promise<number | undefined> {
    const request = this.withUsableMarks(given);
    const upstream = await this.endpoint.upstream();
    try {
      return await this.asAsked(model, request, async (target) =>
        upstream.countTokens?.(target, request, signal),
      );
    } catch (error) {
      if (error instanceof ModelError && CANNOT_COUNT.includes(error.status ?? 0)) return undefined;
      throw error;
    }
  }

  private withUsableMarks(request: ModelRequest): ModelRequest {
    return this.endpoint.type === 'anthropic' ? request : withMarkOnLastBlock(request);
  }

  /** For a request with the caller's own settings. Its refusal may be that caller's doing, so the route learns nothing from it. */
  private async asAsked<Result>(
    model: ModelConfig,
    request: ModelRequest,
    send: (target: Target) => Promise<Result>,
    quirks = this.quirks,
  ): Promise<Result> {
    const { name, capabilities, limits, endpoint } = this;
    const { controls } = request;
    const [maxTokens, most] = [controls?.max_tokens, limits.output(undefined)];
    if (maxTokens && most && maxTokens > most) throw unhonoured(this.id, `max_tokens over ${most}`);
    try {
      return await send({ ...model, name, capabilities, quirks, maxTokens, controls });
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      const shown = quirksShownBy(error, quirks).filter((quirk) => quirk !== 'noBetas');
      if (shown.length > 0) return this.asAsked(model, request, send, new Set([...quirks, ...shown]));
      if (endpoint.host) error.message = error.message.replaceAll(endpoint.host, '[address]');
      throw error;
    }
  }

  private async attempt(
    upstream: Upstream,
    model: ModelConfig,
    request: ModelRequest,
    options: RespondOptions,
  ): Promise<ModelResponse> {
    const target = this.targetFor(upstream, model, request);
    try {
      return await upstream.respond(target, request, options);
    } catch (error) {
      if (!(error instanceof ModelError)) throw error;
      if (this.learnQuirks(error, target)) return this.attempt(upstream, model, request, options);
      if (!error.window) throw error;
      this.limits.learn(error.window);
      // It may be the room asked for the answer that did not fit, and no summary would mend that.
      const next = this.targetFor(upstream, model, request);
      if (next.maxTokens === target.maxTokens || estimateRequest(request) >= error.window) throw error;
      return upstream.respond(next, request, options);
    }
  }

  /** Whether the refusal names a rule that the request was made without. */
  private learnQuirks(error: ModelError, { quirks }: Target): boolean {
    const learnt = quirksShownBy(error, quirks);
    if (learnt.length > 0) this.quirks = new Set([...this.quirks, ...learnt]);
    return learnt.length > 0;
  }

  private targetFor(upstream: Upstream, model: ModelConfig, request: ModelRequest): Target {
    const { name, capabilities, quirks, limits } = this;
    let maxTokens = limits.output(upstream.needsMaxTokens ? capabilities.maxOutputTokens : undefined);
    // Claude stops when its window is full. Others refuse a request whose longest answer would not fit.
    if (maxTokens && limits.window && !this.claude) {
      const room = Math.max((limits.window - estimateRequest(request)) / 2, limits.window / 10);
      maxTokens = Math.min(maxTokens, Math.ceil(room));
    }
    // The effort may be only the default of the model that the id names, where this one has none.
    const unasked =
      !capabilities.defaultEffort && model.effort?.type === capabilitiesOf(this.id).defaultEffort;
    return fastSpread(model, {
      effort: unasked ? undefined : model.effort,
      name,
      capabilities,
      quirks,
      maxTokens,
    });
  }

  private checkFit(request: ModelRequest): void {
    const { window } = this.limits;
    if (window && estimateRequest(request) > window) {
      throw new ModelError(
        'overflow',
        `The request is larger than the ${window} tokens that ${this.id} is served with, and its start would be lost. ` +
          'Serve it with a larger window.',
      );
    }
  }

  private async describe(): Promise<ModelInfo | undefined> {
    try {
      const upstream = await this.endpoint.upstream();
      return await upstream.describe?.(this.name, AbortSignal.timeout(DESCRIBE_TIMEOUT_MS));
    } catch (error) {
      const reason = error instanceof ModelError ? error.summary : 'No answer that could be read';
      this.logger.debug({ model: this.id, reason }, "the provider did not give the model's limits");
      return undefined;
    }
  }
}

function quirksShownBy({ failure, message }: ModelError, known: ReadonlySet<Quirk>): Quirk[] {
  return failure === 'invalid_request' || failure === 'misconfigured' ? quirksIn(message, known) : [];
}
