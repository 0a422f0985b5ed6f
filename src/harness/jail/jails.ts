import type { Amounts } from '../../confinement/cgroups.js';
import { Jail, type JailPlan } from './jail.js';
import { JailLimiter } from './limits.js';
import { mountsFor, type ServerFiles } from './mounts.js';

/** The way to start a jail. A server has one, and hands it to each harness that is a process. */
export class Jails {
  /** Each with the moment at which nothing is left of it. */
  private readonly live = new Map<Jail, Promise<unknown>>();
  private readonly limiter: JailLimiter;

  constructor(
    limits: Amounts,
    private readonly serverFiles: ServerFiles,
  ) {
    this.limiter = new JailLimiter(limits);
  }

  start(plan: JailPlan): Jail {
    if (process.platform !== 'linux') throw new Error('This harness runs on Linux only.');
    const mounts = mountsFor(plan, this.serverFiles);
    const limits = this.limiter.forOneJail();
    const jail = new Jail(plan, mounts, limits);
    this.live.set(
      jail,
      jail.closed.then(() => limits.release()).then(() => this.live.delete(jail)),
    );
    return jail;
  }

  async close(): Promise<void> {
    await Promise.all([...this.live].flatMap(([jail, gone]) => [jail.end(), gone]));
  }
}
