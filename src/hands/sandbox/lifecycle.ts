import { Mutex } from '../../base/mutex.js';
import { startsWithFiles } from '../../session/held-hand.js';
import { hasWork } from '../../session/state/state.js';
import type { StoredCheckpoint } from '../checkpoint/checkpoints.js';
import type { Holders, SandboxEnding } from '../hand.js';
import { forgetSandbox, type HolderStatus, holdersOf, readHand } from '../hand-rows.js';
import { type StoresOf, storesIn } from '../memory/hand-stores.js';
import { MemorySync } from '../memory/sync.js';
import { SandboxMounts } from '../mounts/sandbox-mounts.js';
import { type KnownProjects, readProjects } from '../projects/project-notes.js';
import { stopJobs } from '../setup/commands.js';
import { connectRunner } from '../setup/connect-runner.js';
import { type BeginStep, Preparation } from '../setup/preparation.js';
import type { ConnectedSandbox, Provisioner, ProvisionerParts } from '../setup/provisioner.js';
import { cloneRepositories, refusedRepositories } from '../setup/repositories.js';
import type { Capacity } from './capacity.js';
import type { FilesToKeep, Sandbox } from './provider.js';

const REAP_ATTEMPTS = 3;
const NAMED_JOBS = 5;

/** Why a sandbox is to give up its place, and when it need not. */
export interface ReapOptions {
  reason: string;
  /** By default, a session that has work keeps it. */
  mayEnd?(session: HolderStatus): Promise<boolean>;
  /** For how long after its last use it is kept if processes run in it. */
  jobsGraceMs?: number;
}

export interface SandboxParts extends ProvisionerParts {
  /** A worker has none: its sessions are on the server. */
  holders?: Holders;
  /** Set on a worker, whose hands' memory stores are on the server too. */
  storesOf?: StoresOf;
}

/** A hand's sandbox, for as long as this server has a channel to it. */
export interface LiveSandbox extends ConnectedSandbox {
  memory: MemorySync;
  projects?: KnownProjects;
  /** Ends once the files that the hand starts with are saved. Only a call that can write waits for it. */
  startSaved?: Promise<void>;
  /** How many calls it has been given, by any thread or session. */
  calls: number;
  /** Its last checkpoint, if that found no job running, and the count of calls as it began. */
  rest?: { stored: StoredCheckpoint; calls: number };
}

/** The succession of one hand's sandboxes: finding, replacing, saving and ending them, one step at a time. */
export class SandboxLifecycle {
  live: LiveSandbox | undefined;
  lastUsed = 0;
  /** How many calls and visits are using it, or waiting to. */
  users = 0;
  readonly preparation = new Preparation();
  private readonly steps = new Mutex();
  /** Apart from `steps`, so that one thread's checkpoint does not hold up another's call. */
  private readonly saves = new Mutex();
  private idleTimer: NodeJS.Timeout | undefined;
  private detached = false;
  private reaping = false;
  private discarding = false;
  private failedReaps = 0;
  private turn: string | undefined;

  /** `onEnded` is called when the hand no longer has a sandbox. */
  constructor(
    readonly handId: string,
    private readonly parts: SandboxParts,
    private readonly capacity: Capacity,
    private readonly provisioner: Provisioner,
    private readonly onEnded: () => void,
  ) {}

  /** The running sandbox, if there is one. */
  async find(): Promise<LiveSandbox | undefined> {
    return this.live?.runner.alive && !this.reaping ? this.live : this.steps.run(() => this.reconnect());
  }

  /** The running sandbox, if it is the one that a call started in. */
  async findAt(generation: number | undefined): Promise<LiveSandbox | undefined> {
    const live = await this.find();
    return live?.hand.generation === generation ? live : undefined;
  }

  /**
   * The running sandbox, or else a new one with the last checkpoint's files. Its mounts are up to date.
   * Each `turn` tries refused clones once more, and looks for projects again. A visit is of no turn.
   */
  need(turn: string | undefined, signal: AbortSignal): Promise<LiveSandbox> {
    const prepare = async (begin: BeginStep): Promise<LiveSandbox> => {
      const isNewTurn = turn !== undefined && turn !== this.turn;
      if (isNewTurn) this.turn = turn;
      const running = await this.reconnect();
      const live =
        (running && (await this.bringUpToDate(running, isNewTurn, signal, begin))) ??
        this.adopt(
          await this.provisioner.provision(this.handId, signal, begin, () => this.requireAttached()),
        );
      if (!live.projects || live.projects.isStale || isNewTurn) await lookForProjects(live, signal);
      live.startSaved ??= this.saveStart(live);
      return live;
    };
    return this.steps.run(() => this.preparation.run(prepare));
  }

  /** A session's changes are told from this checkpoint. A hand that starts empty needs none, and a worker shows no changes. */
  private async saveStart(live: LiveSandbox): Promise<void> {
    const { holders, checkpoints, logger } = this.parts;
    if (!holders || !startsWithFiles(live.hand.recipe)) return;
    try {
      if (!(await checkpoints.latest(this.handId))) await this.save(live, []);
    } catch (error) {
      logger.warn({ hand: this.handId, err: error }, 'could not save the files that a hand starts with');
    }
  }

