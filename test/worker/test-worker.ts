import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { configFrom } from '../../src/config/config.js';
import { Bubblewrap } from '../../src/hands/sandbox/bubblewrap/bubblewrap.js';
import { CACHE_DIR, ROOT, withoutSpares } from '../support/server.js';

export interface WorkerOptions {
  env?: Record<string, string>;
  args?: string[];
  /** A command to run the worker under. */
  wrapper?: string[];
  /** The folder of another build of Cuttle, to run in place of this one. */
  build?: string;
}

/** A real `cuttle worker` process, with a data folder that lasts across its restarts. */
export class TestWorker {
  readonly folder = mkdtempSync(join(tmpdir(), 'cuttle-worker-'));
  id = '';
  /** The folder that it keeps for its environment. */
  home = '';
  stderr = '';
  process!: ChildProcess;
  exited!: Promise<number | null>;

  constructor(
    readonly url: string,
    readonly key: string,
    readonly options: WorkerOptions = {},
  ) {}

  /** Resolves once it has joined. */
  async start() {
    const { wrapper = [], args = [], build = ROOT } = this.options;
    const env = {
      PATH: process.env.PATH,
      HOME: this.folder,
      CUTTLE_CACHE_DIR: CACHE_DIR,
      CUTTLE_DATA_DIR: join(this.folder, 'data'),
      CUTTLE_URL: this.url,
      CUTTLE_ENVIRONMENT_KEY: this.key,
      ...this.options.env,
    };
    const [program, ...rest] = [...wrapper, process.execPath, join(build, 'dist/cli.js'), 'worker', ...args];
    this.process = spawn(program, rest, { env, cwd: this.folder, stdio: ['ignore', 'pipe', 'pipe'] });
    this.exited = once(this.process, 'close').then(([code]) => code);
    this.process.stderr?.on('data', (chunk) => {
      this.stderr += chunk;
    });
    await this.joined();
    return this;
  }

  /** Resolves when it next joins. */
  async joined() {
    const ended = this.exited.then((code) => Promise.reject(new Error(`Exit ${code}: ${this.stderr}`)));
    const [line] = await Promise.race([once(this.process.stdout, 'data'), ended]);
    [, this.id, this.home] = /as (\S+), from (.+)\n/.exec(line.toString());
  }

  stop(signal: NodeJS.Signals = 'SIGTERM') {
    this.process?.kill(signal);
    return this.exited;
  }

  /** The names in one of the folders of its home. */
  holds(folder: 'sandboxes' | 'blobs') {
    return this.home && existsSync(join(this.home, folder)) ? readdirSync(join(this.home, folder)) : [];
  }

  usedSandboxes() {
    return withoutSpares(this.holds('sandboxes'), this.stderr);
  }

  /** Where a file of its only sandbox's workspace is on this machine. */
  path(name: string) {
    return join(this.home, 'sandboxes', this.usedSandboxes()[0] ?? 'none', 'workspace', name);
  }

  async endSandboxes() {
    const provider = new Bubblewrap(join(this.home, 'sandboxes'), configFrom({}).sandboxes, CACHE_DIR);
    await Promise.all(this.holds('sandboxes').map((id) => provider.sandbox(id).destroy()));
  }

  async destroy() {
    await this.stop('SIGKILL');
    await this.endSandboxes();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
