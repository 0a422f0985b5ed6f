// The demo's own server, data and sandboxes. It touches none of the user's.

import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type Anthropic from '@anthropic-ai/sdk';
import { newKey } from '../../catalog/keys.js';
import { configFrom } from '../../config/config.js';
import { removeFolder } from '../../hands/sandbox/bubblewrap/folders.js';
import { openProvider } from '../../hands/sandbox/open-provider.js';
import type { SandboxProvider } from '../../hands/sandbox/provider.js';
import { clientFor } from '../client/connection.js';
import { spawnServer, type TemporaryServer } from '../client/local-server.js';
import { EXIT, Failure, onExit } from '../exit.js';
import { addressIn } from '../server-address.js';
import { settingsFromFlags } from '../settings.js';

/** All that it takes of the user's environment. */
const KEPT = /^(PATH|HOME|XDG_RUNTIME_DIR|DOCKER_\w+|CUTTLE_SANDBOX)$/;

export class DemoServer {
  readonly client: Anthropic;
  private readonly dataDir = mkdtempSync(join(tmpdir(), 'cuttle-demo-'));
  private readonly env: NodeJS.ProcessEnv;
  private server: TemporaryServer | undefined;
  private provider: Promise<SandboxProvider> | undefined;

  constructor(reachableHost: string) {
    const key = newKey();
    const kept = Object.entries(process.env).filter(
      ([name, value]) => KEPT.test(name) && value !== 'kubernetes',
    );
    this.env = {
      ...Object.fromEntries(kept),
      CUTTLE_API_KEY: key,
      CUTTLE_ALLOW_PRIVATE_HOSTS: reachableHost,
    };
    this.client = clientFor('http://127.0.0.1', key, { locate: async () => addressIn(this.dataDir) });
    onExit(() => removeFolder(this.dataDir));
    onExit(() => this.provider && this.killSandboxes());
  }

  /** Gives its pid. */
  async startServer(): Promise<number | undefined> {
    this.provider ??= openProvider(settingsFromFlags({ dataDir: this.dataDir }, this.env), configFrom({}));
    await this.provider;
    this.server = spawnServer(this.dataDir, this.env);
    onExit(() => this.killServer());
    const report = await this.server.report;
    if ('error' in report) throw new Failure(`Cannot start a server. ${report.error}`, EXIT.unreachable);
    return this.server.process.pid;
  }

  async killServer(): Promise<void> {
    await this.server?.stop('SIGKILL');
  }

  /** Ends their processes and removes their files. Gives their ids. */
  async killSandboxes(): Promise<string[]> {
    const provider = await this.provider;
    const ids = (await provider?.list()) ?? [];
    await Promise.all(ids.map((id) => provider?.sandbox(id).destroy()));
    return ids;
  }
}
