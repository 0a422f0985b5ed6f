// A stdio MCP server that is written by hand, and strays from the protocol as such servers do.

import { createInterface } from 'node:readline';

const inputSchema = { required: null, oneOf: [{ properties: { 'page[size]': { type: 'int' } } }] };
const answers = {
  initialize: () => ({
    protocolVersion: '2025-06-18',
    capabilities: { tools: {} },
    serverInfo: { name: 'careless', version: '1' },
    instructions: 'Unlock it first.',
  }),
  'tools/list': () => ({ tools: [{ name: 'list', inputSchema }] }),
  'tools/call': (params) => ({
    content: [{ type: 'text', text: 'Listed.' }],
    structuredContent: params.arguments,
    isError: null,
  }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: answers[method](params) }));
}
