import Anthropic from '@anthropic-ai/sdk';
import { gate } from '../support/conversation.js';
import { API_KEY, MODEL_KEY, type ServerOptions, TestServer } from '../support/server.js';
import type { Dice } from './dice.js';

const MAX_SERVER_LIFE_MS = 800;

/** Short waits and few places, so that sandboxes are reaped and evicted in the course of a run. */
const CROWDED = { sandboxes: { max_live: 9, idle_seconds: 0.2, working_seconds: 0.4 } };

/** What is put under load, and harmed. */
export interface Target {
  client: Anthropic;
  /** The most time between two kills of sandboxes. */
  sandboxKillMs: number;
  /** Of its server, if it has only one. */
  pid?: number;
  start(): Promise<void>;
  dataDirs(): string[];
  /** Does one harm, and undoes it. Names it to `begun` first. */
  strike(dice: Dice, begun: (fault: string) => void): Promise<void>;
  /** What only this kind of target can tell. */
  findings?(): Promise<{ load: Record<string, number>; breaches: Record<string, string[]> }>;
  destroy(): Promise<void>;
}

/**
 * A server as a supervisor and a load balancer would present it: it comes back whenever it is
 * killed, and new requests wait for that. Those under way break, and the SDK retries them.
 */
export class Service implements Target {
  readonly sandboxKillMs = 800;
  private readonly server: TestServer;
  readonly client = new Anthropic({
    baseURL: 'http://127.0.0.1',
    apiKey: API_KEY,
    maxRetries: 20,
    fetch: async (url, init) => {
      await this.up.opened;
      const { pathname, search } = new URL(String(url));
      return fetch(this.url + pathname + search, init);
    },
  });
  private up = gate();
  private url = '';

  constructor(modelUrl: string, { env, config }: ServerOptions = {}) {
    this.server = new TestServer({
      config: { ...CROWDED, ...config },
      env: {
        ...env,
        // A new port each time, as another program could take the old one while it is free.
        CUTTLE_PORT: '0',
        CUTTLE_MODEL_BASE_URL: modelUrl,
        CUTTLE_MODEL_API_KEY: MODEL_KEY,
        CUTTLE_LOG_LEVEL: 'warn',
      },
    });
  }

  async start() {
    this.url = (await this.server.start()).url;
    this.up.open();
  }

  get pid() {
    return this.server.process.pid;
  }

  dataDirs() {
    return [this.server.dataDir];
  }

  async strike(dice: Dice, begun: (fault: string) => void) {
    await dice.pause(MAX_SERVER_LIFE_MS);
    const signal = dice.oneIn(4) ? 'SIGTERM' : 'SIGKILL';
    begun(`Server, ${signal}`);
    await this.restart(signal);
  }

  destroy() {
    return this.server.destroy();
  }

  private async restart(signal: 'SIGKILL' | 'SIGTERM') {
    this.up = gate();
    await end(this.server, signal);
    await this.start();
  }
}

/** Throws unless it was this signal that ended the server, and in the way that it should. */
export async function end(server: TestServer, signal: 'SIGKILL' | 'SIGTERM') {
  const ending = (await server.stop(signal)) ?? server.process.signalCode;
  if (!server.process.killed || ending !== (signal === 'SIGTERM' ? 0 : signal))
    throw new Error(`The server was to get ${signal}, and ended with ${ending}:\n${server.stderr}`);
}
