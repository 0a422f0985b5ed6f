import { EventEmitter, once } from 'node:events';
import type { Execution } from '../hand.js';
import type { LinkToWorker, WorkerMethods, WorkerResult, WorkerSandbox } from './protocol.js';
import type { WorkerRef } from './worker-rows.js';

/** Each is logged, so a worker may not report them without end. */
const MAX_STEPS_OF_A_CALL = 100;

/** What a worker can say of a call before its result. */
interface CallListener extends Pick<Execution, 'preparing'> {
  starting(sandbox: WorkerSandbox): Promise<void>;
}

/** A worker, for as long as one link to it lasts. */
export class WorkerConnection {
  private readonly unstarted = new Map<number, CallListener & { steps: number }>();
  private requests = 0;

  /** `hands` are those that it may have files of. */
  constructor(
    readonly worker: WorkerRef & { isMcp: boolean; takesOwnFields?: boolean; mountsMemory?: boolean },
    readonly link: LinkToWorker,
    readonly hands: Set<string>,
  ) {
    link.handle('preparing', ({ request, step }) => {
      const listener = this.unstarted.get(request);
      if (listener && ++listener.steps <= MAX_STEPS_OF_A_CALL) listener.preparing?.(step);
      return {};
    });
    link.handle('starting', async ({ request, sandbox }) => {
      const listener = this.unstarted.get(request);
      if (!listener) throw new Error('No such call is waiting to start.');
      this.unstarted.delete(request);
      await listener.starting(sandbox);
      return {};
    });
  }

  /** The worker can have `starting` called only once, and only for a call that has not started. */
  execute(
    params: Omit<WorkerMethods['execute']['params'], 'request'>,
    listener: CallListener,
  ): Promise<WorkerResult> {
    const request = ++this.requests;
    this.hands.add(params.handId);
    if (params.call.generation === undefined) this.unstarted.set(request, { ...listener, steps: 0 });
    return this.link.ask('execute', { ...params, request }).finally(() => this.unstarted.delete(request));
  }

  /** If this is lost, the worker learns of it when it next joins. */
  erase(handId: string): void {
    if (this.hands.delete(handId)) this.link.ask('erase', { handId }).catch(() => {});
  }
}

/** The workers that are connected to this node. */
export class WorkerConnections {
  private readonly connections = new Set<WorkerConnection>();
  private readonly changes = new EventEmitter().setMaxListeners(0);

  get all(): WorkerConnection[] {
    return [...this.connections].filter(({ link }) => link.isOpen);
  }

  of(environmentId: string): WorkerConnection[] {
    return this.all.filter(({ worker }) => worker.environmentId === environmentId);
  }

  find(environmentId: string, workerId: string): WorkerConnection | undefined {
    return this.of(environmentId).find(({ worker }) => worker.id === workerId);
  }

  /** For a hand that no worker has: one that is getting it ready, or else the one with the fewest, of those that can do what it needs. */
  choose(environmentId: string, handId: string, hasMemory = false): WorkerConnection | undefined {
    const all = this.of(environmentId);
    const able = all.filter(({ worker }) => !hasMemory || worker.mountsMemory);
    const candidates = (able.length > 0 ? able : all).sort((a, b) => a.hands.size - b.hands.size);
    return candidates.find(({ hands }) => hands.has(handId)) ?? candidates[0];
  }

  add(connection: WorkerConnection): void {
    this.connections.add(connection);
    void connection.link.closed.then(() => {
      this.connections.delete(connection);
      this.announce(connection.worker.environmentId);
    });
    this.announce(connection.worker.environmentId);
  }

  announce(environmentId: string): void {
    this.changes.emit(environmentId);
  }

  /** Looks now, and again at each change among the environment's workers, until it finds something. */
  async until<Found>(
    environmentId: string,
    signal: AbortSignal,
    look: () => Promise<Found | undefined>,
  ): Promise<Found> {
    for (;;) {
      let changed = false;
      const note = (): void => {
        changed = true;
      };
      this.changes.on(environmentId, note);
      try {
        const found = await look();
        if (found !== undefined) return found;
        if (!changed) await once(this.changes, environmentId, { signal });
      } finally {
        this.changes.off(environmentId, note);
      }
    }
  }
}
