import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { hash } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';
import type { Config } from '../../../config/config.js';
import { takeKeeperStep } from '../../../runner/keeper.js';
import type { Recipe } from '../../../session/held-hand.js';
import { DATA } from '../../../store/data-dir.js';
import { type CloudConfig, DEFAULT_CLOUD_CONFIG } from '../../../wire/environments.js';
import { newId } from '../../../wire/ids.js';
import type { MountPoint } from '../../mounts/mount.js';
import type { Builder, DiskUse, Layers, Sandbox, SandboxProvider, SavedFiles } from '../provider.js';
import { Systems } from '../systems/systems.js';
import { adviceFor } from './advice.js';
import { BLOCK_FD, bubblewrapCommand, INFO_FD, RUNNER_SCRIPT, runnerCommand, STATUS_FD } from './command.js';
import { diskUseOf, removeFolder } from './folders.js';
import { hostPlan } from './host-plan.js';
import { KeptFolders } from './kept-folders.js';
import { LayerFolders } from './layers.js';
import { type Contents, layOut, MOUNTS, UPPER, writeFiles } from './layout.js';
import { type Confinement, Limiter } from './limiter.js';
import { giveIds } from './many-users.js';
import type { Plan } from './plan.js';
import { type ChosenSystem, SystemChoice } from './system-choice.js';
import { watchLimits } from './watch.js';

const require = createRequire(import.meta.url);
const run = promisify(execFile);

const SOCKET = 'control.sock';
const INFO = 'info.json';
const END_WITHIN_MS = 5000;

/** What goes into one sandbox. */
interface Order extends ChosenSystem, Contents {
  recipe?: Recipe;
  layerName?: string;
  /** To start from, if they were kept. */
  files?: SavedFiles;
  /** In place of the runner. It must print something. */
  command?: string[];
}

/** Sandboxes in Linux namespaces. Each has a private folder under `root`, of which it sees only `SAVED_FOLDERS` and its mount points. */
export class Bubblewrap implements SandboxProvider {
  /** Read once, so that an upgrade on disk cannot give this server a runner of another version. */
  private readonly runner = fs.readFileSync(require.resolve('#runner'));
  /** Kept files are for the same runner alone. They may not have reached the disk, so they are void once the host restarts. */
  private readonly era = [hash('sha256', this.runner), process.version, bootId()];
  readonly kept: KeptFolders;
  private readonly folders: LayerFolders;
  private readonly limiter: Limiter;
  private readonly choice: SystemChoice;

  readonly layers: Layers = {
    baseOf: async (recipe) =>
      this.choice.of(recipe).system?.id ?? `${hostRelease()} node ${process.versions.modules}`,
    builder: (recipe) => this.builder(recipe),
    list: () => this.folders.list(),
    remove: (layer) => this.folders.remove(layer),
  };

  constructor(
    private readonly root: string,
    private readonly limits: Config['sandboxes'],
    cacheDir: string,
    private readonly secretFiles: string[] = [],
  ) {
    this.folders = new LayerFolders(dirname(root));
    this.kept = new KeptFolders(join(dirname(root), DATA.kept), limits.kept_mb * 2 ** 20);
    this.limiter = new Limiter(root, limits);
    this.choice = new SystemChoice(new Systems(cacheDir), async (system) => {
      const { sandbox } = await this.start({ system, command: ['/bin/echo'] });
      await sandbox.destroy();
    });
  }

  async check(): Promise<void> {
    fs.mkdirSync(this.root, { recursive: true, mode: 0o700 });
    const [program, ...args] = bubblewrapCommand({
      ...hostPlan(),
      hidden: [],
      command: ['/bin/true'],
    });
    await run(program, args, { env: {} }).catch((error: { stderr?: string; message: string }) => {
      throw new Error(adviceFor(error.stderr || error.message));
    });
    await this.limiter.open();
    await this.kept.open();
    await this.choice.whyHost();
  }

  refusalOf(config: CloudConfig): string | undefined {
    return this.choice.refusalOf(config) ?? this.limiter.refusalOf(config);
  }

  systemFor(config: CloudConfig): Promise<string> {
    return this.choice.forNewHand(config);
  }

  async shortfall(): Promise<string | undefined> {
    const why = await this.choice.whyHost();
    return (
      why && `Sandboxes have only this machine's programs (the system host), with no sudo or apt.\n${why}`
    );
  }

  async provision(
    recipe: Recipe,
    layer?: string,
    points?: MountPoint[],
    files?: SavedFiles,
  ): Promise<Sandbox> {
    const use = layer === undefined ? undefined : (folder: string) => this.folders.use(folder, layer);
    const order = { ...this.choice.of(recipe), recipe, points, layer: use, layerName: layer };
    // The last sandbox may have left its folders so that none can start in them.
    const resumed = files && (await this.start({ ...order, files }).catch(() => undefined));
    return (resumed ?? (await this.start(order))).sandbox;
  }

