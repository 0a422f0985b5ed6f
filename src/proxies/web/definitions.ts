import type { ToolDefinition } from '../../model/model.js';

function tool(name: string, description: string, field: string): ToolDefinition {
  return {
    name,
    description,
    input_schema: { type: 'object', properties: { [field]: { type: 'string' } }, required: [field] },
  };
}

export const WEB_TOOL_DEFINITIONS = {
  web_fetch: tool(
    'web_fetch',
    'Fetches a URL. A page comes back as Markdown, and a PDF or an image as itself.',
    'url',
  ),
  web_search: tool('web_search', 'Searches the web.', 'query'),
};
