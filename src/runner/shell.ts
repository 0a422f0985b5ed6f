import { Background } from './background.js';
import { Bash, type CommandEnding } from './bash.js';
import { followLimits, makeRoomForCommand } from './limits.js';
import type { LiveOutput } from './live-output.js';
import { Output } from './output.js';
import { killMarked, newMark } from './process-marks.js';
import {
  type BashInput,
  INTERRUPTED,
  mayChangeShell,
  scriptResult,
  type TextResult,
  textResult,
  timeAllowed,
  WORKSPACE,
} from './protocol.js';
import type { SavedNotes } from './saved-notes.js';
import type { ShellState } from './shell-state.js';

const NEW_SHELL = `The next command gets a new shell, in ${WORKSPACE}.`;
const SHELL_AS_BEFORE =
  'The next command gets a new shell, with the folder and variables that this one had before this command.';
/** A command with none of these did not mean to end its shell, as with an unset variable under `set -u`. */
const LEAVING_WORDS = /(^|[\s;&|({])(exit|exec|logout)(\s|[;)}]|$)/;
const NO_SHELL =
  'The command did not run, because /bin/bash could not be started. If the system has been damaged, a fork from before that has it whole.';

/** A thread's shell. Its state outlasts its process and its sandbox, unless a command exits it or is cut short. */
export class Shell {
  private bash: Bash | undefined;
  /** As its last command left it. Nothing, if that is as a new shell is. */
  private state: ShellState | undefined;
  /** Whether the process has that state. */
  private isRestored = true;
  private keep: ((state: ShellState | undefined) => void) | undefined;
  private readonly marks = new Set<number>();
  private readonly background = new Background();
  private readonly limitsHit = followLimits();

  /** Takes up the state that was saved under this name, in whichever sandbox. */
  resume(notes: SavedNotes, name: string): void {
    this.keep = (state) => notes.set(name, state);
    try {
      const saved = notes.get<ShellState>(name);
      this.state = saved && {
        folder: String(saved.folder),
        stack: saved.stack.map(String),
        script: saved.script,
      };
    } catch {
      this.state = { folder: WORKSPACE, stack: [], script: null };
    }
    this.isRestored = false;
  }

  save(): void {
    this.followFolder();
    this.keep?.(this.state);
  }

  /** For a thread that is closed. What it started goes on, since other threads may count on that. */
  close(): void {
    this.bash?.kill();
    this.keep?.(undefined);
  }

  /** Its process exists by the time that this returns. */
  async run(
    input: BashInput,
    env: Record<string, string>,
    signal: AbortSignal,
    live: LiveOutput,
  ): Promise<TextResult> {
    const result = await this.perform(input, env, signal, live);
    const news = input.withoutNews || input.isForScript ? [] : this.background.takeNews();
    return news.length === 0 ? result : withLines(result, news);
  }

  private async perform(
    input: BashInput,
    env: Record<string, string>,
    signal: AbortSignal,
    live: LiveOutput,
  ): Promise<TextResult> {
    const { command, restart, job } = input;
    signal.throwIfAborted();
    if (job) return this.withLimits(await this.background.attend(job, input, signal, live.newSink()));
    if (restart) this.restart();
    if (!command)
      return restart ? textResult('The shell was restarted.', false) : refuse('command is required');
    if (command.includes('\0')) return refuse('a command cannot hold a NUL character');
    if (!input.run_in_background) return this.runCommand(command, input, env, signal, live);

    const madeRoom = makeRoomForCommand();
    this.followFolder();
    const order = { command, state: this.state, env, mark: this.newMark(), timeoutMs: input.timeout_ms };
    return this.withLimits(await this.background.start(order, input, signal, live.newSink()), madeRoom);
  }

