import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Feed } from '../../session/log/feed.js';
import { ifFound } from '../../wire/errors.js';
import type { Eval } from '../../wire/evals.js';
import type { LiveStream } from '../sessions/conversations.js';
import type { Evals } from './evals.js';

/** Changes that come closer together than this are sent as one. */
const PAUSE_MS = 200;

/** Streams of an eval as it stands: at once, and after each change, until it has ended or is deleted. */
export class EvalProgress {
  constructor(
    private readonly feed: Feed,
    private readonly evals: Evals,
  ) {}

  async open(workspaceId: string, id: string): Promise<LiveStream<Eval>> {
    await this.evals.find(workspaceId, id);
    const stopped = new AbortController();
    const batches = this.follow(workspaceId, id, stopped.signal);
    return { startsAfter: id, batches, congested: () => {}, stop: () => stopped.abort() };
  }

  private async *follow(workspaceId: string, id: string, signal: AbortSignal): AsyncGenerator<Eval[]> {
    const bell = new EventEmitter();
    const unsubscribe = this.feed.subscribe(id, () => bell.emit('ring'));
    try {
      while (!signal.aborted) {
        const changed = once(bell, 'ring', { signal }).catch(() => {});
        const current = await ifFound(this.evals.get(workspaceId, id));
        if (current) yield [current];
        if (current?.status !== 'running') return;
        await Promise.all([changed, sleep(PAUSE_MS)]);
      }
    } finally {
      unsubscribe();
    }
  }
}
