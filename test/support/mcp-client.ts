import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';

export const VERSIONS = ['2025-11-25', '2026-07-28'];

/** The official client, on Cuttle's /mcp. `call` gives a tool's structured result, and throws its error. */
export async function mcpClient(url: string, key: string, version = VERSIONS[0], options = {}) {
  const mode = version === VERSIONS[0] ? 'legacy' : 'auto';
  const client = new Client({ name: 'test', version: '1' }, { versionNegotiation: { mode } });
  const errors = [];
  client.onerror = (error) => errors.push(error);
  const requestInit = { headers: { authorization: `Bearer ${key}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(`${url}/mcp`), { requestInit, ...options }));
  const call = async (name: string, input = {}, callOptions = {}) => {
    const result = await client.callTool({ name, arguments: input }, callOptions);
    if (result.isError) throw new Error(result.content[0].text);
    return result.structuredContent;
  };
  return { client, call, errors };
}
