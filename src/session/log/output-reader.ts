import type { OutputTail } from '../../runner/output-tail.js';
import type { CallOutput } from '../../wire/call-output.js';
import { callIdOf, isResult, type LoggedEvent } from '../events.js';
import type { SessionState } from '../state/state.js';

export interface WatchedCall {
  id: string;
  sessionId: string;
  threadId: string;
}

export interface OutputSource {
  /** Keeps `tail` up to date, and tells the listener of each change, until `stop` is called. */
  watch(call: WatchedCall, listener: () => void): { tail: OutputTail; stop(): void };
}

type Place = ReturnType<OutputSource['watch']> & { threadId: string; offset: number };

/** One reader's place in the output of each of a session's running calls. Nothing is queued for a reader that is slow. */
export class OutputReader {
  private readonly places = new Map<string, Place>();

  constructor(
    private readonly source: OutputSource,
    private readonly sessionId: string,
    private readonly onOutput: () => void,
  ) {}

  beginAt({ threads }: SessionState): void {
    for (const [threadId, { calls }] of Object.entries(threads))
      for (const { id, generation } of calls) if (generation !== undefined) this.watch(id, threadId);
  }

  /** Takes each event that the reader is given. */
  follow(event: LoggedEvent): void {
    if (event.type === 'call.started') this.watch(event.call_id, event.thread_id);
    else if (isResult(event)) this.forget(callIdOf(event));
  }

  takeUnread(): CallOutput[] {
    const unread: CallOutput[] = [];
    for (const [call_id, place] of this.places) {
      if (place.tail.end <= place.offset) continue;
      const piece = place.tail.since(place.offset);
      const skipped = piece.offset - place.offset || undefined;
      unread.push({ type: 'call.output', call_id, thread_id: place.threadId, ...piece, skipped });
      place.offset = place.tail.end;
    }
    return unread;
  }

  stop(): void {
    for (const id of this.places.keys()) this.forget(id);
  }

  private watch(id: string, threadId: string): void {
    if (this.places.has(id)) return;
    const watch = this.source.watch({ id, sessionId: this.sessionId, threadId }, this.onOutput);
    this.places.set(id, { ...watch, threadId, offset: 0 });
  }

  private forget(id: string): void {
    this.places.get(id)?.stop();
    this.places.delete(id);
  }
}
