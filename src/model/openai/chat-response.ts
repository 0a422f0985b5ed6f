// From a response of ours to what a client of Chat Completions is given: a completion, or the chunks of its stream.

import { promptTokens, totalTokens } from '../../wire/tokens.js';
import { type Block, isThinking, type ModelResponse, toolUses } from '../model.js';
import { hitLimit, refusalOf, unixTime } from './outcome.js';
import { packThinking } from './reasoning.js';
import { type ClientCall, type ClientTools, toClientCall } from './tools.js';

type Call =
  | { type: 'function'; id: string; function: { name: string; arguments: string } }
  | { type: 'custom'; id: string; custom: { name: string; input: string } };

/** OpenAI's protocol has no place for reasoning. This is OpenRouter's, which many clients send back. */
interface ReasoningDetail {
  type: 'reasoning.encrypted';
  data: string;
  /** Of the call that it comes before. */
  id?: string;
}

interface Choice {
  index: 0;
  message: {
    role: 'assistant';
    content: string | null;
    refusal: string | null;
    tool_calls?: Call[];
    reasoning_details?: ReasoningDetail[];
  };
  logprobs: null;
  finish_reason: 'stop' | 'length' | 'tool_calls' | 'content_filter';
}

interface Completion {
  id: string;
  object: 'chat.completion';
  created: number;
  model: string;
  choices: [Choice];
  usage: {
    prompt_tokens: number;
    prompt_tokens_details: { cached_tokens: number };
    completion_tokens: number;
    total_tokens: number;
  };
}

export function toCompletion(id: string, response: ModelResponse, tools: ClientTools): Completion {
  const { model, content, usage } = response;
  const calls = toolUses(response).map((use) => toCall(toClientCall(use, tools)));
  const reasoning = reasoningIn(content);
  const message: Choice['message'] = {
    role: 'assistant',
    content: content.map((block) => (block.type === 'text' ? block.text : '')).join('') || null,
    refusal: refusalOf(response) ?? null,
    tool_calls: calls.length > 0 ? calls : undefined,
    reasoning_details: reasoning.length > 0 ? reasoning : undefined,
  };
  return {
    id: `chatcmpl-${id}`,
    object: 'chat.completion',
    created: unixTime(),
    model,
    choices: [{ index: 0, message, logprobs: null, finish_reason: finishOf(response) }],
    usage: {
      prompt_tokens: promptTokens(usage),
      prompt_tokens_details: { cached_tokens: usage.cache_read_input_tokens },
      completion_tokens: usage.output_tokens,
      total_tokens: totalTokens(usage),
    },
  };
}

function toCall({ type, id, name, text }: ClientCall): Call {
  return type === 'custom'
    ? { type, id, custom: { name, input: text } }
    : { type, id, function: { name, arguments: text } };
}

function reasoningIn(content: Block[]): ReasoningDetail[] {
  return content.flatMap((block, index) => {
    if (!isThinking(block)) return [];
    const next = content.slice(index).find((later) => !isThinking(later));
    return {
      type: 'reasoning.encrypted',
      data: packThinking(block),
      id: next?.type === 'tool_use' ? next.id : undefined,
    };
  });
}

function finishOf(response: ModelResponse): Choice['finish_reason'] {
  if (refusalOf(response)) return 'content_filter';
  if (hitLimit(response)) return 'length';
  return toolUses(response).length > 0 ? 'tool_calls' : 'stop';
}

/** A whole completion as server-sent events, as it would have been streamed. */
export function chunkFrames({ choices: [choice], usage, ...head }: Completion, withUsage: boolean): string {
  const { message, finish_reason } = choice;
  const delta = { ...message, tool_calls: message.tool_calls?.map((call, index) => ({ index, ...call })) };
  const chunks = [
    { choices: [{ index: 0, delta, finish_reason: null }] },
    { choices: [{ index: 0, delta: {}, finish_reason }] },
    ...(withUsage ? [{ choices: [], usage }] : []),
  ].map((chunk) => JSON.stringify({ ...head, object: 'chat.completion.chunk', ...chunk }));
  return [...chunks, '[DONE]'].map((data) => `data: ${data}\n\n`).join('');
}
