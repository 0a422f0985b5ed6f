// How a command ends. Every command loads this, so it imports next to nothing.

import { constants } from 'node:os';
import { isatty } from 'node:tty';

export const EXIT = {
  ok: 0,
  failed: 1,
  /** An argument, a setting or the input is wrong. */
  usage: 2,
  unreachable: 3,
  /** There is no key, or it does not allow this. */
  refused: 4,
  notFound: 5,
  /** The agent waits for an answer that nobody is there to give. */
  waiting: 6,
  /** The work was graded, and did not meet its rubric or its threshold. */
  unmet: 7,
  /** Changes were applied to a folder, and some clash with its own. */
  conflict: 8,
  hungUp: 129,
  interrupted: 130,
  brokenPipe: 141,
} as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** An error with an exit code of its own. Its message says what happened, and what to do next. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly exitCode: ExitCode = EXIT.failed,
  ) {
    super(message);
  }
}

const translators: ((error: unknown) => Failure | undefined)[] = [];

/** For the errors of a library that only some commands load. */
export function translateErrors(translator: (error: unknown) => Failure | undefined): void {
  translators.unshift(translator);
}

export function failureOf(error: unknown): Failure | undefined {
  return error instanceof Failure ? error : translators.map((translate) => translate(error)).find(Boolean);
}

const failureListeners: (() => void)[] = [];

/** For whatever must get out of the way of a command's last error. */
export function onFailure(listener: () => void): void {
  failureListeners.push(listener);
}

export function printFailure(message: string): void {
  for (const listener of failureListeners) listener();
  console.error(`cuttle: ${message}`);
}

/** How long a command that is made to end tries to stop the work that it began on the server. */
export const PARTING_MS = 3000;

type Closer = (code: number) => unknown;

const closers: Closer[] = [];
let closing: Promise<void> | undefined;
/** Those of the standard streams that were terminals at the start. */
const TERMINALS = [0, 1, 2].filter((descriptor) => isatty(descriptor));

/** What is registered last is closed first. */
export function onExit(closer: Closer): void {
  closers.push(closer);
}

/** Those from outside that end a process, and can be caught. */
const ENDING_SIGNALS = ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGALRM', 'SIGUSR2', 'SIGXCPU'] as const;

/** Has a signal clean up as any other end does. Another listener for Ctrl-C takes it over. */
export function exitOnSignals(): void {
  for (const signal of ENDING_SIGNALS)
    if (!process.listeners(signal).includes(exitOn)) process.on(signal, exitOn);
}

function exitOn(signal: NodeJS.Signals): void {
  if (signal !== 'SIGINT' || process.listenerCount(signal) === 1) void exit(128 + constants.signals[signal]);
}

export function isExiting(): boolean {
  return closing !== undefined;
}

/** Cleans up, and lets slow readers take what was printed. The first call decides the code. */
export function exit(code: number): Promise<void> {
  closing ??= Promise.resolve().then(async () => {
    while (closers.length > 0) await Promise.allSettled([Promise.resolve(code).then(closers.pop())]);
    for (const stream of [process.stdout, process.stderr])
      await new Promise((flushed) => stream.on('error', flushed).write('', flushed));
    if (hasLostTerminal()) process.once('exit', hangUp);
    process.exit(code);
  });
  return closing;
}

function hasLostTerminal(): boolean {
  return TERMINALS.some((descriptor) => !isatty(descriptor));
}

/** Node's own exit crashes when it cannot reset a terminal, so the process ends as if it had not caught the signal. */
function hangUp(): void {
  process.removeAllListeners('SIGHUP').kill(process.pid, 'SIGHUP');
}
