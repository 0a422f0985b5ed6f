import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { cpuMillis } from '../support/measure.js';
import { Tally } from './tally.js';

/** The sessions of one side. They work only during `advance`, so that the two sides can take turns. */
export class Side {
  readonly tallies: Tally[];
  seconds = 0;
  /** Of every process, in milliseconds. */
  cpu = 0;
  private finished: Promise<unknown> | undefined;

  constructor(
    private readonly name: 'cuttle' | 'floor',
    private readonly model: ChildProcess,
    count: number,
    private readonly session: (tally: Tally, index: number) => Promise<void>,
  ) {
    this.tallies = Array.from({ length: count }, () => new Tally());
  }

  /** Until every session has ended, or has taken `steps` and waits for the model. Gives the inputs of such a request. */
  async advance(steps: number): Promise<object | undefined> {
    const [start, cpu] = [performance.now(), cpuMillis(process.pid)];
    for (const tally of this.tallies) tally.goOn();
    this.model.send({ side: this.name, steps, sessions: this.tallies.length });
    this.finished ??= Promise.all(this.tallies.map(this.session)).then(() => []);
    const [inputs] = await Promise.race([once(this.model, 'message'), this.finished]);
    this.seconds += (performance.now() - start) / 1000;
    this.cpu += cpuMillis(process.pid) - cpu;
    return inputs;
  }
}
