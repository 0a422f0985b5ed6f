import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { ROOT } from '../support/server.js';

export const LOCAL = { CUTTLE_ALLOW_PRIVATE_HOSTS: '127.0.0.1' };

/** Runs one of the MCP project's own programs for one test, and resolves once it listens. */
export async function official(name: string, args: string[], port = 0) {
  const program = join(ROOT, 'node_modules/@modelcontextprotocol', name, 'dist/index.js');
  const child = spawn(
    process.execPath,
    ['--import', join(import.meta.dirname, 'preload.mjs'), program, ...args],
    {
      env: { PORT: String(port) },
    },
  );
  let output = '';
  const exited = once(child, 'close').then(() => output);
  const stop = () => {
    child.kill('SIGKILL');
    return exited;
  };
  onTestFinished(() => stop());
  const listening = await new Promise<string>((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (chunk) => {
        output += chunk;
        const found = /loopback port (\d+)\n/.exec(output)?.[1];
        if (found) resolve(found);
      });
    exited.then(() => reject(new Error(`${name} exited: ${output}`)));
  });
  return { origin: `http://127.0.0.1:${listening}`, output: () => output, child, stop };
}
