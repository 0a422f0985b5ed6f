import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import Dockerode from 'dockerode';
import type { Config } from '../../../config/config.js';
import { type Recipe, traitsOf } from '../../../session/held-hand.js';
import { savedSecret } from '../../../store/data-dir.js';
import type { CloudConfig } from '../../../wire/environments.js';
import { newId } from '../../../wire/ids.js';
import type { MountPoint } from '../../mounts/mount.js';
import { allowanceRefusal, limitsFor } from '../allowance.js';
import { keeperOver } from '../container/channels.js';
import {
  BUILDER_MARK,
  type ContainerRole,
  containerFiles,
  INSTALLATION_LABEL,
  imageOf,
  imageRefusal,
  readPrograms,
  SANDBOX_LABEL,
} from '../container/container.js';
import type { Builder, Layers, Sandbox, SandboxProvider } from '../provider.js';
import { cannotStart, noEngine, noImage, noRuntime, nothingToKeep } from './advice.js';
import { containerOptions, KEEPER, RELAY, volumeOwners } from './container.js';
import { openChannel, startRunner } from './streams.js';

const PING_MS = 10_000;
/** Long enough to commit a large layer. */
const SILENCE_MS = 600_000;
const [NOT_FOUND, CONFLICT] = [404, 409];

/** Sandboxes as containers, of any engine that has Docker's API. The engine may be on another machine. */
export class Docker implements SandboxProvider {
  private readonly programs = readPrograms();
  private readonly installation: string;
  private readonly engine: Dockerode;
  private readonly limits: Config['sandboxes'];
  private takesQuotas = true;

  /** With no `connection`, the engine is the one that DOCKER_HOST and its TLS variables name. */
  constructor(folder: string, limits: Config['sandboxes'], connection: Dockerode.DockerOptions = {}) {
    this.limits = { ...limits, cpus: limits.docker.cpus ?? limits.cpus };
    this.installation = installationOf(folder);
    this.engine = new Dockerode({ timeout: SILENCE_MS, ...connection });
  }

  async check(): Promise<void> {
    const abortSignal = AbortSignal.timeout(PING_MS);
    await this.engine.listContainers({ limit: 1, abortSignal }).catch((error: unknown) => {
      throw noEngine(error);
    });
    const { image, runtime } = this.limits.docker;
    await this.idOf(image);
    if (runtime === undefined) return;
    const usable = await this.runtimes();
    if (!usable.includes(runtime)) throw noRuntime(runtime, usable);
  }

  refusalOf(config: CloudConfig): string | undefined {
    return imageRefusal(config.image, 'docker', this.limits) ?? allowanceRefusal(config, this.limits);
  }

  async provision(recipe: Recipe, layer?: string, points?: MountPoint[]): Promise<Sandbox> {
    const image = this.imageOf(recipe);
    return this.launch(
      'sandbox',
      layer === undefined ? image : `${this.repository}:${layer}`,
      points,
      recipe,
    );
  }

  readonly layers: Layers = {
    baseOf: async (recipe) => this.idOf(this.imageOf(recipe)),
    builder: (recipe) => this.builder(recipe),
    list: async () => {
      const images = await this.engine.listImages({ filters: this.ours });
      const tags = images.flatMap(({ RepoTags }) => RepoTags ?? []);
      return tags.flatMap((tag) => tag.split(`${this.repository}:`).slice(1));
    },
    remove: async (layer) => {
      await this.engine.getImage(`${this.repository}:${layer}`).remove().catch(unless(NOT_FOUND, CONFLICT));
    },
  };

  sandbox(id: string): Sandbox {
    const container = this.engine.getContainer(this.nameOf(id));
    return {
      id,
      connect: () =>
        openChannel(container, RELAY).catch(async (error: unknown) => {
          // An engine that cannot be reached says nothing of whether the sandbox lives.
          if ((await container.inspect().catch(unless(NOT_FOUND)))?.State.Running) throw error;
          return undefined;
        }),
      keeper: async () => keeperOver(await openChannel(container, KEEPER)),
      destroy: async () => {
        // The conflict is with a removal that is under way.
        const remove = () => container.remove({ force: true, v: true }).catch(unless(NOT_FOUND, CONFLICT));
        // The engine may be cleaning up after a container that has just died, so it is asked twice.
        await remove().catch(remove);
        for (const name of await this.volumes(id))
          await this.engine.getVolume(name).remove().catch(unless(NOT_FOUND, CONFLICT));
      },
    };
  }

  /** A crash may have left a sandbox's volumes without their container. */
  async list(): Promise<string[]> {
    const containers = await this.engine.listContainers({ all: true, filters: this.ours });
    const ofVolumes = (await this.volumes()).flatMap((name) => /sbx_\w+/.exec(name) ?? []);
    return [...new Set([...containers.flatMap(({ Labels }) => Labels[SANDBOX_LABEL] ?? []), ...ofVolumes])];
  }

