import { randomBytes } from 'node:crypto';
import { Bash } from './bash.js';
import { Output } from './output.js';
import type { Sink } from './pipes.js';
import { killMarked, terminateMarked } from './process-marks.js';
import type { ShellState } from './shell-state.js';

/** How long a job that is being stopped has to tidy up. */
const GRACE_MS = 2000;
/** Of what a job prints between two reads. It goes to /tmp, which takes the sandbox's memory. */
const MAX_SAVED_BYTES = 8 * 1024 * 1024;
const MAX_UNREAD_INPUT_BYTES = 1024 * 1024;
/** A job lasts as long as what its command started with `&`. The `exit` runs the command's EXIT trap. */
const FINISH = Buffer.from(
  'builtin unset -v IFS; for BASH_JOB in $(builtin jobs -p); do builtin wait $BASH_JOB || :; done; builtin exit',
);

interface Ending {
  /** Completes a sentence that begins with the job's name. */
  how: string;
  isFailure: boolean;
}

export interface JobOrder {
  command: string;
  /** That of the thread's shell. */
  state: ShellState | undefined;
  env: Record<string, string>;
  mark: number;
  timeoutMs: number | undefined;
}

/** A command that runs in a shell of its own, a copy of the thread's, while the thread goes on. */
export class BackgroundJob {
  /** Random, so that it never names a job of an earlier sandbox. */
  readonly id = `job_${randomBytes(4).toString('hex')}`;
  readonly command: string;
  ending: Ending | undefined;
  private unread = new Output(MAX_SAVED_BYTES);
  private readonly mark: number;
  private readonly bash: Bash;
  private readonly ended: Promise<void>;
  private stopping: { ending: Ending; done: Promise<void> } | undefined;
  private onEnd: (() => void) | undefined;

  /** `afterwards` gets what a daemon that it started prints once it has ended. */
  constructor(order: JobOrder, afterwards: Sink) {
    const { command, env, timeoutMs } = order;
    this.command = command;
    this.mark = order.mark;
    this.bash = new Bash((chunk) => (this.ending ? afterwards(chunk) : this.unread.write(chunk)), 'job');
    this.bash.export(env);
    const timedOut = { how: `timed out after ${timeoutMs} ms, and was stopped`, isFailure: true };
    const timer = timeoutMs ? setTimeout(() => this.stop(timedOut), timeoutMs) : undefined;
    this.ended = this.run(order).then(async (ending) => {
      clearTimeout(timer);
      this.bash.kill();
      this.bash.input?.destroy();
      await this.stopping?.done;
      this.ending = this.stopping?.ending ?? ending;
      this.onEnd?.();
    });
  }

  get hasUnread(): boolean {
    return this.unread.bytes > 0;
  }

  /** What it has printed since this was last called. */
  takeOutput(): Output {
    const taken = this.unread;
    this.unread = new Output(MAX_SAVED_BYTES);
    return taken;
  }

  /** Until the output is next taken. */
  watchUnread(watcher: Sink): void {
    this.unread.watch(watcher);
  }

  hasPrinted(text: string): boolean {
    return this.unread.includes(text);
  }

  /** Says why not, if it cannot be done. */
  send(text: string): string | undefined {
    const { input } = this.bash;
    if (this.ending) return 'the job has ended';
    if (!input?.writable) return "the job's input is closed";
    if (input.writableLength > MAX_UNREAD_INPUT_BYTES) return 'the job has not read its earlier input';
    input.write(text);
    return undefined;
  }

  closeInput(): void {
    this.bash.input?.destroySoon();
  }

  /** Until it ends or prints `text`, for at most `ms`. */
  wait(ms: number, text: string | undefined, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const { listeners } = this.unread;
      const finish = (): void => {
        clearTimeout(timer);
        listeners.delete(check);
        signal.removeEventListener('abort', finish);
        resolve();
      };
      const check = (): void => {
        if (this.ending || signal.aborted || (text && this.hasPrinted(text))) finish();
      };
      const timer = setTimeout(finish, ms);
      listeners.add(check);
      signal.addEventListener('abort', finish);
      this.onEnd = finish;
      check();
    });
  }

  /** Ends all that it started, daemons too. */
  async stop(ending: Ending = { how: 'was stopped', isFailure: false }): Promise<void> {
    this.stopping ??= { ending, done: terminateMarked(this.mark, GRACE_MS).then(() => this.bash.kill()) };
    await Promise.all([this.stopping.done, this.ended]);
  }

  /** The same, with no time to tidy up. */
  kill(how: string): Promise<void> {
    this.bash.kill();
    killMarked(new Set([this.mark]));
    this.stopping ??= { ending: { how, isFailure: false }, done: Promise.resolve() };
    return this.ended;
  }

  private async run({ command, state }: JobOrder): Promise<Ending> {
    const problem = state && (await this.bash.restore(state, this.mark));
    if (problem)
      return { how: `did not start, because the shell could not be copied: ${problem}`, isFailure: true };
    const { code, neverBegan } = await this.bash.run(Buffer.from(command), this.mark);
    if (neverBegan) return { how: 'did not start, because /bin/bash could not be started', isFailure: true };
    if (this.bash.alive) await this.bash.run(FINISH, this.mark);
    return { how: `ended with exit code ${code}`, isFailure: code !== 0 };
  }
}
