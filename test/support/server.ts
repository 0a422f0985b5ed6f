import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { configFrom } from '../../src/config/config.js';
import { readSettings } from '../../src/config/settings.js';
import { Bubblewrap } from '../../src/hands/sandbox/bubblewrap/bubblewrap.js';
import { Docker } from '../../src/hands/sandbox/docker/docker.js';
import { ID_COUNT, ownIdRange } from '../../src/hands/sandbox/systems/ids.js';
import { freePorts } from './ports.js';

export const ROOT = resolve(import.meta.dirname, '../..');
export const API_KEY = 'test-admin-key';
export const MODEL_KEY = 'test-model-key';
export const NOBODY = 65534;
/** Where the set-up script has built the system `standard`. */
export const CACHE_DIR = readSettings({}, { CUTTLE_CACHE_DIR: process.env.CUTTLE_CACHE_DIR }).cacheDir;
/** For the environment of a server that has no system built, so that its sandboxes get the host's programs. */
export const ON_HOST = { CUTTLE_CACHE_DIR: '/nonexistent' };
export const isRoot = process.getuid?.() === 0;
/** The socket of the tests' own Podman, in a run whose servers use Docker sandboxes. */
export const ENGINE =
  process.env.CUTTLE_TEST_SANDBOX === 'docker' ? process.env.CUTTLE_TEST_ENGINE : undefined;
/** For the hands nodes' service account in the tests' own cluster, in a run whose servers use Kubernetes sandboxes. */
export const KUBECONFIG =
  process.env.CUTTLE_TEST_SANDBOX === 'kubernetes' && process.env.CUTTLE_TEST_KUBERNETES
    ? join(process.env.CUTTLE_TEST_KUBERNETES, 'hands.json')
    : undefined;
export const IN_CONTAINERS = Boolean(ENGINE ?? KUBECONFIG);
/** Its client is slow to load. */
const kubernetes = KUBECONFIG && (await import('../../src/hands/sandbox/kubernetes/kubernetes.js'));
/** The values of `ordinaryUser` that make a difference to a sandbox. */
export const USERS = IN_CONTAINERS ? [false] : [false, true];

/** Of these sandboxes, those that `log` gave to a hand. A spare is made only after one has been, so until then all count. */
export function withoutSpares(ids: string[], log: string) {
  const given = log.split('\n').filter((line) => line.includes('sandbox provisioned'));
  return given.length === 0 ? ids : ids.filter((id) => given.some((line) => line.includes(id)));
}

export interface ServerOptions {
  /** Over the defaults. Nothing else of the tests' own environment is passed on. */
  env?: Record<string, string | undefined>;
  args?: string[];
  /** The contents of its config file. */
  config?: object;
  /** Drops root, if the tests have it. */
  ordinaryUser?: boolean;
  /** For an ordinary user who cannot have a whole system. */
  noSubordinateIds?: boolean;
  /** The folder of another build of Cuttle, to run in place of this one. */
  build?: string;
  /** A command to run the server under. */
  wrapper?: string[];
}

/** A real `cuttle serve` process, with a data folder that lasts across its restarts. */
export class TestServer {
  readonly folder = mkdtempSync(join(tmpdir(), 'cuttle-test-'));
  readonly dataDir = join(this.folder, 'data');
  url = '';
  stdout = '';
  stderr = '';
  process!: ChildProcess;
  exited!: Promise<number | null>;

  constructor(readonly options: ServerOptions = {}) {}

