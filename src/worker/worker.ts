import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Config } from '../config/config.js';
import type { Settings } from '../config/settings.js';
import { type LinkToServer, WORKER_PROTOCOL } from '../hands/workers/protocol.js';
import { lockDataDir, savedSecret } from '../store/data-dir.js';
import { messageOf } from '../wire/errors.js';
import { dial, TurnedAwayError } from './dial.js';
import type { LocalHands } from './local-hands.js';
import { serveHands } from './local-hands.js';
import { memoryFrom } from './memory.js';
import { skillsFrom } from './skills.js';

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 10_000;
/** How long a shutdown waits for the server to take the last changes to memory stores. */
const LAST_SAVE_MS = 5000;

export interface WorkerOptions {
  url: URL;
  key: string;
  mcp?: { command: string; env: Record<string, string> };
  settings: Settings;
  config: Config;
  logger: Logger;
  onJoined(worker: { id: string; environmentId: string; folder: string }): void;
}

/** What a worker has on this machine, for one environment. */
interface Home {
  id: string;
  environmentId: string;
  folder: string;
  hands: LocalHands;
  unlock(): void;
}

/** Keeps a link to the server, and serves one environment's hands over it. It listens nowhere. */
export class Worker {
  private home: Home | undefined;
  private link: LinkToServer | undefined;
  private readonly stopped = new AbortController();

  constructor(private readonly options: WorkerOptions) {}

  /** Rejects if the worker cannot go on. */
  async run(): Promise<void> {
    const { url, logger } = this.options;
    for (
      let delay = FIRST_RETRY_MS;
      !this.stopped.signal.aborted;
      delay = Math.min(delay * 2, LAST_RETRY_MS)
    ) {
      try {
        await this.serveOneLink();
        delay = FIRST_RETRY_MS;
        logger.warn(`lost the link to ${url.origin}, and will dial again`);
      } catch (error) {
        if (error instanceof TurnedAwayError) throw error;
        logger.warn(`cannot reach ${url.origin}, and will dial again: ${messageOf(error)}`);
      }
      await sleep(delay * (0.5 + Math.random() / 2));
    }
  }

  async close(): Promise<void> {
    this.stopped.abort();
    await Promise.race([this.home?.hands.saveMemory?.(), sleep(LAST_SAVE_MS, undefined, { ref: false })]);
    // Before the hands close, so that a call which the shutdown breaks off is not taken to have ended.
    this.link?.cut();
    await this.home?.hands.close();
    this.home?.unlock();
  }

  private linked(): LinkToServer {
    if (!this.link) throw new Error('The link to the server was lost.');
    return this.link;
  }

  private async serveOneLink(): Promise<void> {
    const { url, key, config } = this.options;
    const link = await dial(url, key, config.sandboxes.unresponsive_seconds * 1000);
    const failure = await this.join(link).catch((error: unknown) => {
      link.cut();
      return error;
    });
    const dismissal = await link.closed;
    if (!this.stopped.signal.aborted) this.link = undefined;
    if (dismissal !== undefined) throw new TurnedAwayError(dismissal);
    if (failure) throw failure;
  }

  private async join(link: LinkToServer): Promise<void> {
    const { environmentId } = await link.ask('identify', { protocol: WORKER_PROTOCOL });
    this.home ??= await this.open(environmentId).catch((error: unknown) => {
      throw new TurnedAwayError(messageOf(error));
    });
    this.stopped.signal.throwIfAborted();
    // The server may ask for a hand afresh while its old files are still being erased.
    const ready = this.enter(link, this.home);
    serveHands(link, ready);
    await ready;
  }

  private async enter(link: LinkToServer, home: Home): Promise<LocalHands> {
    const { logger, onJoined } = this.options;
    const { id, hands } = home;
    const about = { workerId: id, name: hostname(), hands: await hands.list() };
    const { gone } = await link.ask('join', {
      ...about,
      tools: hands.tools,
      instructions: hands.instructions,
      takesOwnFields: true,
      mountsMemory: hands.saveMemory !== undefined,
    });
    this.link = link;
    for (const handId of gone)
      await hands
        .erase(handId)
        .catch((error: unknown) => logger.error({ err: error }, 'could not erase a hand'));
    onJoined(home);
    return hands;
  }

  /** Each environment has a folder of its own, so a worker that is given another key erases nothing of the last. */
  private async open(environmentId: string): Promise<Home> {
    const { settings, mcp } = this.options;
    const folder = join(settings.dataDir, 'workers', mcp ? `${environmentId}-mcp` : environmentId);
    const unlock = lockDataDir(folder);
    const id = savedSecret(join(folder, 'id'), () => `worker_${randomBytes(12).toString('hex')}`);
    return { id, environmentId, folder, unlock, hands: await this.openHands(environmentId, folder) };
  }

  private async openHands(environmentId: string, folder: string): Promise<LocalHands> {
    const { settings, config, mcp, logger } = this.options;
    if (!mcp) {
      const { openSandboxes } = await import('./sandboxes.js');
      const isLinked = (): boolean => this.link !== undefined;
      return openSandboxes({
        settings: { ...settings, dataDir: folder },
        config,
        environmentId,
        isLinked,
        mounts: [skillsFrom(() => this.linked())],
        memory: memoryFrom(() => this.linked()),
        logger,
      });
    }
    const [{ McpChild }, { McpHands }] = await Promise.all([
      import('./mcp-child.js'),
      import('./mcp-hands.js'),
    ]);
    const onTools = (tools: unknown[], instructions: string | undefined): void => {
      this.link?.ask('advertise', { tools, instructions }).catch(() => this.link?.cut());
    };
    const child = new McpChild({ ...mcp, folder, onTools, logger });
    await child.need();
    return new McpHands(child, config.mcp.call_timeout_seconds * 1000);
  }
}
