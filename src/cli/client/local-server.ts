import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DATA } from '../../store/data-dir.js';
import { EXIT, Failure, isExiting, onExit } from '../exit.js';
import type { StartReport } from '../serve.js';
import { addressIn, type ServerAddress } from '../server-address.js';

/** How long another process may hold the folder without serving, as while it starts or stops. */
const PATIENCE_MS = 15_000;

export interface TemporaryServer {
  process: ChildProcess;
  report: Promise<StartReport>;
  stop(signal: NodeJS.Signals): Promise<void>;
}

/** A `cuttle serve` that ends when this process does, however it does. Ctrl-C at the terminal does not reach it. */
export function spawnServer(dataDir: string, env: NodeJS.ProcessEnv): TemporaryServer {
  if (isExiting()) throw new Failure('No server is running.', EXIT.unreachable);
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const logFile = join(dataDir, DATA.log);
  const log = openSync(logFile, 'a', 0o600);
  const child = spawn(process.execPath, [process.argv[1] ?? '', 'serve', '--temporary'], {
    env: { CUTTLE_PORT: '0', CUTTLE_LOG_LEVEL: 'warn', ...env, CUTTLE_DATA_DIR: dataDir },
    stdio: ['ignore', 'ignore', log, 'ipc'],
    detached: true,
  });
  closeSync(log);
  const exited = once(child, 'exit');
  const report = new Promise<StartReport>((resolve) => {
    child.once('message', resolve);
    child.once('disconnect', () =>
      resolve({ error: `It ended at once. Its log is ${logFile}.`, isInUse: false }),
    );
  });
  const stop = async (signal: NodeJS.Signals): Promise<void> => {
    child.kill(signal);
    await exited;
  };
  onExit(() => stop('SIGTERM'));
  return { process: child, report, stop };
}

export function hasHadTemporaryServer(dataDir: string): boolean {
  return existsSync(join(dataDir, DATA.log));
}

/** The folder's server, which is started if there is none. Several commands may try at once, and one wins. */
export async function ensureServer(dataDir: string): Promise<ServerAddress> {
  const deadline = Date.now() + PATIENCE_MS;
  for (;;) {
    const running = addressIn(dataDir);
    if (running) return running;
    const report = await spawnServer(dataDir, process.env).report;
    if ('address' in report) return report.address;
    if (!report.isInUse || Date.now() > deadline)
      throw new Failure(`Cannot start a server. ${report.error}`, EXIT.unreachable);
    await sleep(200);
  }
}
