import type { Hand } from '../hands/hand.js';
import type { CallEvent } from '../session/events.js';
import type { HeldHand } from '../session/held-hand.js';
import { closeCall } from '../session/rules/turns.js';
import { useOf } from '../session/state/hand-use.js';
import type { OpenCall } from '../session/state/open-calls.js';
import { quote } from '../wire/errors.js';
import { failure, type ToolResult } from '../wire/tool-result.js';
import { HandCalls } from './effects/hand-calls.js';
import type { Run } from './run.js';

/** A run's calls on all its hands. Each hand keeps its own order, and waits for no other. */
export class HeldHands {
  private readonly inUse = new Map<string, HandCalls>();

  constructor(
    private readonly run: Run,
    private readonly handOf: (hand: HeldHand) => Hand,
  ) {
    // A crash may have left a call running, or have come between a result and its checkpoint.
    const { thread } = run;
    for (const hand of this.held) {
      const isStarted = thread.calls.some((call) => call.hand === hand.name && call.generation !== undefined);
      const { unsaved, hasJobs } = useOf(thread, hand.name);
      if (isStarted || unsaved.length > 0 || hasJobs) this.callsOn(hand);
    }
  }

  private get held(): HeldHand[] {
    return this.run.hands;
  }

  execute(event: CallEvent, call: OpenCall): Promise<void> {
    const hand = this.held.find(({ name }) => name === call.hand);
    if (hand) return this.callsOn(hand).execute(event, call);
    const result = noSuchHand(
      call.hand ?? '',
      this.held.map(({ name }) => name),
    );
    return this.run.stage((thread) => closeCall(thread, call, result));
  }

  async settle(): Promise<void> {
    // The start of a call may still be on its way to the disk.
    if (this.run.thread.calls.length > 0) await this.run.claim.refresh();
    await Promise.all([...this.inUse.values()].map((calls) => calls.settle()));
  }

  idle(): void {
    for (const hand of this.held) this.handOf(hand).idle();
  }

  private callsOn(hand: HeldHand): HandCalls {
    const calls = this.inUse.get(hand.id) ?? new HandCalls(this.run, hand, this.handOf(hand));
    this.inUse.set(hand.id, calls);
    return calls;
  }
}

export function noSuchHand(name: string, others: string[]): ToolResult {
  return failure(`There is no hand named ${quote(name)}. There are: ${others.join(', ')}.`);
}
