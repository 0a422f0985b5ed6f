import { type ReactNode, useState } from 'react';
import { Code } from '../ui/code.js';
import { Section } from '../ui/page.js';
import { Tabs } from '../ui/tabs.js';

const url = `${location.origin}/mcp`;
const json = (value: object): string => JSON.stringify(value, null, 2);

const CLIENTS = {
  'Claude Code': {
    advice: 'Put a key in CUTTLE_API_KEY, and run this.',
    language: 'sh',
    text: `claude mcp add --transport http cuttle '${url}' \\\n  --header "Authorization: Bearer $CUTTLE_API_KEY"`,
  },
  Cursor: {
    advice: 'Add this to ~/.cursor/mcp.json, and start Cursor with a key in CUTTLE_API_KEY.',
    language: 'json',
    text: json({
      mcpServers: { cuttle: { url, headers: { Authorization: `Bearer \${env:CUTTLE_API_KEY}` } } },
    }),
  },
  'VS Code': {
    advice: 'Add this to .vscode/mcp.json. VS Code asks for the key.',
    language: 'json',
    text: json({
      inputs: [{ type: 'promptString', id: 'cuttle-key', description: 'Cuttle API key', password: true }],
      servers: { cuttle: { type: 'http', url, headers: { Authorization: `Bearer \${input:cuttle-key}` } } },
    }),
  },
};

const NAMES = ['Claude Code', 'Cursor', 'VS Code'] as const;

export function McpSetup(): ReactNode {
  const [client, setClient] = useState<keyof typeof CLIENTS>('Claude Code');
  const { advice, ...snippet } = CLIENTS[client];
  return (
    <Section title="Use Cuttle from an MCP client">
      <p className="muted">
        With a key, any MCP client can hand tasks to your agents at <code>{url}</code>.
      </p>
      <Tabs label="MCP client" tabs={NAMES} selected={client} onSelect={setClient} />
      <p className="muted">{advice}</p>
      <Code {...snippet} />
    </Section>
  );
}
