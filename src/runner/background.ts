import { BackgroundJob, type JobOrder } from './background-job.js';
import { Output } from './output.js';
import type { Sink } from './pipes.js';
import {
  type BashInput,
  INTERRUPTED,
  scriptResult,
  type TextResult,
  textResult,
  timeAllowed,
} from './protocol.js';
import { firstCharacters } from './shorten.js';

const MAX_RUNNING = 32;
/** Beyond this many, the oldest job that has ended is forgotten. */
const MAX_KEPT = 64;
/** Nobody has asked for what plain `&` processes print, so it gets little of a result and of /tmp. */
const STRAY = { characters: 4000, savedBytes: 1024 * 1024 };

/** All that a thread has left running, and what the model has yet to hear of it. */
export class Background {
  private readonly jobs = new Map<string, BackgroundJob>();
  private readonly reported = new WeakSet<BackgroundJob>();
  private stray = new Output(STRAY.savedBytes);

  /** For what is printed between calls by a process that belongs to no job. */
  readonly keepStray: Sink = (chunk) => this.stray.write(chunk);

  /** The job's process exists by the time that this returns. */
  async start(order: JobOrder, input: BashInput, signal: AbortSignal, watcher: Sink): Promise<TextResult> {
    if (this.running().length >= MAX_RUNNING)
      return textResult(`bash: at most ${MAX_RUNNING} jobs can run. Stop one first. ${this.list()}`, true);
    const job = new BackgroundJob(order, this.keepStray);
    this.add(job);
    if (input.close_input) job.closeInput();
    job.watchUnread(watcher);
    await job.wait(timeAllowed(input), input.wait_for, signal);
    if (!signal.aborted || job.ending) return this.report(job, input);
    await job.kill('was ended');
    return this.report(job, {}, INTERRUPTED);
  }

  /** An interrupt only ends the wait. The input has been sent by then, so the model is not asked to retry. */
  async attend(id: string, input: BashInput, signal: AbortSignal, watcher: Sink): Promise<TextResult> {
    const job = this.jobs.get(id);
    if (!job)
      return textResult(
        `bash: there is no job ${id} here. A job ends with its sandbox, and its unread output goes too. ` +
          `If the sandbox was replaced, start the job again. ${this.list()}`,
        true,
      );
    job.watchUnread(watcher);
    const refusal = input.input && job.send(input.input);
    if (refusal) return this.report(job, {}, `The input was not sent, because ${refusal}.`);
    if (input.close_input) job.closeInput();
    await (input.stop ? job.stop() : job.wait(timeAllowed(input), input.wait_for, signal));
    return this.report(job, input);
  }

  /** What has happened since the last call. Each thing is told once. */
  takeNews(): string[] {
    const news: string[] = [];
    if (this.stray.bytes > 0) {
      const [text] = Output.render([this.stray], STRAY.characters);
      this.stray = new Output(STRAY.savedBytes);
      if (text) news.push('[Background processes printed this between calls:]', text);
    }
    for (const job of this.jobs.values()) {
      if (!job.ending || this.reported.has(job)) continue;
      this.reported.add(job);
      news.push(
        `[${label(job)} ${job.ending.how}.${job.hasUnread ? ' It has output that you have not read.' : ''}]`,
      );
    }
    return news;
  }

  killAll(): void {
    for (const job of this.running()) {
      this.reported.add(job);
      void job.kill('was ended by a restart of the shell');
    }
  }

  private report(job: BackgroundJob, { wait_for, isForScript }: BashInput, problem?: string): TextResult {
    const { id, ending } = job;
    if (ending) this.reported.add(job);
    const missed =
      wait_for && !job.hasPrinted(wait_for) && 'Its new output does not have the text of wait_for.';
    const note = [problem, `${id} ${ending?.how ?? 'is running'}.`, missed].filter(Boolean).join(' ');
    const failed = Boolean(problem || ending?.isFailure);
    if (!isForScript) {
      const [text] = Output.render([job.takeOutput()]);
      return textResult(`${text || '(no new output)'}\n[${note}]`, failed);
    }
    // A script needs the last line too, for the job's id and status.
    const output = job.takeOutput().whole();
    const text = ['text' in output ? output.text : output.problem, `[${note}]`].filter(Boolean).join('\n');
    return failed || 'problem' in output ? textResult(text, true) : scriptResult(text);
  }

  private add(job: BackgroundJob): void {
    const oldest = this.jobs.size >= MAX_KEPT && [...this.jobs.values()].find(({ ending }) => ending);
    if (oldest) {
      oldest.takeOutput().discard();
      this.jobs.delete(oldest.id);
    }
    this.jobs.set(job.id, job);
  }

  private running(): BackgroundJob[] {
    return [...this.jobs.values()].filter(({ ending }) => !ending);
  }

  private list(): string {
    return `Running: ${this.running().map(label).join(', ') || 'none'}.`;
  }
}

function label({ id, command }: BackgroundJob): string {
  const line = command.replace(/\s+/g, ' ').trim();
  return `${id} (${line.length > 60 ? `${firstCharacters(line, 59)}…` : line})`;
}
