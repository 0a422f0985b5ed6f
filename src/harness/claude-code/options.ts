// How Claude Code is set up: with no tool, setting or credential of its own.

import { createSdkMcpServer, type Options, tool } from '@anthropic-ai/claude-agent-sdk';
import * as z from 'zod';
import { HOME } from '../../runner/protocol.js';
import { GATEWAY_URL } from '../jail/jail.js';
import type { Relay } from '../vendor/relay.js';
import { type ClaudeCodeRequests, TOOL } from './request.js';

export const CONFIG = `${HOME}/.claude`;

const CALL_ID = 'claudecode/toolUseId';
const call = z.object({ _meta: z.object({ [CALL_ID]: z.string() }) });

/** The longest that a timer can be. Deadlines and retries are the runtime's. */
const NEVER = String(2 ** 31 - 1);

const SWITCHES = {
  API_TIMEOUT_MS: NEVER,
  MCP_TOOL_TIMEOUT: NEVER,
  CLAUDE_CODE_MAX_RETRIES: '0',
  MAX_MCP_OUTPUT_TOKENS: '1000000',
  ENABLE_TOOL_SEARCH: 'false',
  CLAUDE_CODE_ATTRIBUTION_HEADER: '0',
  CLAUDE_CODE_TOTAL_TOKENS_REMINDER: 'off',
  CLAUDE_CODE_DISABLE_AUTO_MEMORY: '1',
  CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS: '1',
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK: '1',
};

const ELSEWHERE =
  'Your tools do not run where Claude Code does. Go by what follows, and not by its notes on the environment, such as whether there is a git repository.';

/** Claude Code summarises once so many tokens are left, which in a small window would be before every request. */
const RESERVE_TOKENS = 33_000;

/** The window to tell it of, so that it keeps back at most a quarter of the real one. */
function statedWindow(window: number): string {
  return String(window + Math.max(0, RESERVE_TOKENS - Math.floor(window / 4)));
}

export function optionsFor({ context, opening }: Relay, requests: ClaudeCodeRequests): Options {
  const { session, model } = context;
  const { system, tools, groups } = opening;
  const systemMessages = groups.flatMap((group) => group.system).map(({ text }) => text);
  const execute = tool(TOOL.name, 'Runs a call.', {}, (_, extra) =>
    requests.execute(call.parse(extra)._meta[CALL_ID]),
  );
  return {
    model: session.agent.model.id,
    systemPrompt: {
      type: 'preset',
      preset: 'claude_code',
      append: [ELSEWHERE, system, ...systemMessages].join('\n\n'),
      snapshot: false,
    },
    verbatimPrompts: true,
    settingSources: [],
    tools: [],
    mcpServers: {
      [TOOL.server]: createSdkMcpServer({ name: TOOL.server, alwaysLoad: true, tools: [execute] }),
    },
    strictMcpConfig: true,
    toolAliases: Object.fromEntries(tools.map(({ name }) => [name, TOOL.fullName])),
    // The runtime is what permits a call.
    allowedTools: [TOOL.fullName],
    permissionMode: 'dontAsk',
    hooks: {
      PreCompact: [
        {
          hooks: [
            async () => {
              requests.beginSummary();
              return {};
            },
          ],
        },
      ],
      PostCompact: [
        {
          hooks: [
            async (input) =>
              input.hook_event_name === 'PostCompact' ? requests.endSummary(input.compact_summary) : {},
          ],
        },
      ],
    },
    env: {
      ...SWITCHES,
      CLAUDE_CONFIG_DIR: CONFIG,
      ANTHROPIC_BASE_URL: GATEWAY_URL,
      ANTHROPIC_API_KEY: 'unused',
      CLAUDE_CODE_MAX_CONTEXT_TOKENS: statedWindow(model.window),
      CLAUDE_CODE_AUTO_COMPACT_WINDOW: statedWindow(model.window),
    },
  };
}
