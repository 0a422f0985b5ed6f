import type { HandCall, HandResult } from '../../src/hands/hand.js';
import { canWrite } from '../../src/hands/sandbox/tools.js';
import { INTERRUPTED } from '../../src/runner/protocol.js';
import { failure, toolResult } from '../../src/wire/tool-result.js';
import { gate, text } from '../support/conversation.js';
import { ticks } from './clock.js';
import type { CallRun } from './history.js';
import type { CallStep } from './scenario.js';

export const UNKNOWN_OUTCOME = 'The outcome of this call is unknown.';
export const LOST: HandResult = { ...failure(UNKNOWN_OUTCOME), fault: 'The sandbox was lost.' };

/** A sandbox in memory, with the runner's rules: an id runs once, a result waits until it is logged, and an older epoch is refused. */
export class Sandbox {
  alive = true;
  epoch = 0;
  readonly journal = new Map<string, { threadId: string; result: Promise<HandResult>; cancel(): void }>();
  /** What the last call has in store for it. */
  doom: CallStep['death'];
  private readonly death = gate();

  /** The files are the ids of the calls that changed them. `begin` notes a run, and says how it will go. */
  constructor(
    readonly generation: number,
    readonly files: string[],
    private readonly begin: (run: Omit<CallRun, 'logLength'>) => { run: CallRun; step: CallStep },
  ) {}

  execute(name: string, label: string, call: HandCall) {
    return this.admit(call, () => {
      if (!this.journal.has(call.id)) this.journal.set(call.id, this.start(name, label, call));
      return this.journal.get(call.id).result;
    });
  }

  cancel(call: HandCall) {
    return this.admit(call, () => {
      // A cancel can overtake its call, which then must not start.
      const entry = this.journal.get(call.id) ?? {
        threadId: call.threadId,
        result: Promise.resolve(failure(INTERRUPTED)),
        cancel() {},
      };
      this.journal.set(call.id, entry);
      entry.cancel();
      return entry.result;
    });
  }

  die() {
    this.alive = false;
    this.death.open();
  }

  private async admit(
    { epoch, threadId, open }: HandCall,
    answer: () => Promise<HandResult>,
  ): Promise<HandResult> {
    if (!this.alive) return LOST;
    if (epoch < this.epoch) return failure('The sandbox has heard from a newer harness.');
    this.epoch = epoch;
    for (const [id, entry] of this.journal)
      if (entry.threadId === threadId && !open.includes(id)) this.journal.delete(id);
    return answer();
  }

  private start(name: string, label: string, { id, threadId, epoch }: HandCall) {
    const writes = canWrite(name);
    const { run, step } = this.begin({
      id,
      label,
      threadId,
      writes,
      epoch,
      found: [...this.files],
      sandbox: this,
    });
    if (writes) this.files.push(id);
    this.doom = step.death;

    const cancelled = gate();
    const result = Promise.race([
      ticks(step.ticks + (step.lingers ?? 0)).then(() => toolResult(text(`Ran ${label}.`), false)),
      cancelled.opened.then(() => ticks(step.lingers ?? 0)).then(() => failure(INTERRUPTED)),
      this.death.opened,
    ]).then((outcome) => {
      if (step.death === 'during the call') this.die();
      if (!this.alive) return LOST;
      run.output = outcome.text;
      return outcome;
    });
    return { threadId, result, cancel: cancelled.open };
  }
}
