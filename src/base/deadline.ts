import { addAbortListener, once } from 'node:events';

export class DeadlineError extends Error {}

/**
 * Runs `work` with a signal that follows `stop`, and that also aborts after `seconds`. Fails with whichever came.
 * `AbortSignal.any` would not do: on Node 20 it lets a timeout signal be collected, which then never fires.
 */
export async function withDeadline<Result>(
  seconds: number,
  stop: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  stop.throwIfAborted();
  const controller = new AbortController();
  const follow = (): void => controller.abort(stop.reason);
  stop.addEventListener('abort', follow);
  const timer = setTimeout(
    () => controller.abort(new DeadlineError(`It took over ${seconds} s.`)),
    seconds * 1000,
  );
  try {
    return await work(controller.signal);
  } catch (error) {
    controller.signal.throwIfAborted();
    throw error;
  } finally {
    clearTimeout(timer);
    stop.removeEventListener('abort', follow);
  }
}

/** Runs `work` with a signal that follows all of these. */
export async function anyOf<Result>(
  signals: AbortSignal[],
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const controller = new AbortController();
  for (const signal of signals) signal.throwIfAborted();
  const listeners = signals.map((signal) => addAbortListener(signal, () => controller.abort(signal.reason)));
  try {
    return await work(controller.signal);
  } finally {
    for (const listener of listeners) listener[Symbol.dispose]();
  }
}

/** Runs `work` with a signal that follows `stop`, and that also aborts if the work fails, to end whatever it had started. */
export function withSignal<Result>(
  stop: AbortSignal,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const failed = new AbortController();
  return anyOf([stop, failed.signal], (signal) =>
    work(signal).catch((error: unknown) => {
      failed.abort(error);
      throw error;
    }),
  );
}

/** Waits for all of this work, or until the deadline. */
export async function settledBy(deadline: AbortSignal, work: Iterable<Promise<unknown>>): Promise<void> {
  if (!deadline.aborted) await Promise.race([Promise.allSettled(work), once(deadline, 'abort')]);
}
