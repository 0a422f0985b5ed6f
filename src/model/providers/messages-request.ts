import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import * as z from 'zod';
import { fastSpread } from '../../base/fast-spread.js';
import { derived } from '../../base/remembered.js';
import { withoutSystemTurns } from '../cross-provider.js';
import type { Controls, ModelRequest, ToolDefinition } from '../model.js';
import type { Target } from './upstream.js';

const [LEAST_BUDGET, USUAL_BUDGET] = [1024, 8192];

type Thinking = Messages.ThinkingConfigParam | { type: 'adaptive'; display: 'updates' };
type Body = Omit<Messages.MessageCreateParamsStreaming, 'thinking'> & { thinking?: Thinking };

/** The body of a Messages API call, with just the options that this model takes. */
export function messagesBody(target: Target, request: ModelRequest, eager = streamsInput(target)): Body {
  const { capabilities, maxTokens = capabilities.maxOutputTokens } = target;
  const { system, messages } = request;
  const { betas: _, format, ...settings }: Partial<Controls> = target.controls ?? {};
  const own = (request.tools ?? []).map((tool) => (eager ? withEagerInput(tool) : tool));
  const tools = [...own, ...(request.serverTools ?? [])];
  return {
    model: target.name,
    stream: true,
    max_tokens: maxTokens,
    thinking: thinkingOf(target, maxTokens),
    output_config: (target.effort || format) && { effort: target.effort?.type, format },
    speed: target.speed === 'fast' ? 'fast' : undefined,
    inference_geo: target.inference_geo,
    tools: tools.length > 0 ? tools : undefined,
    system: system ? [{ type: 'text', text: system, cache_control: request.cacheInputs }] : undefined,
    messages: capabilities.systemMessages ? messages : withoutSystemTurns(messages),
    ...settings,
  };
}

const withEagerInput = derived((tool: ToolDefinition) => fastSpread(tool, { eager_input_streaming: true }));

/** The part of that body which has a bearing on its count of tokens. */
export function countBody(target: Target, request: ModelRequest): Partial<Body> {
  const { stream, max_tokens, ...body } = messagesBody(target, request);
  return body;
}

export const tokenCount = z.object({ input_tokens: z.int().min(0) });

/** Otherwise a call's input is held back until it is whole, and a long one is minutes of silence. */
export function streamsInput({ capabilities, quirks, controls }: Target): boolean {
  return !controls && capabilities.thinking !== 'none' && !quirks.has('noBetas');
}

/** Whether to ask for the notes that the model writes between calls. Otherwise they come as empty thinking. */
export function asksForNotes({ capabilities, quirks, controls }: Target): boolean {
  return !controls && capabilities.notes && !quirks.has('noBetas');
}

function thinkingOf(target: Target, maxTokens: number): Thinking | undefined {
  const { capabilities, controls } = target;
  if (controls) return controls.thinking;
  if (asksForNotes(target)) return { type: 'adaptive', display: 'updates' };
  if (capabilities.thinking === 'adaptive') return { type: 'adaptive' };
  const budget_tokens = Math.min(USUAL_BUDGET, Math.floor(maxTokens / 2));
  return capabilities.thinking === 'budget' && budget_tokens >= LEAST_BUDGET
    ? { type: 'enabled', budget_tokens }
    : undefined;
}

export function messagesBetas(target: Target): string[] {
  const betas = [
    ...(target.controls?.betas ?? []),
    ...(target.speed === 'fast' ? ['fast-mode-2026-02-01'] : []),
    ...(asksForNotes(target) ? ['thinking-display-updates-2026-08-18'] : []),
  ];
  return [...new Set(betas)];
}

export function betaHeader(target: Target): Record<string, string> {
  const betas = messagesBetas(target);
  return betas.length > 0 ? { 'anthropic-beta': betas.join(',') } : {};
}
