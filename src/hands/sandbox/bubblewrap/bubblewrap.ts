import { type ChildProcess, execFile, type StdioOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { readdir } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { basename, dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import type { Config } from '../../../config/config.js';
import { takeKeeperStep } from '../../../runner/keeper.js';
import { HOME, KEPT_IN_HOME, MEMORY_DIR, SAVED_FOLDERS } from '../../../runner/protocol.js';
import { type Recipe, traitsOf } from '../../../session/held-hand.js';
import type { CloudConfig } from '../../../wire/environments.js';
import { newId } from '../../../wire/ids.js';
import type { MountPoint } from '../../mounts/mount.js';
import type { Builder, Layers, Sandbox, SandboxProvider } from '../provider.js';
import { adviceFor, NO_ROOTFS } from './advice.js';
import {
  addedFiles,
  type BindMount,
  bubblewrapCommand,
  OVERLAID,
  type Overlay,
  RUNNER_SCRIPT,
  runnerCommand,
  sandboxOwner,
} from './command.js';
import { removeFolder } from './folders.js';
import { type Additions, LayerFolders } from './layers.js';
import { type Confinement, Limiter } from './limiter.js';
import { watchLimits } from './watch.js';

const require = createRequire(import.meta.url);
const run = promisify(execFile);

const SOCKET = 'control.sock';
const INFO = 'info.json';
const MOUNTS = 'mounts';
/** Has an empty folder for each memory store to be mounted on. */
const STORE_POINTS = 'store-points';

/** Sandboxes in Linux namespaces. Each has a private folder under `root`, of which it sees only `SAVED_FOLDERS` and its mount points. */
export class Bubblewrap implements SandboxProvider {
  /** Read once, so that an upgrade on disk cannot give this server a runner of another version. */
  private readonly runner = fs.readFileSync(require.resolve('#runner'));
  private readonly folders: LayerFolders;
  private readonly limiter: Limiter;

  readonly layers: Layers = {
    baseOf: async (recipe) => `${this.rootfsFor(recipe) ?? hostRelease()} node ${process.versions.modules}`,
    builder: (recipe) => this.builder(recipe),
    list: () => this.folders.list(),
    remove: (layer) => this.folders.remove(layer),
  };

  constructor(
    private readonly root: string,
    private readonly limits: Config['sandboxes'],
  ) {
    this.folders = new LayerFolders(dirname(root));
    this.limiter = new Limiter(root, limits);
  }

  async check(): Promise<void> {
    fs.mkdirSync(this.root, { recursive: true, mode: 0o700 });
    const [program, ...args] = bubblewrapCommand({
      mounts: [],
      hidden: [],
      options: [],
      command: ['/bin/true'],
    });
    await run(program, args, { env: {} }).catch((error: { stderr?: string; message: string }) => {
      throw new Error(adviceFor(error.stderr || error.message));
    });
    await this.limiter.open();
  }

  refusalOf(config: CloudConfig): string | undefined {
    const { image, packages } = config;
    if (image) return 'config.image: Images need a server with CUTTLE_SANDBOX=docker or kubernetes.';
    if (packages.apt.length > 0 && !this.folders.newestRootfs()) return `config.packages.apt: ${NO_ROOTFS}`;
    return this.limiter.refusalOf(config);
  }

  async provision(recipe: Recipe, layer?: string, points: MountPoint[] = []): Promise<Sandbox> {
    const { sandbox } = await this.start((folder) => {
      const packages = layer ? this.folders.use(folder, layer) : { mounts: [] };
      return {
        ...packages,
        mounts: [...packages.mounts, ...points.map((point) => makePoint(folder, point))],
      };
    }, recipe);
    return sandbox;
  }

  async spare(points: MountPoint[]): Promise<Sandbox> {
    return (await this.start((folder) => ({ mounts: points.map((point) => makePoint(folder, point)) })))
      .sandbox;
  }

  sandbox(id: string): Sandbox {
    const folder = join(this.root, id);
    return {
      id,
      connect: () =>
        throughShortPath(folder, async (short): Promise<Socket> => {
          const socket = connect(join(short, SOCKET));
          await once(socket, 'connect');
          return socket;
        }).catch((error: NodeJS.ErrnoException) => {
          if (error.code === 'ECONNREFUSED' || error.code === 'ENOENT') return undefined;
          throw error;
        }),
      keeper: async () => ({ take: (step) => takeKeeperStep(join(folder, MOUNTS), step), close() {} }),
      destroy: async () => {
        kill(id, folder);
        await Promise.all([this.limiter.release(folder), removeFolder(folder)]);
      },
    };
  }

  /** Whatever else is in the folder is not ours to end. */
  async list(): Promise<string[]> {
    return (await readdir(this.root)).filter((name) => /^sbx_01[0-9A-Za-z]{22}$/.test(name));
  }

  watch(onExcess: (sandboxId: string, reason: string) => void): () => void {
    const { root } = this;
    const sandboxes = async () =>
      (await this.list()).map((id) => ({
        id,
        folder: join(root, id),
        pid: firstProcess(id, join(root, id)),
        memory_mb: this.limiter.watchedMemoryOf(join(root, id)),
      }));
    const total_memory_mb = this.limiter.enforcement.totals.memory_mb;
    return watchLimits(root, sandboxes, { ...this.limits, total_memory_mb }, onExcess);
  }

  /** Only apt needs one. Other sandboxes have the host's programs. */
  private rootfsFor(recipe: Recipe): string | undefined {
    if (!traitsOf(recipe).sandbox?.packages.apt.length) return undefined;
    const rootfs = this.folders.newestRootfs();
    if (!rootfs) throw new Error(NO_ROOTFS);
    return rootfs;
  }

  private async builder(recipe: Recipe): Promise<Builder> {
    const { sandbox, ended } = await this.start((folder) =>
      this.folders.draft(folder, this.rootfsFor(recipe)),
    );
    const folder = join(this.root, sandbox.id);
    return {
      ...sandbox,
      keep: async (layer) => {
        kill(sandbox.id, folder);
        await ended;
        await this.folders.keep(folder, layer);
      },
    };
  }

  private async start(
    add: (folder: string) => Additions,
    recipe?: Recipe,
  ): Promise<{ sandbox: Sandbox; ended: Promise<unknown> }> {
    const sandbox = this.sandbox(newId('sbx'));
    const folder = join(this.root, sandbox.id);
    try {
      makeFolders(folder);
      const child = await this.launch(folder, add(folder), this.limiter.confine(folder, recipe));
      const ended = new Promise((resolve) => child.once('exit', resolve));
      // The runner prints a line once it listens. If it never gets that far, stderr says why.
      const complaints = child.stderr ? text(child.stderr).catch(() => '') : '';
      const greeting =
        child.stdout && (await Promise.race([once(child.stdout, 'data'), once(child, 'close')]));
      if (!Buffer.isBuffer(greeting?.[0])) throw new Error(adviceFor(await complaints));
      for (const stream of child.stdio) stream?.destroy();
      child.unref();
      return { sandbox, ended };
    } catch (error) {
      await sandbox.destroy();
      throw error;
    }
  }

  private async launch(
    folder: string,
    { mounts: added, overlay }: Additions,
    confinement: Confinement,
  ): Promise<ChildProcess> {
    const files = writeFiles(folder, { ...addedFiles(overlay), [RUNNER_SCRIPT]: this.runner });
    const info = fs.openSync(join(folder, INFO), 'w');
    const control = await listenIn(folder);
    try {
      const [program, ...args] = bubblewrapCommand({
        mounts: [...ownMounts(folder, overlay), ...files, ...added],
        overlay,
        hidden: [join(this.root, '..')],
        confinement,
        options: ['--info-fd', '4'],
        command: runnerCommand(confinement),
      });
      const stdio: StdioOptions = ['ignore', 'pipe', 'pipe', descriptorOf(control), info];
      const child = spawn(program, args, { stdio, env: {}, cwd: '/', detached: true });
      // With no pid it could not be started, and this rejects with the reason.
      if (child.pid === undefined) await once(child, 'spawn');
      return child;
    } finally {
      control.close();
      fs.closeSync(info);
    }
  }
}

/** What is compiled for one release of the host's system may not run on the next. */
function hostRelease(): string {
  return fs.existsSync('/etc/os-release') ? fs.readFileSync('/etc/os-release', 'utf8') : '';
}

function makeFolders(folder: string): void {
  const owner = sandboxOwner();
  fs.mkdirSync(folder, { mode: 0o700 });
  const inHome = Object.values(KEPT_IN_HOME).map((name) => `home/${name}`);
  for (const name of [...Object.keys(SAVED_FOLDERS), 'session/outputs', ...inHome]) {
    fs.mkdirSync(join(folder, name), { mode: 0o755 });
    if (owner !== undefined) fs.chownSync(join(folder, name), owner, owner);
  }
  fs.mkdirSync(join(folder, STORE_POINTS));
  fs.chmodSync(join(folder, STORE_POINTS), 0o755);
}

/** Outermost first. */
function ownMounts(folder: string, overlay: Overlay | undefined): BindMount[] {
  const bind = (name: string, target: string): BindMount => ({
    source: join(folder, name),
    target,
    writable: true,
  });
  const kept = Object.entries(KEPT_IN_HOME);
  return [
    ...kept
      .filter(([path]) => !(overlay && OVERLAID.some((name) => path.startsWith(`/${name}/`))))
      .map(([path, name]) => bind(`home/${name}`, path)),
    ...Object.entries(SAVED_FOLDERS).map(([name, path]) => bind(name, path)),
    // As mount points they cannot be moved or replaced, so every checkpoint has them as folders.
    ...kept.map(([, name]) => bind(`home/${name}`, `${HOME}/${name}`)),
    // Read-only, so that nothing which is written there can pass for a memory.
    { source: join(folder, STORE_POINTS), target: MEMORY_DIR },
  ];
}

/** A writable one is kept apart, since the keeper must not work where a sandbox can plant a link. */
function makePoint(folder: string, { path, writable }: MountPoint): BindMount {
  const source = writable ? fs.mkdtempSync(join(folder, 'writable-')) : join(folder, MOUNTS, path);
  const owner = sandboxOwner();
  fs.mkdirSync(source, { recursive: true });
  fs.chmodSync(source, 0o755);
  if (dirname(path) === MEMORY_DIR) fs.mkdirSync(join(folder, STORE_POINTS, basename(path)));
  if (writable && owner !== undefined) fs.chownSync(source, owner, owner);
  return { source, target: path, writable };
}

function writeFiles(folder: string, files: Record<string, string | Buffer>): BindMount[] {
  return Object.entries(files).map(([target, content]) => {
    const source = join(folder, basename(target));
    fs.writeFileSync(source, content);
    fs.chmodSync(source, 0o555);
    return { source, target };
  });
}

/** The socket is made where the sandbox cannot see it, so it cannot be swapped for a link to another's. */
function listenIn(folder: string): Promise<Server> {
  return throughShortPath(folder, async (short) => {
    const server = createServer().listen(join(short, 'new.sock'));
    await once(server, 'listening');
    // Closing our end would unlink the name that it was bound to.
    fs.renameSync(join(folder, 'new.sock'), join(folder, SOCKET));
    return server;
  });
}

/** Node has no public way to pass a listening socket to a program. */
function descriptorOf(server: Server): number {
  return Reflect.get(server, '_handle').fd;
}

/** A socket's path holds 108 bytes, and Node silently cuts a longer one. */
async function throughShortPath<Result>(
  folder: string,
  use: (short: string) => Promise<Result>,
): Promise<Result> {
  const descriptor = fs.openSync(folder, 'r');
  try {
    return await use(`/proc/self/fd/${descriptor}`);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** The pid of a sandbox's first process, if it runs. Its mounts prove that the pid has not passed to another. */
function firstProcess(id: string, folder: string): number | undefined {
  try {
    const pid = Number(/"child-pid": (\d+)/.exec(fs.readFileSync(join(folder, INFO), 'utf8'))?.[1]);
    return fs.readFileSync(`/proc/${pid}/mountinfo`, 'utf8').includes(`/${id}/`) ? pid : undefined;
  } catch {
    return undefined;
  }
}

/** Ending the first process ends them all. */
function kill(id: string, folder: string): void {
  const pid = firstProcess(id, folder);
  try {
    if (pid !== undefined) process.kill(pid, 'SIGKILL');
  } catch {
    // It has just ended.
  }
}
