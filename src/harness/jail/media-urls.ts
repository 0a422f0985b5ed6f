// A provider fetches an image or a PDF from its URL. So a URL that a jail wrote would carry anything out of it.

import type { ToolResultBlockParam } from '@anthropic-ai/sdk/resources/messages/messages';
import type { Block, ModelRequest } from '../../model/model.js';
import { isResult, type LoggedEvent } from '../../session/events.js';
import type { ResultBlock, TextBlock } from '../../wire/content.js';

type AnyBlock = Block | ResultBlock | Exclude<ToolResultBlockParam['content'], string | undefined>[number];

const NO_OWN_URLS = 'A harness can give a URL only if the session was sent it. Give the data in base64';

export function urlOf(block: AnyBlock): string | undefined {
  const isMedia = block.type === 'image' || block.type === 'document';
  return isMedia && block.source.type === 'url' ? block.source.url : undefined;
}

/** Puts a note in place of each image or PDF whose URL came in no message or result among `events`. */
export function withoutOwnUrls(request: ModelRequest, events: readonly LoggedEvent[]): ModelRequest {
  let known: Set<string | undefined> | undefined;

  function replacementFor(block: AnyBlock): TextBlock | undefined {
    const url = urlOf(block);
    if (url === undefined) return undefined;
    known ??= new Set(events.flatMap(blocksSentIn).map(urlOf));
    if (known.has(url)) return undefined;
    return { type: 'text', text: `[The ${block.type} here was left out. ${NO_OWN_URLS}.]` };
  }

  function innerOf(block: AnyBlock): object | undefined {
    if (block.type === 'tool_result' && block.content) return { content: checked(block.content) };
    if (block.type === 'document' && block.source.type === 'content')
      return { source: { ...block.source, content: checked(block.source.content) } };
    return undefined;
  }

  function checked<Each extends AnyBlock>(content: string | Each[]): string | (Each | TextBlock)[] {
    if (typeof content === 'string') return content;
    return content.map((block) => replacementFor(block) ?? { ...block, ...innerOf(block) });
  }

  const messages = request.messages.map((message) =>
    Object.assign({}, message, { content: checked(message.content) }),
  );
  return { ...request, messages };
}

function blocksSentIn(event: LoggedEvent): readonly AnyBlock[] {
  if (event.type === 'user.message') return event.content.filter((block) => block.type !== 'redacted');
  return isResult(event) ? (event.content ?? []) : [];
}
