import type { Jail } from './jail.js';

const KEPT_MS = 10 * 60_000;

/**
 * One process of a harness that has started and knows of no session, so that a turn need not wait for its start.
 * Each serves one run only. A harness that is not in use keeps none.
 */
export class KeptReady<Started extends { jail: Jail }> {
  private spare: { started: Started; timer: NodeJS.Timeout } | undefined;
  private isClosed = false;

  constructor(private readonly start: () => Started) {}

  take(): Started {
    const started = this.release();
    // A jail closes some time after its process has ended.
    return started?.jail.isRunning ? started : this.start();
  }

  /** A start takes the processor for a while, so this is best called once the model has been asked. */
  refill(): void {
    if (this.spare || this.isClosed) return;
    const started = this.start();
    this.spare = { started, timer: setTimeout(() => this.drop(), KEPT_MS).unref() };
    void started.jail.closed.then(() => this.spare?.started === started && this.release());
  }

  /** For the harness's own `close`. No process is kept after it. */
  close(): Promise<void> {
    this.isClosed = true;
    return this.drop();
  }

  private async drop(): Promise<void> {
    await this.release()?.jail.end();
  }

  private release(): Started | undefined {
    const { spare } = this;
    this.spare = undefined;
    clearTimeout(spare?.timer);
    return spare?.started;
  }
}
