import type { Hand } from '../../src/hands/hand.js';
import type { RuntimeParts } from '../../src/runtime/turn.js';
import type { SimulatedHand } from './hand.js';
import type { Life } from './life.js';

/** Graders' copies of a hand, with the real rules: a new one ends the last, and one that has ended cannot be used. */
export class Copies {
  held: { id: string; hand: SimulatedHand } | undefined;

  constructor(private readonly original: SimulatedHand) {}

  connect(life: Life): RuntimeParts['copies'] {
    return {
      make: async (_, [{ id }]) => {
        await life.pass('a hand is about to be copied');
        if (this.held?.id === id) return;
        this.end();
        this.held = { id, hand: this.original.copy() };
      },
      discard: async (_, [{ id }]) => {
        await life.pass('a copy is about to be discarded');
        if (this.held?.id === id) this.end();
      },
    };
  }

  handOf(id: string, life: Life): Hand {
    if (this.held?.id !== id) throw new Error('That copy has ended.');
    return this.held.hand.connect(life);
  }

  private end() {
    this.held?.hand.sandbox?.die();
    this.held = undefined;
  }
}
