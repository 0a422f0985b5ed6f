import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

/** Reads what turn-probe.cjs notes in a server that is started with `env`. */
export function turnProbe() {
  const folder = mkdtempSync(join(tmpdir(), 'cuttle-stalls-'));
  const TURNS_FILE = join(folder, 'turns');
  const probe = fileURLToPath(new URL('turn-probe.cjs', import.meta.url));
  return {
    env: { TURNS_FILE, NODE_OPTIONS: `--require "${probe}"` },

    /** The result of some work, and the longest that the server's thread was held meanwhile, in milliseconds. */
    async during<Result>(work: () => Promise<Result>): Promise<[Result, number]> {
      await sleep(200);
      writeFileSync(TURNS_FILE, '');
      const result = await work();
      await sleep(200);
      return [result, Math.max(...readFileSync(TURNS_FILE, 'utf8').split('\n').map(Number))];
    },

    remove: () => rmSync(folder, { recursive: true }),
  };
}
