import { setTimeout as sleep } from 'node:timers/promises';
import { toolUses } from '../../model/model.js';
import { type CallEvent, isCall } from '../../session/events.js';
import { detachCall, detachedKey } from '../../session/rules/tasks.js';
import { awaitsClient, type OpenCall } from '../../session/state/open-calls.js';
import { isTaskCall, pressingNewsOf } from '../../session/state/tasks.js';
import { type ToolResult, toolResult } from '../../wire/tool-result.js';
import { type Runners, runCall } from '../effects/tool-effects.js';
import type { Run } from '../run.js';
import type { Toolbox } from '../toolbox.js';

/** A call that the server runs gets this long to finish once a message waits. Most do, and the model then has their results. */
const GRACE_MS = 1000;

/** A run's calls, with async tools. They are run beside the harness, which can therefore stop waiting for one. */
export class AsyncCalls {
  /** These are by the ids of open calls. A summary may take a call's event out of the recent ones. */
  private readonly events = new Map<string, CallEvent>();
  private readonly wanted = new Set<string>();
  private readonly running = new Set<string>();
  private readonly cancelled = new Set<string>();

  constructor(
    private readonly run: Run,
    private readonly toolbox: Toolbox,
    private readonly runners: Runners,
  ) {}

  /** Call it before the first `look`. */
  async load(): Promise<void> {
    const { claim, thread } = this.run;
    for (const { id } of thread.calls) {
      const event = this.eventOf(id) ?? (await claim.find(id));
      if (event && isCall(event)) this.events.set(id, event);
    }
  }

  /** Runs each call that may run and is not running, and cancels those that have been stopped. */
  look(): void {
    const { run, runners, running, cancelled } = this;
    const { calls } = run.thread;
    const ids = new Set(calls.map(({ id }) => id));
    for (const known of [this.events, this.wanted, cancelled])
      for (const id of known.keys()) if (!ids.has(id)) known.delete(id);
    for (const id of running) if (!ids.has(id)) runners.proxy.cancel(id);

    // One that a crash left running keeps its place at the head of its hand's queue.
    for (const call of calls.toSorted((a, b) => Number(hasStarted(b)) - Number(hasStarted(a)))) {
      const { id } = call;
      const event = this.eventOf(id);
      const isDue = isTaskCall(call) || hasStarted(call) || this.wanted.has(id);
      if (!event || !isDue || awaitsClient(call)) continue;
      if (!running.has(id)) {
        running.add(id);
        run.beside(() => runCall(run, this.toolbox, runners, event, call).finally(() => running.delete(id)));
      }
      if (call.isStopped && !cancelled.has(id)) {
        cancelled.add(id);
        run.beside(async () => runners.hands.named(call.hand)?.cancel(call));
      }
    }
  }

  /** A call's result; or, if the model has something else to attend to first, a note that the call has become a task. */
  async resultOf(call: CallEvent): Promise<ToolResult> {
    const { run } = this;
    this.wanted.add(call.id);
    this.look();
    const mayDetach = this.isModels(call);
    let [isInGrace, isOverdue] = [false, false];
    const endGrace = (): void => {
      isOverdue = true;
      run.claim.emit('change');
    };
    for (;;) {
      const detached = run.logged(detachedKey(call.id));
      if (detached?.type === 'call.detached') return toolResult(detached.content, false);
      const open = run.thread.calls.find(({ id }) => id === call.id);
      if (!open) return run.resultOf(call.id);
      if (
        mayDetach &&
        (awaitsClient(open) ? run.hasPrompt || pressingNewsOf(run.thread).length > 0 : isOverdue)
      ) {
        await run.stage((thread) => detachCall(thread, open));
        continue;
      }
      if (run.hasPrompt && !isInGrace) {
        isInGrace = true;
        sleep(GRACE_MS, undefined, { signal: run.signal }).then(endGrace, () => {});
      }
      await run.awaitClient();
    }
  }

  /** A harness that makes a call of its own needs the real result. */
  private isModels({ key }: CallEvent): boolean {
    const { claim, threadId } = this.run;
    const latest = claim.eventsOf(threadId).findLast((event) => event.type === 'model.response');
    return latest !== undefined && toolUses(latest.response).some(({ id }) => id === key);
  }

  private eventOf(id: string): CallEvent | undefined {
    const { claim, threadId } = this.run;
    const event = this.events.get(id) ?? claim.eventsOf(threadId).findLast((each) => each.id === id);
    if (!event || !isCall(event)) return undefined;
    this.events.set(id, event);
    return event;
  }
}

function hasStarted({ generation }: OpenCall): boolean {
  return generation !== undefined;
}
