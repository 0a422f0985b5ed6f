// The log in pi's terms. The model is sent the log itself: pi needs this to tell how full the window is, and to summarise.

import { type Block, type ModelResponse, type ModelUsage, wasCutShort } from '../../model/model.js';
import { type LoggedEvent, latestCompaction } from '../../session/events.js';
import { type ResultBlock, textContent, textIn } from '../../wire/content.js';
import type { Context } from '../context/context.js';
import type { Job, PiContent, PiMessage, PiReply } from './protocol.js';

export function transcriptOf(
  { groups, rewrittenAt }: Context,
  events: readonly LoggedEvent[],
): Pick<Job, 'summary' | 'messages'> {
  const compaction = latestCompaction(events);
  const latest = events.findLast((event) => event.type === 'model.response');
  const messages = groups.flatMap(({ reply, results, input }): PiMessage[] => {
    const isMeasured = reply && reply.position === latest?.position && reply.position > rewrittenAt;
    return [
      ...(reply
        ? [replyOf(reply.blocks, isMeasured ? latest.response.usage : undefined, reply.position)]
        : []),
      ...results.map(
        ({ toolUseId, blocks, isError }): PiMessage => ({
          role: 'toolResult',
          toolCallId: toolUseId,
          content: toPiContent(blocks),
          isError,
        }),
      ),
      ...input
        .filter(({ eventId }) => eventId !== compaction?.id)
        .toSorted((a, b) => a.position - b.position)
        .map(({ blocks, position }): PiMessage => ({ role: 'user', content: toPiContent(blocks), position })),
    ];
  });
  return { summary: compaction?.notes ?? compaction?.summary, messages };
}

export function toPiReply(response: ModelResponse, position?: number): PiReply {
  const reply = replyOf(response.content, response.usage, position);
  return wasCutShort(response) || response.refusal ? { ...reply, stopReason: 'length' } : reply;
}

function replyOf(blocks: Block[], usage: ModelUsage | undefined, position: number | undefined): PiReply {
  const content = blocks.flatMap((block): PiReply['content'] => {
    if (block.type === 'text') return textContent(block.text);
    return block.type === 'tool_use'
      ? [{ type: 'toolCall', id: block.id, name: block.name, arguments: block.input }]
      : [];
  });
  return {
    role: 'assistant',
    content,
    stopReason: content.some(({ type }) => type === 'toolCall') ? 'toolUse' : 'stop',
    usage: usage && {
      input: usage.input_tokens,
      output: usage.output_tokens,
      cacheRead: usage.cache_read_input_tokens,
      cacheWrite: usage.cache_creation_input_tokens,
    },
    position,
  };
}

export function toPiContent(blocks: ResultBlock[]): PiContent[] {
  return blocks.map((block) => {
    if (block.type === 'image' && block.source.type === 'base64')
      return { type: 'image', data: block.source.data, mimeType: block.source.media_type };
    return { type: 'text', text: block.type === 'text' ? block.text : textIn(block) || `[${block.type}]` };
  });
}

export function fromPiContent(content: PiContent[]): ResultBlock[] {
  return content.map((block) =>
    block.type === 'text'
      ? block
      : { type: 'image', source: { type: 'base64', media_type: block.mimeType, data: block.data } },
  );
}
