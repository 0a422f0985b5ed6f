import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import type { Logger } from 'pino';
import * as z from 'zod';
import { usableTools } from '../hands/mcp-tools.js';
import { syncPath } from '../store/blobs.js';
import { messageOf } from '../wire/errors.js';

const MAX_PAGES = 100;
const MAX_MESSAGE_BYTES = 32 * 1024 * 1024;

const toolsPage = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });

export interface McpChildOptions {
  command: string;
  env: Record<string, string>;
  folder: string;
  onTools(tools: unknown[], instructions: string | undefined): void;
  logger: Logger;
}

export interface RunningChild {
  client: Client;
  generation: number;
}

/** A local MCP server's succession of processes. One that has ended is started again when a call needs it. */
export class McpChild {
  tools: unknown[] = [];
  instructions: string | undefined;
  private current: Promise<RunningChild> | undefined;

  constructor(private readonly options: McpChildOptions) {}

  async running(): Promise<RunningChild | undefined> {
    return this.current?.catch(() => undefined);
  }

  need(): Promise<RunningChild> {
    this.current ??= this.start().catch((error: unknown) => {
      this.current = undefined;
      throw new Error(`The MCP server did not start: ${messageOf(error)}`);
    });
    return this.current;
  }

  async close(): Promise<void> {
    await (await this.running())?.client.close();
  }

  private async start(): Promise<RunningChild> {
    const { command, env, folder, logger } = this.options;
    const shell =
      process.platform === 'win32'
        ? { command: 'cmd.exe', args: ['/d', '/s', '/c', command] }
        : { command: '/bin/sh', args: ['-c', command] };
    const client = new Client({ name: 'cuttle', version: '1' });
    client.setNotificationHandler('notifications/tools/list_changed', () =>
      this.listTools(client).catch((error: unknown) => logger.warn({ err: error }, 'could not list tools')),
    );
    try {
      await client.connect(new StdioClientTransport({ ...shell, env, maxBufferSize: MAX_MESSAGE_BYTES }));
      await this.listTools(client);
    } catch (error) {
      await client.close();
      throw error;
    }
    client.onclose = () => {
      this.current = undefined;
      logger.info('the MCP server ended');
    };
    return { client, generation: await nextGeneration(join(folder, 'generation')) };
  }

  private async listTools(client: Client): Promise<void> {
    const listed: unknown[] = [];
    let cursor: string | undefined;
    for (let pages = 0; pages === 0 || cursor; pages++) {
      if (pages === MAX_PAGES) throw new Error(`Its list of tools has over ${MAX_PAGES} pages.`);
      const page = await client.request({ method: 'tools/list', params: { cursor } }, toolsPage);
      listed.push(...page.tools);
      cursor = page.nextCursor ?? undefined;
    }
    const { tools, leftOut, instructions } = usableTools(listed, client.getInstructions());
    if (leftOut.length > 0) this.options.logger.warn({ leftOut }, 'some tools are left out');
    this.tools = tools;
    this.instructions = instructions;
    this.options.onTools(tools, instructions);
  }
}

/** It is on disk before any call runs in it, so no later process is taken for this one. */
async function nextGeneration(path: string): Promise<number> {
  const generation = (existsSync(path) ? Number(readFileSync(path, 'utf8')) : 0) + 1;
  writeFileSync(`${path}.new`, String(generation), { flush: true });
  renameSync(`${path}.new`, path);
  await syncPath(dirname(path));
  return generation;
}