  /** Few engines have disk quotas, and none says when a container grows. A look that fails is made again. */
  watch(onExcess: (sandboxId: string, reason: string) => void): () => void {
    const { disk_mb, docker } = this.limits;
    let busy = false;
    const timer = setInterval(async () => {
      if (busy) return;
      busy = true;
      for (const found of await this.engine
        .listContainers({ size: true, filters: this.ours })
        .catch(() => [])) {
        if ('SizeRw' in found && Number(found.SizeRw) > disk_mb * 2 ** 20)
          onExcess(found.Labels[SANDBOX_LABEL] ?? '', `it used more than ${disk_mb} MB of disk`);
      }
      busy = false;
    }, docker.disk_check_seconds * 1000).unref();
    return () => clearInterval(timer);
  }

  /** The names of one sandbox's, or of all. */
  private async volumes(id = ''): Promise<string[]> {
    const { Volumes } = await this.engine.listVolumes({ filters: { name: [this.nameOf(id)] } });
    return (Volumes ?? []).map(({ Name }) => Name).filter((name) => name.startsWith(this.nameOf(id)));
  }

  /** Podman takes the name of any runtime, and silently uses its default one. */
  private async runtimes(): Promise<string[]> {
    const [{ Components }, info] = await Promise.all([this.engine.version(), this.engine.info()]);
    const isPodman = Components?.some(({ Name }) => Name.startsWith('Podman'));
    return isPodman ? [info.DefaultRuntime] : Object.keys(info.Runtimes ?? {});
  }

  private async builder(recipe: Recipe): Promise<Builder> {
    const needsApt = Boolean(traitsOf(recipe).sandbox?.packages.apt.length);
    const sandbox = await this.launch(needsApt ? 'apt builder' : 'builder', this.imageOf(recipe));
    const container = this.engine.getContainer(this.nameOf(sandbox.id));
    return {
      ...sandbox,
      keep: async (layer) => {
        const changes: { Path: string }[] | null = await container.changes();
        if (!changes?.some(({ Path }) => Path === BUILDER_MARK)) throw nothingToKeep();
        await container.commit({
          _query: { container: container.id, repo: this.repository, tag: layer },
          _body: { Labels: { [INSTALLATION_LABEL]: this.installation } },
        });
      },
    };
  }

  private async launch(
    role: ContainerRole,
    image: string,
    points: MountPoint[] = [],
    recipe?: Recipe,
  ): Promise<Sandbox> {
    const limits = limitsFor(recipe, this.limits);
    // Docker refuses a limit above the cores that its machine has.
    limits.cpus &&= Math.min(limits.cpus, (await this.engine.info()).NCPU);
    const sandbox = this.sandbox(newId('sbx'));
    try {
      const container = await this.create({
        ...containerOptions(this.nameOf(sandbox.id), role, points, limits),
        Image: await this.idOf(image),
        Labels: { [INSTALLATION_LABEL]: this.installation, [SANDBOX_LABEL]: sandbox.id },
      });
      const open = points.filter(({ writable }) => writable).map(({ path }) => path);
      // Podman would otherwise give every file to the container's user.
      await container.putArchive(await containerFiles(role, this.programs, open), {
        path: '/',
        copyUIDGID: false,
      });
      await startRunner(container).catch((error: unknown) => {
        throw cannotStart(image, error);
      });
      if (points.length > 0)
        await container.putArchive(await volumeOwners(points), { path: '/', copyUIDGID: false });
      return sandbox;
    } catch (error) {
      await sandbox.destroy();
      throw error;
    }
  }

  /** With a disk quota if the engine takes one, which only trying shows. */
  private async create({ name, ...options }: Dockerode.ContainerCreateOptions): Promise<Dockerode.Container> {
    const createWith = (StorageOpt?: Record<string, string>): Promise<Dockerode.Container> => {
      const request = {
        name,
        _query: { name },
        _body: { ...options, HostConfig: { ...options.HostConfig, StorageOpt } },
      };
      return this.engine.createContainer(request);
    };
    if (!this.takesQuotas) return createWith();
    return createWith({ size: `${this.limits.disk_mb}M` }).catch(async () => {
      const container = await createWith();
      this.takesQuotas = false;
      return container;
    });
  }

  private imageOf(recipe: Recipe): string {
    return imageOf(recipe, 'docker', this.limits);
  }

  private async idOf(image: string): Promise<string> {
    const found = await this.engine.getImage(image).inspect().catch(unless(NOT_FOUND));
    if (!found) throw noImage(image);
    return found.Id;
  }

  /** A database that was restored elsewhere has the same ids, so they alone must not name a container. */
  private nameOf(id: string): string {
    return `cuttle-${this.installation}-${id}`;
  }

  /** Where layers are kept, as tags. */
  private get repository(): string {
    return `localhost/cuttle-packages-${this.installation}`;
  }

  private get ours(): string {
    return JSON.stringify({ label: [`${INSTALLATION_LABEL}=${this.installation}`] });
  }
}

/** Tells this server's containers from others' on one engine. The path is part of it, so a copy of the folder is another. */
function installationOf(folder: string): string {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const saved = savedSecret(join(folder, 'installation'), randomUUID);
  return createHash('sha256').update(saved).update(realpathSync(folder)).digest('hex').slice(0, 16);
}

/** Turns these answers of the engine into nothing, and throws any other error. */
function unless(...statuses: number[]): (error: { statusCode?: number }) => undefined {
  return (error) => {
    if (!statuses.includes(error.statusCode ?? 0)) throw error;
  };
}
