import { isDeepStrictEqual } from 'node:util';
import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import { ModelError, toolUses, wasCutShort } from '../../model/model.js';
import type { LoggedEvent } from '../../session/events.js';
import { PROMPTS } from '../../session/rules/turns.js';
import { type TextBlock, textContent } from '../../wire/content.js';
import { answerCalls } from '../answer-calls.js';
import type { Context } from '../context/context.js';
import { buildContext } from '../context/pipeline.js';
import { repairsFor } from '../context/repair.js';
import type { BuiltRequest, HarnessContext } from '../harness.js';
import type { GatewayAnswer } from './gateway.js';
import { asksForSummary, translate } from './request.js';
import { compactionOf } from './summary.js';

/** The one tool that Claude Code has. Each of the agent's is an alias of it. */
export const TOOL = { server: 'hands', name: 'execute', fullName: 'mcp__hands__execute' };

/** In characters. Claude Code cuts a longer result, or puts it in a file that the model cannot read. */
const LONGEST = { results: 40_000, error: 9000 };

const INPUT: readonly string[] = [...PROMPTS, 'system.message', 'model.notice', 'model.news'];

/** The log holds something that this process has not seen, and cannot be told. */
export class Outdated extends Error {}

type McpResult = { content: TextBlock[]; isError: boolean };

/** Turns what one process asks for into effects, for as long as it and the log agree. */
export class ClaudeCodeRelay {
  /** The log as the process was given it, and the conversation in that. */
  readonly events: readonly LoggedEvent[];
  readonly opening: Context;
  /** Rejects when the process must end: with `Outdated`, or with what failed. */
  readonly broken: Promise<never>;
  /** Whether the model has answered this process. */
  hasProgressed = false;
  /** The last refusal of a request as too long. Claude Code gets the chance to make room. */
  overflow: ModelError | undefined;

  private readonly breaker = new AbortController();
  private readonly running = new Set<Promise<unknown>>();
  private results: (() => Promise<Context>) | undefined;
  private readonly awaitingResults = new Set<string>();
  private isAsking = false;
  private summarising: { replies: number } | undefined;

  constructor(private readonly context: HarnessContext) {
    this.events = context.session.recentEvents();
    this.opening = this.conversation();
    const { signal } = this.breaker;
    this.broken = new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    this.broken.catch(() => {});
  }

  answer(body: Messages.MessageCreateParams): Promise<GatewayAnswer> {
    return this.attend(async () => {
      // It has given up on a request or a call, or has answered a call itself.
      if (this.isAsking || this.awaitingResults.size > 0) throw new Outdated();
      this.isAsking = true;
      // It may give up on a summary, and go on without.
      if (!asksForSummary(body)) this.summarising = undefined;
      try {
        const isOurs = body.tools?.some((tool) => 'name' in tool && tool.name === TOOL.fullName);
        return await (isOurs && !this.summarising ? this.respond(body) : this.aside(body));
      } catch (error) {
        throw error instanceof ModelError ? await this.remedy(error) : error;
      } finally {
        this.isAsking = false;
      }
    });
  }

  /** The first call of a response starts them all, in order, so that none is held up by one that waits for the client. */
  execute(id: string): Promise<McpResult> {
    return this.attend(async () => {
      const results = (await this.results?.())?.groups.at(-1)?.results ?? [];
      const result = results.find(({ toolUseId }) => toolUseId === id);
      const content = result?.blocks.filter((block) => block.type === 'text') ?? [];
      const all = JSON.stringify(results.map(({ blocks }) => blocks));
      if (content.length !== result?.blocks.length || all.length > LONGEST.results) throw new Outdated();
      if (result.isError && JSON.stringify(content).length > LONGEST.error) throw new Outdated();
      this.awaitingResults.delete(id);
      const said = content.filter(({ text }) => text.trim() !== '');
      return { content: said.length > 0 ? said : textContent('(no output)'), isError: result.isError };
    });
  }

  beginSummary(): void {
    this.summarising = { replies: 0 };
  }

  endSummary(text: string): Promise<never> {
    return this.attend(async () => {
      const { session } = this.context;
      const events = session.recentEvents();
      const record = compactionOf(text, this.summarising?.replies ?? 0, this.conversation(), events);
      await session.emitEvent(record, { key: `summary ${events.at(-1)?.position}` });
      throw new Outdated();
    });
  }

  /** Starts nothing more, and waits for what is under way. Throws if that fails. */
  async close(): Promise<void> {
    this.breaker.abort(new Outdated());
    for (const outcome of await Promise.allSettled(this.running))
      if (outcome.status === 'rejected' && !(outcome.reason instanceof Outdated)) throw outcome.reason;
  }

  private async attend<Result>(work: () => Promise<Result>): Promise<Result> {
    this.breaker.signal.throwIfAborted();
    const result = work();
    this.running.add(result);
    try {
      return await result;
    } catch (error) {
      if (this.overflow && error === this.overflow) throw new Error(tooLong(this.overflow));
      this.breaker.abort(error);
      throw error;
    } finally {
      this.running.delete(result);
    }
  }

  private async respond(body: Messages.MessageCreateParams): Promise<GatewayAnswer> {
    const { session, model } = this.context;
    const before = session.recentEvents();
    const { tools, omitted } = this.opening;
    const { request, digest } = translate(body, tools, before);
    const key = `after ${before.at(-1)?.position} ${digest}`;
    const build = (events: readonly LoggedEvent[]): BuiltRequest => {
      const seen = this.events.at(-1)?.position ?? -1;
      const hasNews = events.some(({ type, position }) => position > seen && INPUT.includes(type));
      const { system, tools: now } = this.conversation();
      if (hasNews || !isDeepStrictEqual([system, now], [this.opening.system, tools])) throw new Outdated();
      return { ...request, omitted };
    };

    const response = await model.respond(build, { key });
    this.hasProgressed = true;
    this.overflow = undefined;
    if (wasCutShort(response) || response.refusal) throw new Outdated();
    for (const { id } of toolUses(response)) this.awaitingResults.add(id);
    let results: Promise<Context> | undefined;
    this.results = () => {
      results ??= answerCalls(this.context, response).then(() => this.conversation());
      return results;
    };
    return { id: session.recentEvents().findLast((event) => event.key === key)?.id ?? key, response };
  }

  private async aside(body: Messages.MessageCreateParams): Promise<GatewayAnswer> {
    const { session, model } = this.context;
    const events = session.recentEvents();
    const { request, digest } = translate(body, this.opening.tools, events);
    if (this.summarising)
      this.summarising.replies = request.messages.filter(({ role }) => role === 'assistant').length;
    const response = await model.aside(request, { key: `aside ${events.at(-1)?.position} ${digest}` });
    return { id: digest, response };
  }

  /** What to throw in place of the model's error. */
  private async remedy(error: ModelError): Promise<Error> {
    const { session } = this.context;
    const repairs = repairsFor(error, session.recentEvents());
    for (const trim of repairs)
      await session.emitEvent(trim, { key: `repair ${session.recentEvents().at(-1)?.position}` });
    if (repairs.length > 0) return new Outdated();
    if (error.failure === 'overflow') this.overflow = error;
    return error;
  }

  private conversation(): Context {
    const { session, hands } = this.context;
    return buildContext(session.recentEvents(), { ...session.agent, metadata: {} }, hands);
  }
}

/** In the words by which Claude Code knows an overflow, whichever provider it came from. */
function tooLong(error: ModelError): string {
  return /prompt is too long.*/.exec(error.message)?.[0] ?? 'prompt is too long';
}
