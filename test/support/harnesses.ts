// Every harness that comes with Cuttle, the two examples included.

import { join } from 'node:path';
import { PI_ENV } from './pi.js';
import { descendantsFrom } from './processes.js';
import { ROOT } from './server.js';

export interface KnownHarness {
  name: string;
  /** What errors call it. */
  title?: string;
  /** What its process runs, if it has one. */
  file?: string;
}

export const HARNESSES: KnownHarness[] = [
  { name: 'native' },
  { name: 'claude-code', title: 'Claude Code', file: 'claude' },
  { name: 'codex', title: 'Codex', file: 'codex' },
  { name: 'pi', title: 'pi', file: 'pi-program.cjs' },
  { name: 'loop', title: 'loop', file: 'loop.py' },
  { name: 'openai-agents', title: 'openai-agents', file: 'openai-agents.mjs' },
];

const example = (file: string) => join(ROOT, 'examples/harnesses', file);

/** The options of a server that can run them all. */
export const WITH_HARNESSES = {
  env: PI_ENV,
  config: {
    harnesses: {
      loop: { command: ['python3', example('loop.py')] },
      'openai-agents': { command: [process.execPath, example('openai-agents.mjs')] },
    },
  },
};

export const on = (name: string) => ({ metadata: { 'cuttle.harness': name } });

export function processesOf({ file }: KnownHarness, server: number): number[] {
  return file ? descendantsFrom(file, server).map(Number) : [];
}
