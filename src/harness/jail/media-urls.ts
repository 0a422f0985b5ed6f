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

  function checkedBlock(block: AnyBlock): AnyBlock {
    if (block.type === 'tool_result') return checked(block);
    if (block.type === 'document' && block.source.type === 'content')
      return { ...block, source: checked(block.source) };
    return replacementFor(block) ?? block;
  }

  /** The holder itself if nothing in it is left out, so that what is remembered of a message still serves. */
  function checked<Holder extends { content?: string | AnyBlock[] }>(holder: Holder): Holder {
    const { content: given } = holder;
    if (!given || typeof given === 'string') return holder;
    const content = given.map(checkedBlock);
    return content.every((block, index) => block === given[index]) ? holder : { ...holder, content };
  }

  return { ...request, messages: request.messages.map(checked) };
}

function blocksSentIn(event: LoggedEvent): readonly AnyBlock[] {
  if (event.type === 'user.message') return event.content.filter((block) => block.type !== 'redacted');
  return isResult(event) ? (event.content ?? []) : [];
}
