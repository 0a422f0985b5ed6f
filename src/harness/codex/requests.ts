// What Codex asks of the model, as the relay takes it. The prompt, the tools and their results are Codex's. The
// conversation is the log's, which has documents, signed thinking and other harnesses' calls that Codex could not hold.

import { randomUUID } from 'node:crypto';
import { blocksOf } from '../../model/cross-provider.js';
import {
  type Message,
  type ModelRequest,
  type ModelResponse,
  type ModelUsage,
  NO_USAGE,
  type ToolUse,
  toolUses,
} from '../../model/model.js';
import { textContent, textOf } from '../../wire/content.js';
import { messageOf } from '../../wire/errors.js';
import { totalTokens } from '../../wire/tokens.js';
import type { Context } from '../context/context.js';
import { toRequest } from '../context/messages.js';
import type { GatewayAnswer } from '../jail/gateway.js';
import { callsOf, logResults } from '../vendor/own-calls.js';
import { conversationOf, type Relay } from '../vendor/relay.js';
import { describeResult, runCommand } from './commands.js';
import { Files } from './files.js';
import { Steps } from './steps.js';
import { asHandedToCodex, overBridge, TOOL_NOTES, toolsToOffer } from './tools.js';

const BEYOND_ANY_WINDOW = { ...NO_USAGE, input_tokens: 1e9 };

/** The call that Codex is carrying out. Only one of its own has steps. */
interface Current {
  call: ToolUse;
  own?: { steps: Steps; files: Files };
}

export class CodexRequests {
  /** Codex is handed a response's calls one at a time, since its executor is not told which call wants a file. */
  private waiting: Current[] = [];
  private current: Current | undefined;
  private usage = NO_USAGE;
  private isFirst = true;
  private hasOverflowed = false;

  constructor(
    private readonly relay: Relay,
    private readonly onResponse: () => void,
  ) {}

  get files(): Files | undefined {
    return this.current?.own?.files;
  }

  async answer(given: ModelRequest): Promise<GatewayAnswer> {
    await this.finishCall(given.messages);
    // Only its request for a summary has no tools.
    if (!given.tools?.length)
      return this.waiting.length > 0 ? said(textContent('Later.')) : this.summarise(given);
    if (this.waiting.length > 0) return this.nextCall();
    const used = this.isFirst && this.usageBefore();
    this.isFirst = false;
    if (used) return reporting(used);
    try {
      return await this.askModel(given);
    } catch (error) {
      if (!this.relay.overflow || this.hasOverflowed || this.conversation().groups.length < 2) throw error;
      this.hasOverflowed = true;
      return reporting(BEYOND_ANY_WINDOW);
    }
  }

  /** A script says what it wants. Any other use of the bridge stands for the current call. */
  async useBridge(wanted: unknown): Promise<string> {
    if (!this.current) return '';
    const { call, own } = this.current;
    if (!own) return textOf((await this.relay.resultOf(call.id)).blocks);
    const isScript = call.name === 'exec';
    own.files.forget();
    try {
      const result = await runCommand(
        isScript ? wanted : call,
        own.steps,
        this.relay.context.session.recentEvents(),
      );
      return isScript ? JSON.stringify({ result }) : describeResult(result);
    } catch (error) {
      return isScript ? JSON.stringify({ error: messageOf(error) }) : messageOf(error);
    }
  }

  private async askModel({ system, tools = [] }: ModelRequest): Promise<GatewayAnswer> {
    const { relay } = this;
    const { opening } = relay;
    const hasOwnTools = relay.replaced.length > 0;
    const answer = await relay.respond({
      messages: relay.messages(),
      cacheInputs: opening.cacheInputs,
      system: [system, hasOwnTools && TOOL_NOTES, opening.system].filter(Boolean).join('\n\n'),
      tools: toolsToOffer(hasOwnTools ? tools : [], opening.tools),
    });
    this.onResponse();
    const { response } = answer;
    const { agents, openOwn } = callsOf(response, opening.tools, relay.context.session.recentEvents());
    this.usage = response.usage;
    this.waiting = toolUses(response).flatMap((call): Current[] => {
      if (!openOwn.includes(call)) return agents.includes(call) ? [{ call }] : [];
      const steps = new Steps(relay, call.id);
      return [{ call, own: { steps, files: new Files(steps) } }];
    });
    return this.nextCall();
  }

  /** With none left, Codex ends its turn. */
  private nextCall(): GatewayAnswer {
    this.current = this.waiting.shift();
    if (!this.current) return said(textContent('Done.'));
    const { call, own } = this.current;
    // It is not to think of a summary before every call has its result.
    return said(
      [own ? asHandedToCodex(call) : overBridge(call.id)],
      this.waiting.length > 0 ? NO_USAGE : this.usage,
    );
  }

  private async finishCall(messages: Message[]): Promise<void> {
    const { current } = this;
    this.current = undefined;
    if (!current?.own) return;
    const notes = await current.own.steps.finish();
    const content = messages
      .flatMap((message) => blocksOf(message.content))
      .filter((block) => block.type === 'tool_result')
      .filter(({ tool_use_id }) => tool_use_id === current.call.id)
      .map((result) => ({ ...result, content: [...blocksOf(result.content ?? []), ...notes] }));
    await logResults(this.relay.context.session, [current.call], [{ role: 'user', content }]);
  }

  /** What the last response of an earlier process used, if that was enough to matter. */
  private usageBefore(): ModelUsage | undefined {
    const { isReplaying, opening, context } = this.relay;
    const last = context.session.recentEvents().findLast((event) => event.type === 'model.response');
    if (!last || last.position < opening.rewrittenAt || isReplaying) return undefined;
    const { usage } = last.response;
    return totalTokens(usage) > context.model.window / 2 ? usage : undefined;
  }

  /** If the conversation is too long to be summarised, its first half is. */
  private async summarise({ system, messages }: ModelRequest): Promise<never> {
    const { relay } = this;
    const conversation = this.conversation();
    const prompt = blocksOf(messages.at(-1)?.content ?? []).slice(-1);
    for (let count = conversation.groups.length; ; count = Math.floor(count / 2)) {
      const groups = conversation.groups.slice(0, count).map((group) => ({ ...group, system: [] }));
      const covered = toRequest({ ...conversation, groups }).messages;
      const refusal = relay.overflow;
      const answer = await relay
        .aside({
          system: `${system}\n\n${conversation.system}`,
          messages: [...covered, { role: 'user', content: prompt }],
        })
        .catch((error: unknown) =>
          count > 1 && relay.overflow !== refusal ? undefined : Promise.reject(error),
        );
      if (!answer) continue;
      const summary = textOf(answer.response.content.filter((block) => block.type === 'text'));
      if (summary.trim() === '') throw new Error('The model wrote no summary of the conversation.');
      return relay.summarise(summary, count - 1);
    }
  }

  private conversation(): Context {
    const { context, replaced } = this.relay;
    return conversationOf(context, replaced, context.session.recentEvents());
  }
}

function said(content: ModelResponse['content'], usage = NO_USAGE): GatewayAnswer {
  const stop_reason = content[0]?.type === 'tool_use' ? 'tool_use' : 'end_turn';
  return { id: randomUUID(), response: { model: 'gateway', content, stop_reason, usage } };
}

/** Codex learns how full the window is only from a response, and decides on a summary only after a call. */
function reporting(usage: ModelUsage): GatewayAnswer {
  return said([overBridge(`usage_${usage.input_tokens}`)], usage);
}
