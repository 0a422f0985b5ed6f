import { pauseJobs } from './jobs.js';

/** A server that stops reading a scan must not leave a sandbox's processes stopped. */
const MAX_STALL_MS = 60_000;

/** `extend` throws if the pause has run out, and with it whatever was read since may be torn. */
export interface Pause {
  extend(): void;
  end(): void;
}

/** All that can change a file takes its turn here: each `write` and `edit`, the start of each command, and a checkpoint's pause. */
export class WriteGate {
  /** How many turns have been asked for. If that has not changed, no call has begun to write. */
  turns = 0;
  private waiting = 0;
  private last: Promise<unknown> = Promise.resolve();

  get isIdle(): boolean {
    return this.waiting === 0;
  }

  inTurn<Result>(work: () => Result | Promise<Result>): Promise<Result> {
    this.turns += 1;
    this.waiting += 1;
    const result = this.last.then(work).finally(() => this.waiting--);
    this.last = result.catch(() => {});
    return result;
  }

  /** Resolves once nothing can write. That holds until `end`. */
  pause(): Promise<Pause> {
    return new Promise((paused, failed) => {
      this.inTurn(async () => {
        const resume = await pauseJobs();
        await new Promise<void>((ended) => paused(pauseUntil(ended)));
        resume();
      }).catch(failed);
    });
  }
}

function pauseUntil(ended: () => void): Pause {
  let isOver = false;
  const end = (): void => {
    isOver = true;
    clearTimeout(stall);
    ended();
  };
  const stall = setTimeout(end, MAX_STALL_MS);
  return {
    end,
    extend() {
      if (isOver) throw new Error('The pause ran out.');
      stall.refresh();
    },
  };
}
