// What a thread has done on each of its hands. Part of the fold.

import { callIdOf, isResult, type LoggedEvent } from '../events.js';
import type { OpenCall } from './open-calls.js';

export interface HandUse {
  /** The generation of the sandbox that its last call ran in, and the calls there that no checkpoint covers yet. */
  generation: number | null;
  unsaved: { id: string; name: string }[];
  /** To go with the result of its next call. */
  advice: string | null;
  /** Whether processes were running at its last checkpoint. */
  hasJobs?: boolean;
}

type Uses = Record<string, HandUse>;

interface Thread {
  hands: Uses;
  calls: OpenCall[];
}

const UNUSED: HandUse = { generation: null, unsaved: [], advice: null };

export function useOf({ hands }: Thread, hand: string): HandUse {
  return (Object.hasOwn(hands, hand) && hands[hand]) || UNUSED;
}

export function unsavedCalls({ hands }: Thread): string[] {
  return Object.values(hands).flatMap(({ unsaved }) => unsaved.map(({ id }) => id));
}

/** The thread's uses after an event, if that changes them. */
export function usesAfter(thread: Thread, event: LoggedEvent): Uses | undefined {
  const amend = (hand: string, change: (use: HandUse) => Partial<HandUse>): Uses => {
    const use = useOf(thread, hand);
    return { ...thread.hands, [hand]: { ...use, ...change(use) } };
  };
  if (event.type === 'hand.advice') return amend(event.hand, () => ({ advice: event.text ?? null }));
  if (event.type === 'hand.checkpoint') {
    return amend(event.hand, ({ unsaved }) => ({
      unsaved: unsaved.filter(({ id }) => !event.calls.includes(id)),
      advice: null,
      hasJobs: event.jobs,
    }));
  }
  if (event.type === 'call.started') {
    const { call_id, generation } = event;
    const hand = thread.calls.find(({ id }) => id === call_id)?.hand;
    if (hand === undefined) return undefined;
    return amend(hand, (use) => ({
      ...UNUSED,
      ...(generation === use.generation && use),
      generation,
      advice: null,
    }));
  }
  const closed = isResult(event) ? thread.calls.find(({ id }) => id === callIdOf(event)) : undefined;
  if (closed?.hand === undefined || !(closed.writes || closed.runsOn === 'worker')) return undefined;
  const { id, name, writes } = closed;
  return amend(closed.hand, ({ unsaved }) => ({ unsaved: writes ? [...unsaved, { id, name }] : unsaved }));
}
