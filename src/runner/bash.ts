import { type ChildProcess, execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import { spawnAsAgent } from './agent-process.js';
import { idleShells, signal } from './jobs.js';
import { AS_RUNNER, SCRATCH } from './machine.js';
import type { Output } from './output.js';
import { markCommand } from './process-marks.js';
import { WORKSPACE } from './protocol.js';
import { shellQuote } from './quoting.js';
import { type ShellState, STATE_BUILTINS, stateFrom, variablesIn } from './shell-state.js';

export interface CommandEnding {
  code: number;
  shellEnded: boolean;
  /** Set if there never was a shell to run it. */
  neverBegan?: boolean;
  state?: ShellState;
}

// The shell keeps its channels on high descriptors, and no command inherits them.
// It starts in /, so that there is a shell even if the agent has made /workspace impossible to enter.
const SETUP = `exec 201>&3 202>&4 203>&5 3>&- 4>&- 5>&- 6>&-; BASH_ARGV0=bash; cd ${WORKSPACE}; builtin printf '%s\\0' $$ >&201`;
const REDIRECTIONS = '</dev/null >&202 2>&203 201>&- 202>&- 203>&-';
// After a command that ends inside `$(`, bash 5.2's parser is left so that the next quote corrupts its memory.
// Any other syntax error puts that right.
const RESET_PARSER = 'command eval \\) 2>/dev/null && :';
// Each builtin is redirected by itself, so that nothing which a DEBUG trap prints gets into the report.
const PRINT_STATE = [[], ...STATE_BUILTINS]
  .map((builtins) => [...builtins, String.raw`printf '\0'`].map((each) => `builtin ${each} >&201`).join('; '))
  .join('; ');
// The exit code, and then the state. `|| :` keeps `set -e` from ending the shell, if its folder has been deleted.
const REPORT = `builtin echo $? >&201\n${RESET_PARSER}\n{ ${PRINT_STATE}; } 2>/dev/null || :`;

/** As large as a pipe can be made. An `Output` copies what it keeps. */
const REST = Buffer.allocUnsafe(1024 * 1024);

/** One bash process, fed commands on its stdin. A command is over when bash says so, whoever still holds its pipes. */
export class Bash {
  alive = true;
  private readonly process: ChildProcess;
  /** Its own, which in a machine is not that of `process`. It says it first of all, and is given no command until then. */
  private pid: number | undefined;
  private begin: (() => void) | undefined;
  private readonly stdout: Pipe;
  private readonly stderr: Pipe;
  /** How the shell printed each variable that it was given, and the names that it has yet to print, by report. */
  private readonly exported = new Map<string, string | undefined>();
  private readonly unreported: string[][] = [];
  /** The parts of the report that is arriving, and of the first, from before any command. */
  private report = [''];
  private fresh: string[] | undefined;
  private ended: ((ending: CommandEnding) => void) | undefined;

  constructor() {
    [this.stdout, this.stderr] = Pipe.pair();
    this.process = spawnAsAgent(
      ['/bin/bash', '--noprofile', '--norc', '-s'],
      ['pipe', 'ignore', 'ignore', 'pipe', this.stdout.writeEnd, this.stderr.writeEnd],
    );
    fs.closeSync(this.stdout.writeEnd);
    fs.closeSync(this.stderr.writeEnd);

    const died = (code: number): void => {
      this.kill();
      for (const pid of [this.pid, this.process.pid]) idleShells.delete(pid);
      this.ended?.({ code, shellEnded: true, neverBegan: this.pid === undefined });
    };
    this.process.on('error', () => died(126));
    this.process.on('exit', (code, name) => died(code ?? 128 + (name ? constants.signals[name] : 0)));
    this.process.stdio[3]?.on('data', (chunk: Buffer) => this.hear(chunk.toString('latin1')));
    for (const stream of this.process.stdio) stream?.on('error', () => {});
    this.process.stdin?.write(`${SETUP}\n${REPORT}\n`);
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

  async run(command: Buffer, mark: number, stdout?: Output, stderr?: Output): Promise<CommandEnding> {
    idleShells.delete(this.pid);
    this.stdout.output = stdout;
    this.stderr.output = stderr;
    // `&& :` keeps `set -e` from ending the shell over eval's own status. Through `builtin`, it still holds inside.
    const ending = await new Promise<CommandEnding>((resolve) => {
      this.ended = resolve;
      const quoted = shellQuote(command.toString('latin1'));
      const line = `${markCommand(mark)}; builtin eval -- ${quoted} ${REDIRECTIONS} && :\n${REPORT}\n`;
      this.begin = () => this.alive && this.process.stdin?.write(line, 'latin1');
      if (this.pid !== undefined) this.begin();
    });
    if (this.alive) idleShells.add(this.pid);
    this.stdout.finish();
    this.stderr.finish();
    return ending;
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

  /** Where it really is. The shell itself knows only the name that it came by, which may since lead elsewhere. */
  private folder(): string | undefined {
    try {
      return fs.readlinkSync(`/proc/${this.pid}/cwd`, 'latin1');
    } catch {
      return undefined;
    }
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
          code: Number(code),
          shellEnded: false,
          state: stateFrom(this.folder(), printed, this.fresh, this.exported),
        });
    }
  }
}

/** A real pipe. The sockets that Node gives a child cannot be opened again, as `> /dev/stderr` does. */
class Pipe {
  /** Where what arrives goes. Between commands, what background jobs print is dropped. */
  output: Output | undefined;
  readonly writeEnd: number;
  private readonly readEnd: number;
  private readonly reader: Socket;

  private constructor(path: string) {
    this.readEnd = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    this.writeEnd = fs.openSync(path, 'w');
    this.reader = new Socket({ fd: this.readEnd, writable: false });
    this.reader.on('data', (chunk) => this.output?.write(chunk)).on('error', () => {});
  }

  static pair(): [Pipe, Pipe] {
    const folder = fs.mkdtempSync(`${SCRATCH}/pipes-`);
    try {
      execFileSync('/usr/bin/mkfifo', ['-m', '666', 'out', 'err'], {
        cwd: folder,
        stdio: 'ignore',
        ...AS_RUNNER,
      });
      return [new Pipe(`${folder}/out`), new Pipe(`${folder}/err`)];
    } finally {
      fs.rmSync(folder, { recursive: true });
    }
  }

  /** The command has ended, so all that it wrote is in the pipe, and one read gets the rest of it. */
  finish(): void {
    try {
      if (!this.reader.destroyed) this.output?.write(REST.subarray(0, fs.readSync(this.readEnd, REST)));
    } catch {
      // The pipe is empty.
    }
    this.output = undefined;
  }
}
