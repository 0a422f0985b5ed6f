// A person's command, run as the agent's are: in its machine and its cgroup, with its variables.

import { closeSync, constants, openSync } from 'node:fs';
import type { ServerHttp2Stream } from 'node:http2';
import { Socket } from 'node:net';
import { type Readable, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { onExitCode, spawnAsAgent } from './agent-process.js';
import { makeRoomForCommand } from './limits.js';
import { InputPipe, withPipes } from './pipes.js';
import { markCommand, newMark, terminateMarked } from './process-marks.js';
import { WORKSPACE } from './protocol.js';
import { PseudoTerminal } from './pseudo-terminal.js';
import { shellQuote } from './quoting.js';
import type { VisitContext } from './visit-context.js';
import {
  type CommandControl,
  type CommandVisit,
  decodeFrames,
  encodeFrame,
  FRAME,
} from './visit-protocol.js';

const GRACE_MS = 2000;
/** The script comes through a pipe. On a command line, every process could read its variables. */
const LAUNCHER = [
  '/bin/bash',
  '--noprofile',
  '--norc',
  '-c',
  'IFS= read -rd "" s <&3; exec 3<&-; eval "$s"',
  'bash',
];

export async function runVisitorsCommand(
  visit: CommandVisit,
  { accept, writers }: VisitContext,
): Promise<void> {
  const terminal = visit.terminal && (await PseudoTerminal.open(visit.terminal));
  const ends = terminal ?? new Pipes();
  const mark = newMark();
  let isRunning = false;
  try {
    const stream = accept();
    const left = new Promise<void>((resolve) => stream.once('close', resolve));
    const { exited } = await writers.inTurn(() => ({ exited: start(visit, ends, mark) }));
    isRunning = true;
    const flow = new OutputFlow(ends.outputs, stream);
    const printed = Promise.allSettled(ends.outputs.map((output) => finished(output)));
    void exited.then(async (code) => {
      terminal?.drain();
      await printed;
      isRunning = false;
      ends.close();
      stream.end(encodeFrame(FRAME.exit, String(code)));
    });
    await Promise.race([left, obey(stream, ends, flow).then(() => left)]);
  } finally {
    // The signal goes first, or a script would see one step fail on a closed pipe, and go on to the next.
    const terminated = isRunning && !terminal && terminateMarked(mark, GRACE_MS);
    // Closing a terminal hangs it up, which a job can be told to outlive.
    ends.close();
    await terminated;
  }
}

/** Gives its exit code, as a shell would. */
function start(
  { command, env, terminal }: CommandVisit,
  ends: Pipes | PseudoTerminal,
  mark: number,
): Promise<number> {
  const variables = Object.entries({ ...env, ...(terminal && { TERM: terminal.name }) });
  const script = [
    // The first terminal that the leader of a session opens becomes the one that controls it.
    ...(ends instanceof PseudoTerminal ? [`exec <>${ends.path} >&0 2>&0`] : []),
    markCommand(mark),
    ...variables.map(([name, value]) => `export ${shellQuote(`${name}=${value}`)}`),
    `cd ${WORKSPACE}`,
    `exec -- ${command.map(shellQuote).join(' ')}`,
  ].join('\n');
  makeRoomForCommand();
  const stdio = ends instanceof Pipes ? ends.commandsEnds : (['ignore', 'ignore', 'ignore'] as const);
  const child = spawnAsAgent(LAUNCHER, [...stdio, 'pipe'], { leadsSession: true });
  for (const end of stdio) if (end !== 'ignore') closeSync(end);
  const [, , , pipe] = child.stdio;
  if (pipe instanceof Writable) pipe.on('error', () => {}).end(`${script}\0`);
  return new Promise((resolve) => onExitCode(child, resolve));
}

async function obey(
  stream: ServerHttp2Stream,
  ends: Pipes | PseudoTerminal,
  flow: OutputFlow,
): Promise<void> {
  for await (const { kind, bytes } of decodeFrames(stream)) {
    if (kind === FRAME.stdin) {
      await ends.write(bytes);
      continue;
    }
    const control: CommandControl = JSON.parse(bytes.toString());
    if (control.type === 'resize') ends.resize(control);
    else if (control.type === 'end_input') ends.endInput();
    else flow.setPaused(control.type === 'pause');
  }
}

/** Sends what a command prints, no faster than its visitor takes it. */
class OutputFlow {
  private isPaused = false;

  constructor(
    private readonly outputs: Readable[],
    private readonly stream: ServerHttp2Stream,
  ) {
    stream.on('drain', () => this.adjust());
    for (const [index, output] of outputs.entries())
      output.on('data', (chunk: Buffer) => {
        stream.write(encodeFrame(FRAME.stdout + index, chunk));
        this.adjust();
      });
  }

  setPaused(isPaused: boolean): void {
    this.isPaused = isPaused;
    this.adjust();
  }

  private adjust(): void {
    for (const output of this.outputs) {
      if (this.isPaused || this.stream.writableNeedDrain) output.pause();
      else output.resume();
    }
  }
}

/** The stdin, stdout and stderr of a command that has no terminal. */
class Pipes {
  readonly outputs: Socket[];
  readonly commandsEnds: number[];
  private readonly input: Socket;

  constructor() {
    const { stdin, outputs } = withPipes((folder) => ({
      stdin: new InputPipe(`${folder}/in`),
      outputs: [`${folder}/out`, `${folder}/err`].map((path) => ({
        ours: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK),
        theirs: openSync(path, 'w'),
      })),
    }));
    this.input = stdin.writer;
    this.outputs = outputs.map(({ ours }) => new Socket({ fd: ours, writable: false }).on('error', () => {}));
    this.commandsEnds = [stdin.shellsEnd, ...outputs.map(({ theirs }) => theirs)];
  }

  write(bytes: Buffer): Promise<unknown> {
    return new Promise((written) => this.input.write(bytes, written));
  }

  resize(): void {}

  endInput(): void {
    this.input.destroy();
  }

  close(): void {
    for (const pipe of [this.input, ...this.outputs]) pipe.destroy();
  }
}
