import type { ChildProcess } from 'node:child_process';
import * as fs from 'node:fs';
import type { Socket } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { onExitCode, spawnAsAgent } from './agent-process.js';
import { idleShells, signal } from './jobs.js';
import type { Output } from './output.js';
import { InputPipe, OutputPipe, type Sink, withPipes } from './pipes.js';
import { markCommand, newestPid, statesOfMarked } from './process-marks.js';
import { WORKSPACE } from './protocol.js';
import { shellQuote } from './quoting.js';
import {
  FOLDER_GONE,
  restoring,
  type ShellState,
  STATE_BUILTINS,
  stateFrom,
  variablesIn,
} from './shell-state.js';

export interface CommandEnding {
  code: number;
  shellEnded: boolean;
  /** Set if there never was a shell to run it. */
  neverBegan?: boolean;
  state?: ShellState;
}

// Nobody is at a terminal. Git takes EDITOR last of all, so an editor that a command names for itself is still used.
const UNATTENDED = 'export EDITOR=true PAGER=cat DEBIAN_FRONTEND=noninteractive PYTHONUNBUFFERED=1';
// Where `set -e` would end the shell, this ends only the command. It returns from each function and sourced file, which
// fails in its turn, and then leaves the loop that `run` puts round the command. Subshells end as usual.
const ON_ERROR = `{ case $BASHPID:$-:\${BASH_LINENO+nested} in
  $$:*e*:) BASH_FAILED=$?; builtin set +e; builtin break 1000;;
  $$:*e*:nested) builtin return $?;;
esac; } 2>/dev/null`.replaceAll('\n', '');
// Each builtin is redirected by itself, so that nothing which a DEBUG trap prints gets into the report.
const PRINT_STATE = [[], ...STATE_BUILTINS]
  .map((builtins) => [...builtins, String.raw`printf '\0'`].map((each) => `builtin ${each} >&201`).join('; '))
  .join('; ');
// The shell keeps its channels on high descriptors, and no command inherits them.
// It starts in /, so that there is a shell even if the agent has made /workspace impossible to enter.
const SETUP = [
  'exec 201>&3 202>&4 203>&5 3>&- 4>&- 5>&- 6>&- 7>&-',
  'BASH_ARGV0=bash',
  UNATTENDED,
  `set -E; trap ${shellQuote(ON_ERROR)} ERR`,
  // Bash reads its input a byte at a time, so what follows every command is sent once. `|| :` keeps `set -e` from
  // ending the shell, if its folder has been deleted.
  `BASH_FAILED=; readonly BASH_REPORT=${shellQuote(`{ ${PRINT_STATE}; } 2>/dev/null || :`)}`,
  `cd ${WORKSPACE}`,
  String.raw`builtin printf '%s\0' $$ >&201`,
].join('; ');
const REDIRECTIONS = '</dev/null >&202 2>&203 201>&- 202>&- 203>&-';
const JOB_SETUP = 'exec 204<&6';
const JOB_REDIRECTIONS = '<&204 >&202 2>&202 201>&- 202>&- 203>&- 204<&-';
// After a command that ends inside `$(`, bash 5.2's parser is left so that the next quote corrupts its memory.
// Any other syntax error puts that right.
const RESET_PARSER = 'command eval \\) 2>/dev/null && :';
// The exit code, which is the last word, and then the state.
const REPORT = `builtin echo $? $BASH_FAILED >&201\n${RESET_PARSER}\ncase $BASH_FAILED in ?*) builtin set -e; esac; builtin eval "$BASH_REPORT"`;