  /** Resolves once it listens, on the same port as before if it has run before. */
  async start() {
    const configFile = join(this.folder, 'cuttle.yaml');
    writeFileSync(configFile, JSON.stringify(this.config()));
    const env = {
      CUTTLE_CONFIG: configFile,
      ...(ENGINE && { CUTTLE_SANDBOX: 'docker', DOCKER_HOST: `unix://${ENGINE}` }),
      ...(KUBECONFIG && { CUTTLE_SANDBOX: 'kubernetes', KUBECONFIG }),
      PATH: process.env.PATH,
      HOME: this.folder,
      CUTTLE_PORT: this.url ? new URL(this.url).port : `${(await freePorts(1))[0]}`,
      CUTTLE_DATA_DIR: this.dataDir,
      CUTTLE_CACHE_DIR: this.options.ordinaryUser && isRoot ? join(this.folder, 'cache') : CACHE_DIR,
      CUTTLE_API_KEY: API_KEY,
      // Nothing listens here, so a test that forgets its stand-in reaches no model.
      CUTTLE_MODEL_BASE_URL: 'http://127.0.0.1:1',
      ...this.options.env,
    };
    const [program, ...args] = [
      ...(this.options.wrapper ?? []),
      ...this.command(),
      ...(this.options.args ?? []),
    ];
    this.stdout = '';
    this.process = spawn(program, args, { env, cwd: this.folder, stdio: ['ignore', 'pipe', 'pipe'] });
    this.exited = once(this.process, 'close').then(([code]) => code);
    this.process.stderr?.on('data', (chunk) => {
      this.stderr += chunk;
    });
    this.url = await new Promise((listening, failed) => {
      this.process.stdout?.on('data', (chunk) => {
        this.stdout += chunk;
        const url = /listening on (\S+)\n/.exec(this.stdout)?.[1];
        if (url) listening(url);
      });
      this.exited.then((code) => failed(new Error(`The server exited with ${code}: ${this.stderr}`)));
    });
    return this;
  }

  async stop(signal: NodeJS.Signals = 'SIGTERM') {
    this.process?.kill(signal);
    return this.exited;
  }

  sandboxes() {
    if (kubernetes) return new kubernetes.Kubernetes(configFrom(this.config()).sandboxes, { KUBECONFIG });
    const folder = join(this.dataDir, 'sandboxes');
    if (!ENGINE) return new Bubblewrap(folder, configFrom({}).sandboxes, CACHE_DIR);
    return new Docker(folder, configFrom(this.config()).sandboxes, { host: undefined, socketPath: ENGINE });
  }

  /** The ids of its sandboxes, less the spares, which only bubblewrap keeps. */
  async usedSandboxes() {
    const ids = await this.sandboxes().list();
    return IN_CONTAINERS ? ids : withoutSpares(ids, this.stderr);
  }

  /** Also ends its sandboxes, which would outlive it. */
  async destroy() {
    await this.stop('SIGKILL');
    if (KUBECONFIG || existsSync(join(this.dataDir, 'sandboxes'))) {
      const provider = this.sandboxes();
      await Promise.all((await provider.list()).map((id) => provider.sandbox(id).destroy()));
      await provider.kept?.remove(() => true);
    }
    rmSync(this.folder, { recursive: true, force: true });
  }

  private config() {
    const given = this.options.config;
    const config = { ...given, sandboxes: { ...given?.sandboxes } };
    if (KUBECONFIG) {
      const own = { installation: basename(this.folder).toLowerCase(), ...config.sandboxes.kubernetes };
      return { ...config, sandboxes: { ...config.sandboxes, kubernetes: own } };
    }
    if (!ENGINE) return config;
    const docker = { cgroup_parent: basename(dirname(ENGINE)), ...config.sandboxes.docker };
    return { ...config, sandboxes: { ...config.sandboxes, docker } };
  }

  private command() {
    const { build = ROOT, ordinaryUser } = this.options;
    if (!(ordinaryUser && isRoot)) return [process.execPath, join(build, 'dist/cli.js'), 'serve'];
    // The checkout and the systems may be where only root can enter, so they are mounted where this user can.
    const [app, cache, ids] = ['app', 'cache', 'ids'].map((name) => join(this.folder, name));
    for (const folder of [app, join(cache, 'systems'), join(CACHE_DIR, 'systems')])
      mkdirSync(folder, { recursive: true });
    // It is given root's range of ids, to which the systems' files belong.
    writeFileSync(ids, this.options.noSubordinateIds ? '' : `${NOBODY}:${ownIdRange().uid}:${ID_COUNT}\n`);
    chownSync(this.folder, NOBODY, NOBODY);
    chmodSync(this.folder, 0o700);
    const mounts = [
      [build, app],
      [join(CACHE_DIR, 'systems'), join(cache, 'systems')],
      [ids, '/etc/subuid'],
      [ids, '/etc/subgid'],
    ];
    const script = [
      ...mounts.map(() => 'mount --bind "$1" "$2" && shift 2'),
      `exec setpriv --reuid=${NOBODY} --regid=${NOBODY} --clear-groups "$@"`,
    ].join(' && ');
    return [
      'unshare',
      '--mount',
      'sh',
      '-c',
      script,
      'sh',
      ...mounts.flat(),
      process.execPath,
      `${app}/dist/cli.js`,
      'serve',
    ];
  }
}
