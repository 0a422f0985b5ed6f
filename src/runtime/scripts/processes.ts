// Runs each step of a script in a process that no other script is using, and that can be killed.

import { type ChildProcess, fork } from 'node:child_process';
import { createRequire } from 'node:module';
import { Mutex } from '../../base/mutex.js';
import type { Order } from './process-main.js';
import {
  type Answer,
  type CheckSchema,
  type OpenScript,
  SCRIPT_LIMITS,
  type SchemaVerdict,
  type Script,
  type ScriptLimits,
  type Step,
} from './script.js';

const require = createRequire(import.meta.url);

/** A process that is between steps is only a cache: a script that has lost its own is replayed in another. */
const MAX_RESTING = 16;
const REST_MS = 30_000;

class ProcessEnded extends Error {
  constructor() {
    super('The process that ran the script ended.');
  }
}

export class ScriptProcesses {
  /** Oldest first. */
  private readonly resting = new Map<ChildProcess, { holds?: Script; timer: NodeJS.Timeout }>();
  /** In a burst, most steps then find that a process has come free. */
  private readonly starting = new Mutex();

  constructor(private readonly limits: ScriptLimits = SCRIPT_LIMITS) {}

  readonly open: OpenScript = (program, signal) => {
    const history: Answer[] = [];
    const steps = new Mutex();
    let requests = 0;

    const attempt = async (answers: readonly Answer[]): Promise<Step> => {
      signal.throwIfAborted();
      const own = this.takeResting(script);
      const child = own ?? (await this.free(signal));
      const load = { program, limits: this.limits };
      const step = await exchange<Step>(
        child,
        signal,
        own ? { answers } : { load, answers: [...history, ...answers] },
      );
      // One that failed may be damaged, or hold much memory.
      if (step.end && 'error' in step.end) child.kill('SIGKILL');
      else this.rest(child, step.end ? undefined : script);
      return step;
    };

    const script: Script = {
      step: (answers) =>
        steps.run(async () => {
          const step = await attempt(answers).catch((error: unknown) => {
            if (error instanceof ProcessEnded) return attempt(answers);
            throw error;
          });
          const fresh = step.requests.filter(({ number }) => number >= requests);
          requests += fresh.length;
          history.push(...answers);
          return { ...step, requests: fresh };
        }),
    };
    signal.addEventListener('abort', () => {
      const own = this.takeResting(script);
      if (own) this.rest(own, undefined);
    });
    return script;
  };

  readonly check: CheckSchema = (question, signal) => {
    const attempt = async (): Promise<SchemaVerdict> => {
      signal.throwIfAborted();
      const child = await this.free(signal);
      const verdict = await exchange<SchemaVerdict>(child, signal, question);
      if ('unusable' in verdict) child.kill('SIGKILL');
      else this.rest(child, undefined);
      return verdict;
    };
    return attempt().catch((error: unknown) =>
      error instanceof ProcessEnded ? attempt() : Promise.reject(error),
    );
  };

  close(): void {
    for (const child of [...this.resting.keys()]) this.take(child).kill('SIGKILL');
  }

  /** None is started for a script that was given up while it waited. */
  private free(signal: AbortSignal): Promise<ChildProcess> {
    return this.starting.run(async () => {
      signal.throwIfAborted();
      return this.takeAny() ?? this.start();
    });
  }

  private async start(): Promise<ChildProcess> {
    const child = fork(require.resolve('#script-process'), {
      env: {},
      execArgv: [],
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    child.on('error', () => {}).once('exit', () => this.take(child));
    await exchange(child);
    return child;
  }

  private takeResting(holding: Script | undefined): ChildProcess | undefined {
    const [child] = [...this.resting].find(([, { holds }]) => holds === holding) ?? [];
    return child && this.take(child);
  }

  private takeAny(): ChildProcess | undefined {
    const [oldest] = this.resting.keys();
    const isFull = oldest && this.resting.size >= MAX_RESTING;
    return this.takeResting(undefined) ?? (isFull ? this.take(oldest) : undefined);
  }

  private take(child: ChildProcess): ChildProcess {
    clearTimeout(this.resting.get(child)?.timer);
    this.resting.delete(child);
    return child;
  }

  private rest(child: ChildProcess, holds: Script | undefined): void {
    const [oldest] = this.resting.keys();
    if (oldest && this.resting.size >= MAX_RESTING) this.take(oldest).kill('SIGKILL');
    const timer = setTimeout(() => this.take(child).kill('SIGKILL'), REST_MS).unref();
    this.resting.set(child, { holds, timer });
    child.unref();
    child.channel?.unref();
  }
}

/** Sends any order, and gives the process's next message. The signal kills it. */
function exchange<Reply>(child: ChildProcess, signal?: AbortSignal, order?: Order): Promise<Reply> {
  const kill = (): boolean => child.kill('SIGKILL');
  child.ref();
  signal?.addEventListener('abort', kill);
  if (signal?.aborted) kill();
  return new Promise<Reply>((resolve, reject) => {
    const ended = (): void => reject(signal?.reason ?? new ProcessEnded());
    child.once('exit', ended).once('error', ended);
    child.once('message', (reply: Reply) => {
      child.off('exit', ended).off('error', ended);
      resolve(reply);
    });
    if (order) child.send(order);
  }).finally(() => signal?.removeEventListener('abort', kill));
}