/** The longest that a command's result waits for what it left running to come to rest. */
const SETTLE_MS = 500;
/** The same, for a command that names a filter, which a busy machine may be slow to run. */
const FILTER_MS = 3000;
const FILTER = /(?<!\w)>\(/;

/** One bash process, fed commands on its stdin. A command is over when bash says so, whoever still holds its pipes. */
export class Bash {
  alive = true;
  /** The stdin of a job's commands. */
  readonly input: Socket | undefined;
  private readonly process: ChildProcess;
  /** Its own, which in a machine is not that of `process`. It says it first of all, and is given no command until then. */
  private pid: number | undefined;
  private begin: (() => void) | undefined;
  private readonly stdout: OutputPipe;
  private readonly stderr: OutputPipe;
  /** How the shell printed each variable that it was given, and the names that it has yet to print, by report. */
  private readonly exported = new Map<string, string | undefined>();
  private readonly unreported: string[][] = [];
  /** The parts of the report that is arriving, and of the first, from before any command. */
  private report = [''];
  private fresh: string[] | undefined;
  private latest: { from: string; state: ShellState | undefined } | undefined;
  private ended: ((ending: CommandEnding) => void) | undefined;

  /** `sink` gets what is printed while no command has an `Output`. A job's commands have a stdin, and one stream of output. */
  constructor(sink: Sink, kind: 'shell' | 'job' = 'shell') {
    const { stdout, stderr, stdin } = withPipes((folder) => ({
      stdout: new OutputPipe(`${folder}/out`, sink),
      stderr: new OutputPipe(`${folder}/err`, sink),
      stdin: kind === 'job' ? new InputPipe(`${folder}/in`) : undefined,
    }));
    [this.stdout, this.stderr, this.input] = [stdout, stderr, stdin?.writer];
    const ends = [stdout, stderr, ...(stdin ? [stdin] : [])].map(({ shellsEnd }) => shellsEnd);
    this.process = spawnAsAgent(
      ['/bin/bash', '--noprofile', '--norc', '-s'],
      ['pipe', 'ignore', 'ignore', 'pipe', ...ends],
    );
    for (const end of ends) fs.closeSync(end);

    const died = (code: number): void => {
      this.kill();
      for (const pid of [this.pid, this.process.pid]) idleShells.delete(pid);
      this.ended?.({ code, shellEnded: true, neverBegan: this.pid === undefined });
    };
    onExitCode(this.process, died);
    this.process.stdio[3]?.on('data', (chunk: Buffer) => this.hear(chunk.toString('latin1')));
    for (const stream of this.process.stdio) stream?.on('error', () => {});
    this.process.stdin?.write(`${stdin ? `${JOB_SETUP}; ` : ''}${SETUP}\n${REPORT}\n`);
  }

  /** Each name is set once, so a command may then change it for good. */
  export(env: Record<string, string>): void {
    const names = Object.keys(env).filter((name) => !this.exported.has(name));
    if (names.length === 0) return;
    for (const name of names) this.exported.set(name, undefined);
    this.unreported.push(names);
    const assignments = names.map((name) => shellQuote(`${name}=${env[name]}`));
    this.process.stdin?.write(`builtin export ${assignments.join(' ')}\n${REPORT}\n`);
  }

  /** `onExit` is called as the command ends, which may be before all of its output has come. */
  async run(
    command: Buffer,
    mark: number,
    stdout?: Output,
    stderr?: Output,
    onExit?: () => void,
  ): Promise<CommandEnding> {
    idleShells.delete(this.pid);
    this.stdout.output = stdout;
    this.stderr.output = stderr;
    const newest = newestPid();
    // `&& :` keeps `set -e` from ending the shell over eval's own status. Through `builtin`, it still holds inside.
    const ending = await new Promise<CommandEnding>((resolve) => {
      this.ended = resolve;
      const quoted = shellQuote(command.toString('latin1'));
      const evaluate = `builtin eval -- ${quoted} ${this.input ? JOB_REDIRECTIONS : REDIRECTIONS} && :`;
      const line = `${markCommand(mark)}; BASH_FAILED=; for _ in once; do ${evaluate}; done\n${REPORT}\n`;
      this.begin = () => this.alive && this.process.stdin?.write(line, 'latin1');
      if (this.pid !== undefined) this.begin();
    });
    onExit?.();
    if (!newest || newest !== newestPid())
      await this.settle(mark, FILTER.test(command.toString('latin1')) ? FILTER_MS : SETTLE_MS);
    if (this.alive) idleShells.add(this.pid);
    this.stdout.finish();
    this.stderr.finish();
    return ending;
  }

  /** Says why not, if it cannot be done. */
  async restore(state: ShellState, mark: number): Promise<string | undefined> {
    if (typeof state.script !== 'string') return 'its variables could not be kept';
    const { code } = await this.run(Buffer.from(restoring(state), 'latin1'), mark);
    if (!this.alive) return 'it ended meanwhile';
    if (code === FOLDER_GONE) return `its folder, ${Buffer.from(state.folder, 'latin1')}, is gone`;
    return code === 0 ? undefined : 'its functions could not be read again';
  }

  kill(): void {
    if (this.alive && this.pid !== undefined) signal(this.pid, 'SIGKILL');
    this.alive = false;
    this.process.kill('SIGKILL');
  }

  /** Nothing while a command runs, which may be anywhere for the moment. */
  idleFolder(): string | undefined {
    return this.alive && idleShells.has(this.pid) ? this.folder() : undefined;
  }

  /**
   * Bash does not wait for a filter such as `>(tee log)`, which may still hold some of the command's output. So this
   * waits until the command's processes are gone, or are asleep at two looks with nothing printed between them.
   */
  private async settle(mark: number, withinMs: number): Promise<void> {
    const deadline = performance.now() + withinMs;
    for (let calmAt: number | undefined; performance.now() < deadline; await setTimeout(2)) {
      const states = statesOfMarked(mark, this.pid);
      const isCalm = !states.some((state) => 'RD'.includes(state));
      const printed = this.stdout.bytes + this.stderr.bytes;
      if (states.length === 0 || (isCalm && calmAt === printed)) return;
      calmAt = isCalm ? printed : undefined;
    }
  }

  /** Where it really is. The shell itself knows only the name that it came by, which may since lead elsewhere. */
  private folder(): string | undefined {
    try {
      return fs.readlinkSync(`/proc/${this.pid}/cwd`, 'latin1');
    } catch {
      return undefined;
    }
  }

  /** Most commands change nothing, and then the last state is not worked out again. */
  private stateOf(printed: string[], fresh: string[]): ShellState | undefined {
    const folder = this.folder();
    const from = [folder, this.exported.size, ...printed].join('\0');
    if (from !== this.latest?.from)
      this.latest = { from, state: stateFrom(folder, printed, fresh, this.exported) };
    return this.latest.state && { ...this.latest.state };
  }

  private hear(text: string): void {
    const [more, ...begun] = text.split('\0');
    this.report.push(`${this.report.pop()}${more}`, ...begun);
    if (this.pid === undefined && this.report.length > 1) {
      this.pid = Number(this.report.shift());
      if (this.pid !== this.process.pid) idleShells.add(this.process.pid);
      this.begin?.();
    }
    while (this.report.length > STATE_BUILTINS.length + 1) {
      const [code, ...printed] = this.report.splice(0, STATE_BUILTINS.length + 1);
      if (!this.fresh) this.fresh = printed;
      else if (this.unreported.length > 0) {
        const lines = variablesIn(printed[1] ?? '');
        for (const name of this.unreported.shift() ?? []) this.exported.set(name, lines.get(name));
      } else
        this.ended?.({
          code: Number(code?.split(' ').at(-1)),
          shellEnded: false,
          state: this.stateOf(printed, this.fresh),
        });
    }
  }
}
