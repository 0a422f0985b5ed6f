// From a response of ours to what a client of the Responses API is given: a response, or the events of its stream.

import { promptTokens, totalTokens } from '../../wire/tokens.js';
import { type Block, isThinking, type ModelResponse } from '../model.js';
import { hitLimit, refusalOf, unixTime } from './outcome.js';
import { packThinking } from './reasoning.js';
import { type ClientTools, toClientCall } from './tools.js';

type Content = { type: 'output_text'; text: string; annotations: [] } | { type: 'refusal'; refusal: string };
type Summary = { type: 'summary_text'; text: string };
type Call = { call_id: string; name: string; namespace?: string };

type Item = { id: string; status?: 'in_progress' | 'completed' } & (
  | { type: 'message'; role: 'assistant'; content: Content[] }
  | { type: 'reasoning'; summary: Summary[]; encrypted_content: string }
  | (Call & { type: 'function_call'; arguments: string })
  | (Call & { type: 'custom_tool_call'; input: string })
);

interface WireResponse {
  id: string;
  object: 'response';
  created_at: number;
  model: string;
  status: 'completed' | 'incomplete';
  error: null;
  incomplete_details: { reason: 'max_output_tokens' | 'content_filter' } | null;
  output: Item[];
  usage: {
    input_tokens: number;
    input_tokens_details: { cached_tokens: number; cache_write_tokens: number };
    output_tokens: number;
    output_tokens_details: { reasoning_tokens: number };
    total_tokens: number;
  };
}

type StreamEvent = { type: string } & Record<string, unknown>;

export function toResponse(id: string, response: ModelResponse, tools: ClientTools): WireResponse {
  const { model, content, usage } = response;
  const refusal = refusalOf(response);
  const output = content.flatMap((block, index) => toItems(block, `${id}_${index}`, tools));
  if (refusal) output.push(message(id, { type: 'refusal', refusal }));
  const reason = refusal ? 'content_filter' : hitLimit(response) && 'max_output_tokens';
  return {
    id: `resp_${id}`,
    object: 'response',
    created_at: unixTime(),
    model,
    status: reason ? 'incomplete' : 'completed',
    error: null,
    incomplete_details: reason ? { reason } : null,
    output,
    usage: {
      input_tokens: promptTokens(usage),
      input_tokens_details: {
        cached_tokens: usage.cache_read_input_tokens,
        cache_write_tokens: usage.cache_creation_input_tokens,
      },
      output_tokens: usage.output_tokens,
      // Thinking is counted with the rest of the output.
      output_tokens_details: { reasoning_tokens: 0 },
      total_tokens: totalTokens(usage),
    },
  };
}

function toItems(block: Block, id: string, tools: ClientTools): Item[] {
  if (isThinking(block)) {
    const summary: Summary[] =
      block.type === 'thinking' && block.thinking ? [{ type: 'summary_text', text: block.thinking }] : [];
    return [{ type: 'reasoning', id: `rs_${id}`, summary, encrypted_content: packThinking(block) }];
  }
  if (block.type === 'text') return [message(id, { type: 'output_text', text: block.text, annotations: [] })];
  if (block.type !== 'tool_use') return [];
  const { type, name, namespace, text } = toClientCall(block, tools);
  const call = { call_id: block.id, name, namespace: namespace ?? undefined, status: 'completed' } as const;
  return type === 'custom'
    ? [{ type: 'custom_tool_call', id: `ctc_${id}`, ...call, input: text }]
    : [{ type: 'function_call', id: `fc_${id}`, ...call, arguments: text }];
}

function message(id: string, content: Content): Item {
  return { type: 'message', id: `msg_${id}`, role: 'assistant', status: 'completed', content: [content] };
}

/** A whole response, as it would have been streamed. */
export function responseEvents(response: WireResponse): StreamEvent[] {
  const begun = { ...response, status: 'in_progress', incomplete_details: null, output: [], usage: null };
  return numbered([
    { type: 'response.created', response: begun },
    { type: 'response.in_progress', response: begun },
    ...response.output.flatMap(itemEvents),
    { type: `response.${response.status}`, response },
  ]);
}

export function failureEvents(code: string, message: string): StreamEvent[] {
  const response = { id: 'resp_failed', object: 'response', created_at: unixTime(), output: [] };
  return numbered([
    { type: 'response.created', response: { ...response, status: 'in_progress' } },
    { type: 'response.failed', response: { ...response, status: 'failed', error: { code, message } } },
  ]);
}

function numbered(events: StreamEvent[]): StreamEvent[] {
  return events.map((event, sequence_number) => ({ ...event, sequence_number }));
}

function itemEvents(item: Item, output_index: number): StreamEvent[] {
  const [empty, steps] = piecesOf(item);
  return [
    { type: 'response.output_item.added', output_index, item: { ...empty, status: 'in_progress' } },
    ...steps.map((step) => ({ ...step, output_index, item_id: item.id })),
    { type: 'response.output_item.done', output_index, item },
  ];
}

function piecesOf(item: Item): [Item, StreamEvent[]] {
  switch (item.type) {
    case 'message':
      return [{ ...item, content: [] }, item.content.flatMap(contentEvents)];
    case 'reasoning':
      return [{ ...item, summary: [] }, item.summary.flatMap(summaryEvents)];
    case 'function_call':
      return [{ ...item, arguments: '' }, written('function_call_arguments', 'arguments', item.arguments)];
    case 'custom_tool_call':
      return [{ ...item, input: '' }, written('custom_tool_call_input', 'input', item.input)];
  }
}

function contentEvents(part: Content, content_index: number): StreamEvent[] {
  const [field, text] = part.type === 'refusal' ? ['refusal', part.refusal] : ['text', part.text];
  return [
    { type: 'response.content_part.added', content_index, part: { ...part, [field]: '' } },
    ...written(part.type, field, text).map((step) => ({ ...step, content_index, logprobs: [] })),
    { type: 'response.content_part.done', content_index, part },
  ];
}

function summaryEvents(part: Summary, summary_index: number): StreamEvent[] {
  return [
    { type: 'response.reasoning_summary_part.added', part: { ...part, text: '' } },
    ...written('reasoning_summary_text', 'text', part.text),
    { type: 'response.reasoning_summary_part.done', part },
  ].map((step) => ({ ...step, summary_index }));
}

function written(what: string, field: string, text: string): StreamEvent[] {
  return [
    { type: `response.${what}.delta`, delta: text },
    { type: `response.${what}.done`, [field]: text },
  ];
}
