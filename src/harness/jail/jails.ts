import { Jail, type JailPlan } from './jail.js';

/** The way to start a jail. A server has one, and hands it to each harness that is a process. */
export class Jails {
  private readonly live = new Set<Jail>();

  start(plan: JailPlan): Jail {
    const jail = new Jail(plan);
    this.live.add(jail);
    void jail.closed.then(() => this.live.delete(jail));
    return jail;
  }

  async close(): Promise<void> {
    await Promise.all([...this.live].map((jail) => jail.end()));
  }
}
