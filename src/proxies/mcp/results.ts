import type { CallToolResult } from '@modelcontextprotocol/client';
import { type ResultBlock, textContent } from '../../wire/content.js';
import { type ToolResult, toolResult } from '../../wire/tool-result.js';

export function fromMcpResult({
  content = [],
  structuredContent,
  isError = false,
}: CallToolResult): ToolResult {
  const blocks = content.flatMap(toBlocks).filter((block) => block.type !== 'text' || block.text !== '');
  const fallback = structuredContent === undefined ? '(no output)' : JSON.stringify(structuredContent);
  return toolResult(blocks.length > 0 ? blocks : textContent(fallback), isError);
}

function toBlocks(block: CallToolResult['content'][number]): ResultBlock[] {
  switch (block.type) {
    case 'text':
      return textContent(block.text);
    case 'resource_link':
      return textContent(`[Resource ${block.name}: ${block.uri}] ${block.description ?? ''}`.trim());
    case 'resource': {
      const { resource } = block;
      return 'text' in resource
        ? textContent(`[Resource ${resource.uri}]\n${resource.text}`)
        : fromBytes(resource.blob, resource.mimeType);
    }
    default:
      return fromBytes(block.data, block.mimeType);
  }
}

function fromBytes(data: string, media_type = 'application/octet-stream'): ResultBlock[] {
  const source = { type: 'base64', media_type, data } as const;
  if (media_type.startsWith('image/')) return [{ type: 'image', source }];
  if (media_type === 'application/pdf') return [{ type: 'document', source }];
  return textContent(
    media_type.startsWith('text/')
      ? Buffer.from(data, 'base64').toString()
      : `[Content of type ${media_type} was left out.]`,
  );
}
