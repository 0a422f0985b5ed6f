// The output of the running commands that someone is watching. It is asked for piece by piece, so one that nobody
// watches sends nothing, and it is the server that sets the pace.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Hand } from '../../hands/hand.js';
import { OutputTail } from '../../runner/output-tail.js';
import { isCommand } from '../../runtime/effects/call-records.js';
import type { HeldHand } from '../../session/held-hand.js';
import type { SessionLog } from '../../session/log/log.js';
import type { OutputSource, WatchedCall } from '../../session/log/output-reader.js';
import type { Bearer } from '../../session/session.js';
import { handsOf } from '../../session/state/thread-agents.js';
import { AS_SYSTEM } from '../../store/caller.js';

/** Before each piece. Most calls are over before the first is asked for. */
const PAUSE_MS = 20;
const CHARACTERS_A_MS = 100;
const RETRY_MS = 500;

interface Parts {
  log: SessionLog;
  handOf(hand: HeldHand, bearer: Bearer): Pick<Hand, 'output'>;
}

interface Watch {
  tail: OutputTail;
  listeners: Set<() => void>;
  unwatched: AbortController;
}

/** All of this node's readers of a call share one request to its hand. */
export class CallOutputs implements OutputSource {
  private readonly watches = new Map<string, Watch>();

  constructor(private readonly parts: Parts) {}

  watch(call: WatchedCall, listener: () => void): { tail: OutputTail; stop(): void } {
    const key = `${call.sessionId} ${call.id}`;
    const watch = this.watches.get(key) ?? this.begin(call);
    this.watches.set(key, watch);
    watch.listeners.add(listener);
    const stop = (): void => {
      if (!watch.listeners.delete(listener) || watch.listeners.size > 0) return;
      this.watches.delete(key);
      watch.unwatched.abort(null);
    };
    return { tail: watch.tail, stop };
  }

  private begin(call: WatchedCall): Watch {
    const watch: Watch = { tail: new OutputTail(), listeners: new Set(), unwatched: new AbortController() };
    const { signal } = watch.unwatched;
    // A read fails when the store is away, or when another harness has taken the session over.
    const readAfter = (ms: number): unknown =>
      setTimeout(() => signal.aborted || this.read(call, watch).catch(() => readAfter(RETRY_MS)), ms).unref();
    readAfter(PAUSE_MS);
    return watch;
  }

  private async read(call: WatchedCall, { tail, listeners, unwatched: { signal } }: Watch): Promise<void> {
    const { id, sessionId, threadId } = call;
    const head = await this.parts.log.getHead(sessionId, AS_SYSTEM);
    const open = head.state.threads[threadId]?.calls.find((each) => each.id === id);
    if (open?.generation === undefined || !isCommand(open)) return;
    const held = handsOf(head, threadId).find(({ name }) => name === open.hand);
    const hand = held && this.parts.handOf(held, { id: sessionId, epoch: head.epoch, threadId });
    for (;;) {
      const piece = await hand?.output?.({ ...call, generation: open.generation, offset: tail.end }, signal);
      if (!piece) return;
      tail.add(piece);
      for (const listener of listeners) listener();
      await sleep(Math.max(PAUSE_MS, piece.text.length / CHARACTERS_A_MS), undefined, { signal });
    }
  }
}