  async spare(points: MountPoint[], system?: string): Promise<Sandbox> {
    return (await this.start({ ...this.choice.of({ config: DEFAULT_CLOUD_CONFIG, system }), points }))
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
      destroy: async (keep) => {
        const pid = kill(id, folder);
        const clear = async (): Promise<void> => {
          // If this fails, the next sandbox is restored from the checkpoint.
          if (keep && pid && (await hasEnded(pid))) await this.kept.keep(folder, keep).catch(() => {});
          await removeFolder(folder);
        };
        await Promise.all([this.limiter.release(folder), clear()]);
      },
    };
  }

  /** Whatever else is in the folder is not ours to end. */
  async list(): Promise<string[]> {
    return (await readdir(this.root)).filter((name) => /^sbx_01[0-9A-Za-z]{22}$/.test(name));
  }

  async diskUse(): Promise<DiskUse> {
    const use = this.kept.list().map(({ handId, bytes }) => ({ id: handId, bytes }));
    for (const id of await this.list()) use.push({ id, bytes: await diskUseOf(join(this.root, id)) });
    return use;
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
    return watchLimits(root, sandboxes, { ...this.limits, total_memory_mb }, onExcess, () =>
      this.kept.trim(),
    );
  }

  private async builder(recipe: Recipe): Promise<Builder> {
    const { system } = this.choice.of(recipe);
    const { sandbox, ended } = await this.start({ system, layer: (folder) => this.folders.draft(folder) });
    const folder = join(this.root, sandbox.id);
    return {
      ...sandbox,
      keep: async (layer) => {
        kill(sandbox.id, folder);
        await ended;
        await this.folders.keep(folder, layer, system && join(folder, UPPER));
      },
    };
  }

  private async start(order: Order): Promise<{ sandbox: Sandbox; ended: Promise<unknown> }> {
    const sandbox = { ...this.sandbox(newId('sbx')), warning: order.warning };
    const folder = join(this.root, sandbox.id);
    const fit = JSON.stringify([this.era, order.system?.id, order.layerName, order.points]);
    let handover: number | undefined;
    try {
      handover = order.files && this.kept.take(order.files, fit, folder);
      const isResumed = handover !== undefined;
      const plan = layOut(folder, order, isResumed);
      this.kept.noteFit(folder, fit);
      const child = await this.launch(
        folder,
        plan,
        this.limiter.confine(folder, order.recipe),
        handover,
        order.command,
      );
      const ended = new Promise((resolve) => child.once('exit', resolve));
      // The runner prints a line once it listens. If it never gets that far, stderr says why.
      const complaints = child.stderr ? text(child.stderr).catch(() => '') : '';
      const [greeting] = await Promise.all([
        child.stdout && Promise.race([once(child.stdout, 'data'), once(child.stdout, 'close')]),
        plan.hasManyUsers && giveIds(child, STATUS_FD, BLOCK_FD),
      ]);
      if (!Buffer.isBuffer(greeting?.[0])) throw new Error(adviceFor(await complaints));
      for (const stream of child.stdio) stream?.destroy();
      child.unref();
      return { sandbox: { ...sandbox, isResumed }, ended };
    } catch (error) {
      await sandbox.destroy();
      throw error;
    } finally {
      if (handover !== undefined) fs.closeSync(handover);
    }
  }

  private async launch(
    folder: string,
    plan: Plan,
    confinement: Confinement,
    handover: number | undefined,
    command = runnerCommand(confinement),
  ): Promise<ChildProcess> {
    const files = writeFiles(folder, { ...plan.files, [RUNNER_SCRIPT]: this.runner });
    const info = fs.openSync(join(folder, INFO), 'w');
    const control = await listenIn(folder);
    try {
      const [program, ...args] = bubblewrapCommand({
        ...plan,
        folder,
        mounts: [...plan.mounts, ...files],
        hidden: [join(this.root, '..'), ...this.secretFiles],
        confinement,
        options: [...plan.options, '--info-fd', String(INFO_FD)],
        command: [...plan.prefix, ...command],
      });
      const forIds = plan.hasManyUsers ? (['pipe', 'pipe'] as const) : [];
      const child = spawn(program, args, {
        stdio: [handover ?? 'ignore', 'pipe', 'pipe', descriptorOf(control), info, ...forIds],
        env: {},
        cwd: '/',
        detached: true,
      });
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

function bootId(): string {
  return fs.readFileSync('/proc/sys/kernel/random/boot_id', 'utf8');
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

/** Ending the first process ends them all. Gives its pid, if it ran. */
function kill(id: string, folder: string): number | undefined {
  const pid = firstProcess(id, folder);
  try {
    if (pid !== undefined) process.kill(pid, 'SIGKILL');
  } catch {
    // It has just ended.
  }
  return pid;
}

/** Waits for a first process that has been killed. The kernel lets it end only after all the others. */
async function hasEnded(pid: number): Promise<boolean> {
  for (const deadline = Date.now() + END_WITHIN_MS; Date.now() < deadline; await setTimeout(2)) {
    const status = await readFile(`/proc/${pid}/status`, 'utf8').catch(() => undefined);
    if (status === undefined || /^State:\s+[ZX]/m.test(status)) return true;
  }
  return false;
}