  /** One that has to be replaced is saved and ended instead, and then this gives nothing. */
  private async bringUpToDate(
    live: LiveSandbox,
    isNewTurn: boolean,
    signal: AbortSignal,
    begin: BeginStep,
  ): Promise<LiveSandbox | undefined> {
    const mounts = await this.provisioner.mountsOf(await readHand(this.parts.database.read, this.handId));
    const misfit = live.runner.isOutdated
      ? 'Cuttle was upgraded'
      : !(await live.mounted.fits(mounts)) && 'it needed other mounts';
    if (misfit && this.users === 1 && !(await this.parts.holders?.awaitResults(this.handId))) {
      await this.saveAndEnd(live, misfit, await live.runner.jobs());
      return undefined;
    }
    // A running sandbox has told its problems, so one call is refused to say what could not be mounted.
    const [loss] = await live.mounted.update(mounts, signal);
    if (loss) throw new Error(loss.message);
    const { recipe, problems } = live.hand;
    const refused = isNewTurn ? refusedRepositories(recipe.resources, problems) : [];
    if (refused.length > 0) live.rest = undefined;
    await cloneRepositories(live, refused, begin);
    return live;
  }

  /** Starts the idle time afresh. */
  touch(): void {
    this.lastUsed = performance.now();
    this.idleTimer?.refresh();
  }

  save(live: LiveSandbox, calls: string[], isLast = false): Promise<StoredCheckpoint> {
    const { checkpoints, metrics } = this.parts;
    return this.saves.run(async () => {
      if (calls.length === 0) await live.memory.saveJobsWork();
      const callsBefore = live.calls;
      live.rest = undefined;
      const stored = await metrics.time('checkpoint', () =>
        checkpoints.save(live.hand, live.runner, calls, isLast),
      );
      if (stored.atRest) live.rest = { stored, calls: callsBefore };
      return stored;
    });
  }

  /** Whether nothing is left of its last sandbox. Until then, a second lifecycle for the hand would contend with this one. */
  get isOver(): boolean {
    return !this.live && !this.discarding;
  }

  get isSaving(): boolean {
    return this.saves.length > 0;
  }

  /** Whether `reap` would get to it without waiting. */
  get reapable(): boolean {
    return this.live !== undefined && this.steps.length === 0;
  }

  /** Reaps it for having been unused. If processes keep it, what they have written is saved. */
  async expire(mayRest = isWithoutWork): Promise<void> {
    const mayEnd = async (session: HolderStatus): Promise<boolean> => this.users === 0 && mayRest(session);
    const { working_seconds } = this.parts.config;
    await this.reap({ reason: 'it was idle', mayEnd, jobsGraceMs: working_seconds * 1000 });
    const { live } = this;
    if (live && this.users === 0 && !live.rest && !live.runner.isOutdated)
      await this.save(live, []).catch(() => {});
    this.idleTimer?.refresh();
  }

  /** Saves the sandbox and ends it, if all its sessions can do without. One that cannot be saved is never ended, since it has the only copy. */
  reap({ reason, mayEnd = isWithoutWork, jobsGraceMs = 0 }: ReapOptions): Promise<void> {
    return this.steps
      .run(async () => {
        this.reaping = true;
        const { live } = this;
        if (!live) return;
        for (const session of await holdersOf(this.parts.database.read, this.handId))
          if (!(await mayEnd(session))) return;
        const jobs = await live.runner.jobs();
        if (jobs.length === 0 || performance.now() - this.lastUsed >= jobsGraceMs)
          await this.saveAndEnd(live, reason, jobs);
      })
      .catch((error: unknown) => {
        this.parts.logger.warn({ hand: this.handId, err: error }, 'could not reap a sandbox');
        if (this.live && ++this.failedReaps >= REAP_ATTEMPTS) this.capacity.setAside(this.handId);
      })
      .finally(() => {
        this.reaping = false;
      });
  }

  private async saveAndEnd(live: LiveSandbox, reason: string, jobs: string[]): Promise<void> {
    if (live.runner.isOutdated) await stopJobs(live.runner);
    const { checkpointId } = await this.save(live, [], true);
    const hadJobs = live.runner.isOutdated ? undefined : jobs.length > 0;
    const keep = await this.filesToKeep(live).catch(() => undefined);
    await this.discard(live.sandbox, { reason, jobs, checkpointId, hadJobs, keep }, live.hand.generation);
  }

  /** Only if nothing can have written since the last checkpoint, so that they are just what a restore would give. */
  private async filesToKeep(live: LiveSandbox): Promise<FilesToKeep | undefined> {
    const { provider, checkpoints, config } = this.parts;
    if (!provider.kept || config.kept_mb === 0 || live.runner.isOutdated) return undefined;
    const [latest, handover] = await Promise.all([checkpoints.latest(this.handId), live.runner.handover()]);
    if (!latest?.root || handover.length === 0 || live.rest?.calls !== live.calls) return undefined;
    return { handId: this.handId, root: latest.root, handover };
  }

