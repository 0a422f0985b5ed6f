// A call to an MCP server, and what the model gets of its result. The tool has run by then, so no result is refused for its form.

import { isUtf8 } from 'node:buffer';
import { isDeepStrictEqual } from 'node:util';
import type { Client } from '@modelcontextprotocol/client';
import * as z from 'zod';
import { type ResultBlock, textContent } from '../../wire/content.js';
import { type ToolResult, toolResult } from '../../wire/tool-result.js';

const optionalText = z.string().nullish().catch(null);

const resource = z.object({ uri: optionalText, mimeType: optionalText });
const block = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string().nullable() }),
  z.object({ type: z.enum(['image', 'audio']), data: z.string(), mimeType: optionalText }),
  z.object({
    type: z.literal('resource_link'),
    uri: z.string(),
    name: optionalText,
    description: optionalText,
  }),
  z.object({
    type: z.literal('resource'),
    resource: z.union([resource.extend({ text: z.string() }), resource.extend({ blob: z.string() })]),
  }),
]);

const callResult = z
  .object({ content: z.unknown(), structuredContent: z.unknown(), isError: z.unknown() })
  .partial();

export type McpResult = z.output<typeof callResult>;

export function callTool(
  client: Client,
  params: { name: string; arguments: Record<string, unknown> },
  options: { signal: AbortSignal; timeout: number },
): Promise<McpResult> {
  // The revisions that have no `initialize` want some arguments in headers too, which only the client's own method sends.
  return client.getProtocolEra() === 'modern'
    ? client.callTool(params, options)
    : client.request({ method: 'tools/call', params }, callResult, options);
}

export function fromMcpResult({ content, structuredContent: data, isError }: McpResult): ToolResult {
  const blocks = [content ?? []]
    .flat()
    .flatMap(toBlocks)
    .filter((each) => each.type !== 'text' || each.text !== '');
  if (data != null && !blocks.some((each) => each.type === 'text' && repeats(each.text, data)))
    blocks.push(...textContent(JSON.stringify(data)));
  return toolResult(blocks.length > 0 ? blocks : textContent('(no output)'), isError === true);
}

/** Servers are asked to send the data as text too. Some wrap what is not an object in `result`. */
function repeats(text: string, data: unknown): boolean {
  if (isDeepStrictEqual(data, { result: text })) return true;
  try {
    const said: unknown = JSON.parse(text);
    return isDeepStrictEqual(data, said) || isDeepStrictEqual(data, { result: said });
  } catch {
    return false;
  }
}

function toBlocks(given: unknown): ResultBlock[] {
  const { data: known } = block.safeParse(given);
  if (!known) return textContent(typeof given === 'string' ? given : JSON.stringify(given));
  switch (known.type) {
    case 'text':
      return textContent(known.text ?? '');
    case 'resource_link':
      return textContent(`[Resource ${known.name ?? ''}: ${known.uri}] ${known.description ?? ''}`.trim());
    case 'resource': {
      const { resource } = known;
      return 'text' in resource
        ? textContent(`[Resource ${resource.uri ?? ''}]\n${resource.text}`)
        : fromBytes(resource.blob, resource.mimeType);
    }
    default:
      return fromBytes(known.data, known.mimeType);
  }
}

/** Whether it is text goes by its bytes, since JSON, XML, YAML and source code have many types. */
function fromBytes(base64: string, type: string | null | undefined): ResultBlock[] {
  const media_type = type?.split(';')[0]?.trim().toLowerCase() || 'application/octet-stream';
  const bytes = Buffer.from(base64, 'base64');
  const source = { type: 'base64', media_type, data: bytes.toString('base64') } as const;
  if (/^image\/(?!svg)/.test(media_type)) return [{ type: 'image', source }];
  if (media_type === 'application/pdf') return [{ type: 'document', source }];
  const isText =
    media_type.startsWith('text/') ||
    (!/^(audio|video)\//.test(media_type) && isUtf8(bytes) && !bytes.includes(0));
  return textContent(isText ? bytes.toString() : `[Content of type ${media_type} was left out.]`);
}
