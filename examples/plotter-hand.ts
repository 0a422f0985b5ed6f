// A hand that is not a shell: a pen plotter, as a stdio MCP server. Its paper is an SVG file on this machine.
//
//   CUTTLE_ENVIRONMENT_KEY=… cuttle worker --url http://127.0.0.1:4747 --mcp "npx tsx examples/plotter-hand.ts drawing.svg"
//
// The key is a self-hosted environment's: see docs/reference/tools/workers.md.

import { writeFileSync } from 'node:fs';
import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

const paper = process.argv[2] ?? 'drawing.svg';
const coordinate = z.number().min(0).max(100);
let path = 'M0 0';

const plotter = new McpServer({ name: 'plotter', version: '1' });

plotter.registerTool(
  'move',
  {
    description:
      'Moves the pen over a sheet of 100 by 100, whose top left is 0, 0. It draws if `down` is set.',
    inputSchema: z.object({ x: coordinate, y: coordinate, down: z.boolean() }),
  },
  ({ x, y, down }) => {
    path += ` ${down ? 'L' : 'M'}${x} ${y}`;
    const line = `<path d="${path}" fill="none" stroke="black"/>`;
    writeFileSync(paper, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 100">${line}</svg>\n`);
    return { content: [{ type: 'text', text: `The pen is at ${x}, ${y}.` }] };
  },
);

await plotter.connect(new StdioServerTransport());
