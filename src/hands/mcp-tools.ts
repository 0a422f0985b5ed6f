// What an MCP server offers, made fit for a model. Each tool is read by itself, so that a bad one costs no other.

import * as z from 'zod';
import type { ToolDefinition } from '../model/model.js';
import { portableSchema } from './mcp-schema.js';

export const MAX_INSTRUCTIONS = 4000;
const CUT = ' [The rest was cut.]';

export interface McpTool {
  name: string;
  description?: string;
  inputSchema: Record<string, unknown>;
}

export interface ToolList {
  tools: McpTool[];
  /** The name of each of the others, and what is wrong with it. */
  leftOut: string[];
  /** What the server says of how to use them. */
  instructions?: string;
}

const named = z.object({ name: z.string().min(1) });
const tool = named
  .extend({
    description: z.string().nullish(),
    inputSchema: z.unknown().optional(),
    execution: z
      .object({
        taskSupport: z.unknown().refine((support) => support !== 'required', 'Cuttle runs no tasks'),
      })
      .partial()
      .nullish(),
  })
  .transform(({ name, description, inputSchema }, context): McpTool => {
    const portable = portableSchema(inputSchema ?? {});
    if (!portable) {
      context.addIssue({ code: 'custom', path: ['inputSchema'], message: 'Must be that of an object' });
      return z.NEVER;
    }
    const words = [description, ...portable.choices].filter(Boolean).join('\n\n');
    return { name, description: words || undefined, inputSchema: portable.schema };
  });

export function usableTools(listed: unknown[], instructions = ''): ToolList {
  const tools = new Map<string, McpTool>();
  const leftOut: string[] = [];
  for (const entry of listed) {
    const { data, error } = tool.safeParse(entry);
    if (data && !tools.has(data.name)) {
      tools.set(data.name, data);
      continue;
    }
    const issue = error?.issues[0];
    const reason = issue ? `${issue.path.join('.')}: ${issue.message}` : 'listed twice';
    leftOut.push(`${named.safeParse(entry).data?.name ?? 'one with no name'} (${reason})`);
  }
  return { tools: [...tools.values()], leftOut, instructions: bounded(instructions.trim()) || undefined };
}

export function definitionOf({ name, description, inputSchema }: McpTool): ToolDefinition {
  return { name, description, input_schema: { ...inputSchema, type: 'object' } };
}

function bounded(text: string): string {
  if (text.length <= MAX_INSTRUCTIONS) return text;
  return text.slice(0, MAX_INSTRUCTIONS - CUT.length).toWellFormed() + CUT;
}