  /** Ends the sandbox, saving nothing. */
  destroy(): Promise<void> {
    return this.steps.run(
      async () => this.live && this.discard(this.live.sandbox, { reason: 'its hand was deleted' }),
    );
  }

  /** Leaves the sandbox running, for the next server. */
  detach(): void {
    this.detached = true;
    clearTimeout(this.idleTimer);
    this.live?.runner.close('the server is shutting down');
  }

  private async reconnect(): Promise<LiveSandbox | undefined> {
    if (this.live?.runner.alive) return this.live;
    if (this.live) await this.discard(this.live.sandbox, { reason: await this.live.runner.closed });
    const hand = await readHand(this.parts.database.read, this.handId);
    if (hand.sandboxId === null) return undefined;
    const sandbox = this.parts.provider.sandbox(hand.sandboxId);
    const network = await this.parts.network.of(hand);
    const runner = await connectRunner(sandbox, hand.recipe, network, this.parts.config);
    if (!runner)
      return this.discard(sandbox, { reason: 'it stopped while its server was away' }).then(() => undefined);
    this.capacity.occupy(hand);
    return this.adopt({ hand, sandbox, runner, network, mounted: new SandboxMounts(sandbox) });
  }

  private requireAttached(): void {
    if (this.detached) throw new Error('The server is shutting down.');
  }

  private adopt(found: ConnectedSandbox): LiveSandbox {
    const stores = this.parts.storesOf?.(found.hand) ?? storesIn(this.parts.database, found.hand);
    const live = {
      ...found,
      calls: 0,
      memory: new MemorySync(stores, found.hand, found.runner),
    };
    if (this.detached) live.runner.close('the server is shutting down');
    this.live = live;
    this.failedReaps = 0;
    this.idleTimer = setTimeout(() => this.expire(), this.parts.config.idle_seconds * 1000);
    this.touch();
    live.runner.closed
      .then(async (reason) => {
        if (this.detached || this.live !== live) return;
        this.parts.metrics.recovered('sandbox');
        await this.steps.run(async () => this.live === live && this.discard(live.sandbox, { reason }));
      })
      .catch((error: unknown) =>
        this.parts.logger.error({ hand: this.handId, err: error }, 'could not end a sandbox'),
      );
    return live;
  }

  /** The sandbox goes first: it may be what filled the disk, and a row that names a dead one misleads nobody. */
  private async discard(
    sandbox: Sandbox,
    { jobs = [], keep, ...ending }: SandboxEnding & { jobs?: string[]; keep?: FilesToKeep },
    savedGeneration?: number,
  ): Promise<void> {
    const { database, holders, logger } = this.parts;
    const reason = withJobsNamed(ending.reason, jobs);
    this.requireAttached();
    const runner = this.live?.runner;
    [this.live, this.discarding] = [undefined, true];
    clearTimeout(this.idleTimer);
    this.idleTimer = undefined;
    runner?.close(reason);
    try {
      await sandbox.destroy(keep).finally(() => this.capacity.release(this.handId));
      // The names of its processes are the session's content.
      logger.info({ hand: this.handId, sandbox: sandbox.id, reason: ending.reason }, 'sandbox ended');
      if (await forgetSandbox(database, sandbox.id, reason, savedGeneration))
        await holders
          ?.tell(this.handId, { ...ending, reason })
          .catch((error: unknown) =>
            logger.warn({ hand: this.handId, err: error }, "could not log a sandbox's end"),
          );
    } finally {
      this.discarding = false;
      this.onEnded();
    }
  }
}

/** Asks nothing of a sandbox whose files are known to be those that it had at the last look. */
async function lookForProjects(live: LiveSandbox, signal: AbortSignal): Promise<void> {
  const asOf = restingState(live);
  if (asOf !== undefined && asOf === live.projects?.asOf) return;
  const found = await readProjects(live.runner, live.hand.recipe.resources, live.projects, signal);
  live.projects = { ...found, asOf: asOf === restingState(live) ? asOf : undefined };
}

/** Names the files that a sandbox has, if nothing can have written since its last checkpoint. */
function restingState({ rest, calls, mounted }: LiveSandbox): string | undefined {
  return rest?.calls === calls ? `${rest.stored.checkpointId} ${mounted.revision}` : undefined;
}

async function isWithoutWork(session: HolderStatus): Promise<boolean> {
  return !hasWork(session);
}

function withJobsNamed(reason: string, jobs: string[]): string {
  const names = [...new Set(jobs)]
    .slice(0, NAMED_JOBS)
    .map((name) => name.slice(0, 16).toWellFormed().replace(/\p{C}/gu, '?'));
  return jobs.length > 0 ? `${reason}, though it was still running ${names.join(', ')}` : reason;
}