  private async runCommand(
    command: string,
    input: BashInput,
    env: Record<string, string>,
    signal: AbortSignal,
    live: LiveOutput,
  ): Promise<TextResult> {
    const timeout = timeAllowed(input);
    const madeRoom = makeRoomForCommand();
    const bash = this.bash?.alive ? this.bash : new Bash(this.background.keepStray);
    const wanted = bash === this.bash && this.isRestored ? undefined : this.state;
    [this.bash, this.isRestored] = [bash, true];
    bash.export(env);
    const mark = this.newMark();

    let stoppedBecause: string | undefined;
    const stop = (reason: string): void => {
      stoppedBecause ??= reason;
      bash.kill();
      killMarked(new Set([mark]));
    };
    const timer = setTimeout(stop, timeout, `The command timed out after ${timeout} ms, and was ended.`);
    const interrupt = (): void => stop(INTERRUPTED);
    signal.addEventListener('abort', interrupt);

    try {
      const problem = wanted && (await bash.restore(wanted, mark));
      if (problem) return this.withoutState(problem);
      const [stdout, stderr] = [new Output(), new Output()];
      for (const output of [stdout, stderr]) output.watch(live.newSink());
      const ending = await bash.run(Buffer.from(command), mark, stdout, stderr, () => clearTimeout(timer));
      const isLeft = stoppedBecause !== undefined || (ending.shellEnded && LEAVING_WORDS.test(command));
      const isLost =
        (isLeft && this.state !== undefined) || ((isLeft || ending.shellEnded) && mayChangeShell(command));
      if (isLeft) this.state = undefined;
      else if (!ending.shellEnded) this.state = ending.state;

      const failed = stoppedBecause !== undefined || ending.code !== 0;
      const note = stoppedBecause
        ? `${stoppedBecause} ${NEW_SHELL}`
        : describe(ending, this.state ? SHELL_AS_BEFORE : NEW_SHELL);
      const notes = [...this.limitsHit(), madeRoom, note].flatMap((each) => (each ? `[${each}]` : []));
      const outcome = (input.isForScript ? forScript : forModel)({ stdout, stderr, notes, failed });
      return isLost ? { ...outcome, shellLost: true } : outcome;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', interrupt);
    }
  }

  private withLimits(result: TextResult, madeRoom?: string): TextResult {
    const notes = [...this.limitsHit(), ...(madeRoom ? [madeRoom] : [])];
    return withLines(
      result,
      notes.map((note) => `[${note}]`),
    );
  }

  private newMark(): number {
    const mark = newMark();
    this.marks.add(mark);
    return mark;
  }

  /** Another process may have moved the folder since the last command. */
  private followFolder(): void {
    if (this.state && this.isRestored) this.state.folder = this.bash?.idleFolder() ?? this.state.folder;
  }

  private withoutState(problem: string): TextResult {
    this.bash?.kill();
    this.state = undefined;
    const text = `This command did not run, because the shell that it was written for could not be brought back: ${problem}. ${NEW_SHELL}`;
    return { ...textResult(text, true), shellLost: true };
  }

  private restart(): void {
    this.bash?.kill();
    this.state = undefined;
    this.background.killAll();
    killMarked(this.marks);
    this.marks.clear();
  }
}

interface Finished {
  stdout: Output;
  stderr: Output;
  notes: string[];
  failed: boolean;
}

function forModel({ stdout, stderr, notes, failed }: Finished): TextResult {
  const texts = Output.render(failed ? [stderr, stdout] : [stdout, stderr]);
  return textResult([...texts, ...notes].filter(Boolean).join('\n'), failed);
}

/** A command that succeeds gives only its stdout, as in `$(...)`. */
function forScript({ stdout, stderr, notes, failed }: Finished): TextResult {
  const output = stdout.whole();
  const complaints = Output.render([stderr]).filter(Boolean);
  if ('text' in output && !failed) return scriptResult(output.text, [...complaints, ...notes]);
  const said = 'text' in output ? output.text : output.problem;
  return textResult([...complaints, said, ...notes].filter(Boolean).join('\n'), true);
}

function withLines(result: TextResult, lines: string[]): TextResult {
  if (result.remarks) return { ...result, remarks: [...result.remarks, ...lines] };
  return { ...result, content: [{ type: 'text', text: [result.content[0].text, ...lines].join('\n') }] };
}

function describe({ code, shellEnded, neverBegan }: CommandEnding, next: string): string {
  if (neverBegan) return NO_SHELL;
  if (shellEnded) return `The shell ended with exit code ${code}. ${next}`;
  return code === 0 ? '' : `exit code ${code}`;
}

function refuse(reason: string): TextResult {
  return textResult(`bash: ${reason}`, true);
}
