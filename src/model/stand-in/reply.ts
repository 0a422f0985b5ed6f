import { randomUUID } from 'node:crypto';
import type * as Messages from '@anthropic-ai/sdk/resources/messages/messages';
import { blocksOf, countTokens, type MessagesRequest, signers } from './request.js';

/** What a search finds, or the code with which it fails. `cited` is a passage that the reply's text then cites. */
type Search = { url: string; title: string; cited?: string }[] | Messages.WebSearchToolResultErrorCode;

/** One response of the stand-in. */
export interface ScriptedReply {
  thinking?: string;
  /** Searches with the provider's own tool, which come before the text. */
  searches?: Search[];
  /** An array is streamed piece by piece, as one block. */
  text?: string | string[];
  calls?: { name: string; input?: Record<string, unknown>; id?: string }[];
  /** By default `tool_use` if there are calls, else `end_turn`. `max_tokens` cuts off the last call's input. */
  stopReason?: Messages.StopReason;
  stopSequence?: string;
  stopDetails?: Messages.RefusalStopDetails;
  usage?: Partial<Messages.Usage>;
}

type BlockStream = [start: Messages.ContentBlock, ...deltas: Messages.RawContentBlockDelta[]];

/** The events in which the Messages API would stream this reply. */
export function streamReply(
  request: MessagesRequest,
  reply: ScriptedReply,
): Messages.RawMessageStreamEvent[] {
  const usage: Messages.Usage = {
    input_tokens: reply.usage?.input_tokens ?? countTokens([request.system, request.tools, request.messages]),
    output_tokens: countTokens([reply.thinking, reply.text, reply.calls]),
    cache_creation_input_tokens: 0,
    cache_read_input_tokens: 0,
    cache_creation: null,
    inference_geo: null,
    output_tokens_details: null,
    server_tool_use: reply.searches
      ? { web_search_requests: reply.searches.filter(Array.isArray).length, web_fetch_requests: 0 }
      : null,
    service_tier: 'standard',
    speed: null,
    ...reply.usage,
  };
  const unstopped = { container: null, stop_details: null, stop_reason: null, stop_sequence: null };
  const stop_reason = reply.stopReason ?? (reply.calls?.length ? 'tool_use' : 'end_turn');
  return [
    {
      type: 'message_start',
      message: {
        type: 'message',
        id: uniqueId('msg'),
        role: 'assistant',
        model: request.model,
        content: [],
        diagnostics: null,
        usage: { ...usage, output_tokens: 1 },
        ...unstopped,
      },
    },
    ...blocks(request, reply).flatMap(
      ([content_block, ...deltas], index): Messages.RawMessageStreamEvent[] => [
        { type: 'content_block_start', index, content_block },
        ...deltas.map((delta) => ({ type: 'content_block_delta' as const, index, delta })),
        { type: 'content_block_stop', index },
      ],
    ),
    {
      type: 'message_delta',
      delta: {
        ...unstopped,
        stop_reason,
        stop_sequence: reply.stopSequence ?? null,
        stop_details: reply.stopDetails ?? null,
      },
      usage,
    },
    { type: 'message_stop' },
  ];
}

function blocks(
  request: MessagesRequest,
  { thinking, searches = [], text, calls = [], stopReason }: ScriptedReply,
): BlockStream[] {
  const streams: BlockStream[] = [];
  if (thinking !== undefined) {
    streams.push([
      { type: 'thinking', thinking: '', signature: '' },
      { type: 'thinking_delta', thinking },
      { type: 'signature_delta', signature: signers(request).at(-1)?.(thinking) ?? '' },
    ]);
  }
  streams.push(...searches.flatMap((search) => searchBlocks(request, search)));
  if (text !== undefined) {
    const pieces = [text].flat().map((piece) => ({ type: 'text_delta' as const, text: piece }));
    streams.push([{ type: 'text', text: '', citations: null }, ...searches.flatMap(citationsOf), ...pieces]);
  }
  for (const [index, { name, input = {}, id = uniqueId('toolu') }] of calls.entries()) {
    const json = JSON.stringify(input);
    const halves = [json.slice(0, json.length >> 1), json.slice(json.length >> 1)];
    if (stopReason === 'max_tokens' && index === calls.length - 1) halves.pop();
    streams.push([
      { type: 'tool_use', id, name, input: {}, caller: { type: 'direct' } },
      ...halves.map((partial_json) => ({ type: 'input_json_delta' as const, partial_json })),
    ]);
  }
  return streams;
}

/** The query is the text of the last message. */
function searchBlocks({ messages }: MessagesRequest, search: Search): BlockStream[] {
  const id = uniqueId('srvtoolu');
  const caller = { type: 'direct' } as const;
  const query = blocksOf(messages.at(-1)?.content).find((block) => block.type === 'text')?.text;
  const content: Messages.WebSearchToolResultBlockContent = Array.isArray(search)
    ? search.map(({ url, title }) => ({
        type: 'web_search_result',
        url,
        title,
        encrypted_content: uniqueId('page'),
        page_age: null,
      }))
    : { type: 'web_search_tool_result_error', error_code: search };
  return [
    [
      { type: 'server_tool_use', id, name: 'web_search', input: {}, caller },
      { type: 'input_json_delta', partial_json: JSON.stringify({ query }) },
    ],
    [{ type: 'web_search_tool_result', tool_use_id: id, content, caller }],
  ];
}

function citationsOf(search: Search): Messages.CitationsDelta[] {
  return (Array.isArray(search) ? search : []).flatMap(({ url, title, cited }) =>
    cited === undefined
      ? []
      : {
          type: 'citations_delta',
          citation: {
            type: 'web_search_result_location',
            url,
            title,
            cited_text: cited,
            encrypted_index: uniqueId('index'),
          },
        },
  );
}

function uniqueId(prefix: string): string {
  return `${prefix}_${randomUUID().replaceAll('-', '')}`;
}
