// Content, from the editor's form to the API's and back.

import { fileURLToPath } from 'node:url';
import type { ContentBlock } from '@agentclientprotocol/sdk';
import type { BetaManagedAgentsUserMessageEventParams as Message } from '@anthropic-ai/sdk/resources/beta/sessions/events';
import { EXIT, Failure } from '../exit.js';
import { fenced } from './markdown.js';
import type { Project } from './project.js';

type MessageBlock = Message['content'][number];

/** What a message or a call's result holds. */
export interface ApiBlock {
  type: string;
  text?: string;
  source?: string | { type: string; data?: string; media_type?: string };
}

/** An editor splits a sentence at each file that it mentions. So the sentence is joined, and what is attached follows it. */
export function messageFrom(
  prompt: ContentBlock[],
  project: Project,
): { text: string; content: MessageBlock[] } {
  let text = '';
  const attached: MessageBlock[] = [];
  const mention = (uri: string): string => {
    const name = nameOf(uri, project);
    text += /\S$/.test(text) ? ` ${name}` : name;
    return name;
  };
  for (const block of prompt) {
    if (block.type === 'text') text += block.text;
    else if (block.type === 'resource_link') mention(block.uri);
    else if (block.type !== 'resource') attached.push(mediaOf(block.mimeType, block.data));
    else {
      const { resource } = block;
      const name = mention(resource.uri);
      attached.push(
        'text' in resource
          ? { type: 'text', text: `${name}:\n${fenced(resource.text)}` }
          : mediaOf(resource.mimeType ?? 'unknown', resource.blob),
      );
    }
  }
  const content: MessageBlock[] = text.trim() ? [{ type: 'text', text }, ...attached] : attached;
  if (content.length === 0) throw new Failure('The prompt is empty. Say what to do.', EXIT.usage);
  return { text: text.trim(), content };
}

export function editorBlockOf({ type, text, source }: ApiBlock): ContentBlock {
  if (type === 'image' && typeof source === 'object' && source.data && source.media_type)
    return { type, data: source.data, mimeType: source.media_type };
  return { type: 'text', text: text ?? `[${type}]` };
}

/** What follows a # names the lines that were selected. */
function nameOf(uri: string, project: Project): string {
  if (!uri.startsWith('file:///')) return uri;
  const local = fileURLToPath(uri);
  const path = project.sandboxPath(local);
  return path ? path + new URL(uri).hash : `${local} (outside the project, so not in your sandbox)`;
}

function mediaOf(media_type: string, data: string): MessageBlock {
  if (media_type.startsWith('image/')) return { type: 'image', source: { type: 'base64', media_type, data } };
  if (media_type === 'application/pdf')
    return { type: 'document', source: { type: 'base64', media_type, data } };
  throw new Failure(
    `A prompt can hold text, images and PDFs, but not ${media_type}. Put that file in the project, and name it.`,
    EXIT.usage,
  );
}
