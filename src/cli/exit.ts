// How a command ends. Every command loads this, so it imports next to nothing.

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
  interrupted: 130,
  brokenPipe: 141,
  terminated: 143,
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

const closers: (() => unknown)[] = [];
let closing: Promise<void> | undefined;

/** What is registered last is closed first. */
export function onExit(closer: () => unknown): void {
  closers.push(closer);
}

/** Has a signal clean up as any other end does. Another listener for Ctrl-C takes it over. */
export function exitOnSignals(): void {
  process.on('SIGINT', () => process.listenerCount('SIGINT') === 1 && exit(EXIT.interrupted));
  process.on('SIGTERM', () => exit(EXIT.terminated));
}

export function isExiting(): boolean {
  return closing !== undefined;
}

/** Cleans up, and lets slow readers take what was printed. The first call decides the code. */
export function exit(code: number): Promise<void> {
  closing ??= Promise.resolve().then(async () => {
    for (let close = closers.pop(); close; close = closers.pop())
      await Promise.allSettled([Promise.resolve().then(close)]);
    for (const stream of [process.stdout, process.stderr])
      await new Promise((flushed) => stream.on('error', flushed).write('', flushed));
    process.exit(code);
  });
  return closing;
}
