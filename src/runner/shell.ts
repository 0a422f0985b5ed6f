import { Bash, type CommandEnding } from './bash.js';
import { followLimits, makeRoomForCommand } from './limits.js';
import { Output } from './output.js';
import { killMarked, newMark } from './process-marks.js';
import {
  type BashInput,
  DEFAULT_TIMEOUT_MS,
  INTERRUPTED,
  mayChangeShell,
  type RunnerResult,
  textResult,
  WORKSPACE,
} from './protocol.js';
import type { SavedNotes } from './saved-notes.js';
import { FOLDER_GONE, restoring, type ShellState } from './shell-state.js';

const NEW_SHELL = `The next command gets a new shell, in ${WORKSPACE}.`;
const NO_SHELL =
  'The command did not run, because /bin/bash could not be started. If the system has been damaged, a fork from before that has it whole.';

/** A thread's shell. Its state outlasts its process and its sandbox, unless one of its own commands ends it. */
export class Shell {
  private bash: Bash | undefined;
  /** As its last command left it. Nothing, if that is as a new shell is. */
  private state: ShellState | undefined;
  /** Whether the process has that state. */
  private isRestored = true;
  private keep: ((state: ShellState | undefined) => void) | undefined;
  private readonly marks = new Set<number>();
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
    // Another process may have moved the folder since the last command.
    if (this.state && this.isRestored) this.state.folder = this.bash?.idleFolder() ?? this.state.folder;
    this.keep?.(this.state);
  }

  /** Its process exists by the time that this returns. */
  async run(
    { command, restart, timeout_ms }: BashInput,
    env: Record<string, string>,
    signal: AbortSignal,
  ): Promise<RunnerResult> {
    if (restart) this.restart();
    if (!command)
      return restart ? textResult('The shell was restarted.', false) : refuse('command is required');
    if (command.includes('\0')) return refuse('a command cannot hold a NUL character');
    signal.throwIfAborted();

    const madeRoom = makeRoomForCommand();
    const bash = this.bash?.alive ? this.bash : new Bash();
    const wanted = bash === this.bash && this.isRestored ? undefined : this.state;
    [this.bash, this.isRestored] = [bash, true];
    bash.export(env);
    const mark = newMark();
    this.marks.add(mark);

    let stoppedBecause: string | undefined;
    const stop = (reason: string): void => {
      stoppedBecause ??= reason;
      bash.kill();
      killMarked(new Set([mark]));
    };
    const timeout = timeout_ms || DEFAULT_TIMEOUT_MS;
    const timer = setTimeout(stop, timeout, `The command timed out after ${timeout} ms, and was ended.`);
    const interrupt = (): void => stop(INTERRUPTED);
    signal.addEventListener('abort', interrupt);

    try {
      const problem = wanted && (await restore(bash, wanted, mark));
      if (problem) return this.withoutState(problem);
      const [stdout, stderr] = [new Output(), new Output()];
      const ending = await bash.run(Buffer.from(command), mark, stdout, stderr);
      const isLost = !bash.alive && (this.state !== undefined || mayChangeShell(command));
      this.state = bash.alive ? ending.state : undefined;

      const failed = stoppedBecause !== undefined || ending.code !== 0;
      const note = stoppedBecause ? `${stoppedBecause} ${NEW_SHELL}` : describe(ending);
      const texts = Output.render(failed ? [stderr, stdout] : [stdout, stderr]);
      const notes = [...this.limitsHit(), madeRoom, note].map((each) => each && `[${each}]`);
      const outcome = textResult([...texts, ...notes].filter(Boolean).join('\n'), failed);
      return isLost ? { ...outcome, shellLost: true } : outcome;
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', interrupt);
    }
  }

  private withoutState(problem: string): RunnerResult {
    this.bash?.kill();
    this.state = undefined;
    const text = `This command did not run, because the shell that it was written for could not be brought back: ${problem}. ${NEW_SHELL}`;
    return { ...textResult(text, true), shellLost: true };
  }

  private restart(): void {
    this.bash?.kill();
    this.state = undefined;
    killMarked(this.marks);
    this.marks.clear();
  }
}

/** Says why not, if it cannot be done. */
async function restore(bash: Bash, state: ShellState, mark: number): Promise<string | undefined> {
  if (typeof state.script !== 'string') return 'its variables could not be kept';
  const { code } = await bash.run(Buffer.from(restoring(state), 'latin1'), mark);
  if (!bash.alive) return 'it ended meanwhile';
  if (code === FOLDER_GONE) return `its folder, ${Buffer.from(state.folder, 'latin1')}, is gone`;
  return code === 0 ? undefined : 'its functions could not be read again';
}

function describe({ code, shellEnded, neverBegan }: CommandEnding): string {
  if (neverBegan) return NO_SHELL;
  if (shellEnded) return `The shell ended with exit code ${code}. ${NEW_SHELL}`;
  return code === 0 ? '' : `exit code ${code}`;
}

function refuse(reason: string): RunnerResult {
  return textResult(`bash: ${reason}`, true);
}
